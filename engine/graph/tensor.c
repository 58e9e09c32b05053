#include "engine/graph/tensor.h"

#include <string.h>

size_t type_stored_size(Type type) {
    switch (type) {
    case TYPE_UINT8:
    case TYPE_INT8:
    case TYPE_BOOL:
        return 1;
    case TYPE_UINT16:
    case TYPE_INT16:
    case TYPE_FLOAT16:
    case TYPE_BFLOAT16:
        return 2;
    case TYPE_FLOAT:
    case TYPE_INT32:
    case TYPE_UINT32:
        return 4;
    case TYPE_INT64:
    case TYPE_UINT64:
    case TYPE_DOUBLE:
        return 8;
    default:
        return 0;
    }
}

static float float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static float float_from_half(uint16_t half) {
    const uint32_t magnitude = (uint32_t)(half & 0x7fff) << 13;
    const bool is_finite = (half & 0x7c00) != 0x7c00;
    // The product moves the exponent's bias from 15 to 127, and is right for subnormals too.
    const float value =
        is_finite ? float_from_bits(magnitude) * 0x1p112F : float_from_bits(magnitude | 0x7f800000);
    return half & 0x8000 ? -value : value;
}

#define READ_EACH(Stored, expression)                                                                        \
    for (int64_t i = 0; i < count; i++) {                                                                    \
        Stored element;                                                                                      \
        memcpy(&element, (const char *)stored + (first + i) * (int64_t)sizeof element, sizeof element);      \
        out[i] = expression;                                                                                 \
    }                                                                                                        \
    break

#define READ_INTEGER_CASES(Out)                                                                              \
    case TYPE_UINT8:                                                                                         \
    case TYPE_BOOL:                                                                                          \
        READ_EACH(uint8_t, (Out)element);                                                                    \
    case TYPE_INT8:                                                                                          \
        READ_EACH(int8_t, (Out)element);                                                                     \
    case TYPE_UINT16:                                                                                        \
        READ_EACH(uint16_t, (Out)element);                                                                   \
    case TYPE_INT16:                                                                                         \
        READ_EACH(int16_t, (Out)element);                                                                    \
    case TYPE_UINT32:                                                                                        \
        READ_EACH(uint32_t, (Out)element);                                                                   \
    case TYPE_INT32:                                                                                         \
        READ_EACH(int32_t, (Out)element);                                                                    \
    case TYPE_INT64:                                                                                         \
    case TYPE_UINT64:                                                                                        \
        READ_EACH(int64_t, (Out)element)

void type_read_floats(Type type, const void *stored, int64_t first, int64_t count, float *out) {
    switch (type) {
        READ_INTEGER_CASES(float);
    case TYPE_FLOAT:
        READ_EACH(float, element);
    case TYPE_DOUBLE:
        READ_EACH(double, (float)element);
    case TYPE_FLOAT16:
        READ_EACH(uint16_t, float_from_half(element));
    case TYPE_BFLOAT16:
        READ_EACH(uint16_t, float_from_bits((uint32_t)element << 16));
    default:
        break;
    }
}

void type_read_integers(Type type, const void *stored, int64_t first, int64_t count, int64_t *out) {
    switch (type) {
        READ_INTEGER_CASES(int64_t);
    default:
        break;
    }
}

bool shape_is_valid(const Shape *shape) {
    if (shape->rank < 0 || shape->rank > SHAPE_MAX_RANK)
        return false;
    // A zero counts as one, so that it cannot hide a partial product that overflows.
    int64_t count = 1;
    for (int i = 0; i < shape->rank; i++) {
        if (shape->dims[i] < 0 || shape->dims[i] > TENSOR_MAX_ELEMENTS)
            return false;
        count *= shape->dims[i] ? shape->dims[i] : 1;
        if (count > TENSOR_MAX_ELEMENTS)
            return false;
    }
    return true;
}

bool shape_equal(const Shape *a, const Shape *b) {
    return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof a->dims[0]) == 0;
}

int64_t shape_product(const Shape *shape, int first, int end) {
    int64_t product = 1;
    for (int i = first; i < end; i++)
        product *= shape->dims[i];
    return product;
}
