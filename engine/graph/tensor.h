// Plain row-major tensors.
#ifndef OFFRAMP_ENGINE_GRAPH_TENSOR_H
#define OFFRAMP_ENGINE_GRAPH_TENSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SHAPE_MAX_RANK = 8 };

// No tensor has more elements than this, so products of dimensions and byte counts cannot overflow.
#define TENSOR_MAX_ELEMENTS ((int64_t)1 << 29)

typedef struct {
    int rank;
    int64_t dims[SHAPE_MAX_RANK];
} Shape;

// ONNX's element types, by its own numbers.
typedef enum {
    TYPE_UNKNOWN = 0,
    TYPE_FLOAT = 1,
    TYPE_UINT8 = 2,
    TYPE_INT8 = 3,
    TYPE_UINT16 = 4,
    TYPE_INT16 = 5,
    TYPE_INT32 = 6,
    TYPE_INT64 = 7,
    TYPE_BOOL = 9,
    TYPE_FLOAT16 = 10,
    TYPE_DOUBLE = 11,
    TYPE_UINT32 = 12,
    TYPE_UINT64 = 13,
    TYPE_BFLOAT16 = 16,
} Type;

// Whatever the type, `data` holds float for real numbers and int64_t for integers and booleans, so an
// operator has two cases at most.
typedef struct {
    Type type;
    Shape shape;
    void *data; // NULL while only the shape is known.
} Tensor;

static inline bool type_is_real(Type type) {
    return type == TYPE_FLOAT || type == TYPE_FLOAT16 || type == TYPE_DOUBLE || type == TYPE_BFLOAT16;
}

// Bytes of one element in a file; 0 for a type that Offramp does not read.
size_t type_stored_size(Type type);

// The range of a type of 8 or 16 bits, as numbers are quantised to.
static inline int type_lowest_level(Type type) {
    return type == TYPE_INT8 ? INT8_MIN : type == TYPE_INT16 ? INT16_MIN : 0;
}

static inline int type_highest_level(Type type) {
    return type_lowest_level(type) + (type_stored_size(type) == 1 ? UINT8_MAX : UINT16_MAX);
}

// Reads `count` elements in a file's form, from element `first` on. `stored` need not be aligned.
void type_read_floats(Type type, const void *stored, int64_t first, int64_t count, float *out);
void type_read_integers(Type type, const void *stored, int64_t first, int64_t count, int64_t *out);

// False for a negative dimension or too many elements. The functions below need a valid shape.
bool shape_is_valid(const Shape *shape);
bool shape_equal(const Shape *a, const Shape *b);

// The product of dimensions `first` to `end` - 1.
int64_t shape_product(const Shape *shape, int first, int end);

static inline int64_t tensor_count(const Tensor *tensor) {
    return shape_product(&tensor->shape, 0, tensor->shape.rank);
}

static inline size_t tensor_element_size(const Tensor *tensor) {
    return type_is_real(tensor->type) ? sizeof(float) : sizeof(int64_t);
}

static inline size_t tensor_bytes(const Tensor *tensor) {
    return (size_t)tensor_count(tensor) * tensor_element_size(tensor);
}

static inline double tensor_at(const Tensor *tensor, int64_t index) {
    return type_is_real(tensor->type) ? ((const float *)tensor->data)[index]
                                      : (double)((const int64_t *)tensor->data)[index];
}

#endif
