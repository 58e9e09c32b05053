#include "engine/ops/family.h"

#include <inttypes.h>
#include <string.h>

static const Op *const families[] = {
    window_ops, activation_ops, arithmetic_ops, convert_ops, gather_ops,    generate_ops,
    join_ops,   matrix_ops,     normalize_ops,  pad_ops,     rearrange_ops, reduce_ops,
    resize_ops, unary_ops,      view_ops,       conv1d_ops,
};

const Op *op_at(int index) {
    for (int i = 0; i < COUNT_OF(families); i++)
        for (const Op *op = families[i]; op->name; op++)
            if (index-- == 0)
                return op;
    return NULL;
}

const Op *op_find(const char *name) {
    for (int i = 0; i < COUNT_OF(families); i++)
        for (const Op *op = families[i]; op->name; op++)
            if (!strcmp(op->name, name))
                return op;
    return NULL;
}

OfframpStatus op_infer_same(const OpCall *call) {
    op_set_output(call, call->inputs[0]->type, call->inputs[0]->shape);
    return OFFRAMP_OK;
}

OfframpStatus op_infer_same_real(const OpCall *call) {
    TRY(op_infer_same(call));
    for (int i = 0; i < call->node->input_count; i++)
        if (call->inputs[i] && !type_is_real(call->inputs[i]->type))
            return OP_UNSUPPORTED("Offramp runs it only on real numbers");
    return OFFRAMP_OK;
}

OfframpStatus op_drop_extra_outputs(const OpCall *call) {
    for (int i = 1; i < call->node->output_count; i++) {
        if (call->node->outputs[i] && call->node->outputs[i]->use_count)
            return OP_UNSUPPORTED("its output %d belongs to training; export the model in eval mode", i);
        call->outputs[i].type = TYPE_FLOAT;
        call->outputs[i].shape = (Shape){.rank = 1};
    }
    return OFFRAMP_OK;
}

OfframpStatus op_axis(int64_t axis, int rank, int *result) {
    if (axis < -rank || axis >= rank)
        return OP_INVALID("axis %" PRId64 " is outside a tensor of rank %d", axis, rank);
    *result = (int)(axis < 0 ? axis + rank : axis);
    return OFFRAMP_OK;
}

int op_checked_axis(const OpCall *call, int64_t fallback) {
    const int axis = (int)node_integer(call->node, "axis", fallback);
    return axis < 0 ? axis + call->inputs[0]->shape.rank : axis;
}

IntegerList op_integers(const OpCall *call, int input, const char *attribute) {
    const Tensor *tensor = input < 0 ? NULL : op_input(call, input);
    if (tensor)
        return (IntegerList){tensor->data, type_is_real(tensor->type) ? -1 : (int)tensor_count(tensor)};
    const Attribute *found = node_attribute(call->node, attribute);
    return found ? (IntegerList){found->integers, found->floats ? -1 : found->count} : (IntegerList){0};
}

OfframpStatus op_axes(IntegerList list, int rank, int axes[SHAPE_MAX_RANK]) {
    if (list.count < 0 || list.count > rank)
        return OP_INVALID("its axes are not a list of at most %d integers", rank);
    for (int i = 0; i < list.count; i++) {
        TRY(op_axis(list.items[i], rank, &axes[i]));
        for (int j = 0; j < i; j++)
            if (axes[j] == axes[i])
                return OP_INVALID("it names axis %d twice", axes[i]);
    }
    return OFFRAMP_OK;
}

OfframpStatus op_axis_set(IntegerList list, int rank, uint32_t *set) {
    int axes[SHAPE_MAX_RANK];
    TRY(op_axes(list, rank, axes));
    *set = 0;
    for (int i = 0; i < list.count; i++)
        *set |= 1U << axes[i];
    return OFFRAMP_OK;
}

OfframpStatus op_shape(IntegerList list, Shape *shape) {
    if (list.count < 0 || list.count > SHAPE_MAX_RANK)
        return OP_INVALID("its shape is not a list of at most %d integers", SHAPE_MAX_RANK);
    *shape = (Shape){.rank = list.count};
    for (int i = 0; i < list.count; i++)
        shape->dims[i] = list.items[i];
    return shape_is_valid(shape) ? OFFRAMP_OK : OP_INVALID("its shape is negative or too large");
}

OfframpStatus op_broadcast(Shape *shape, const Shape *other) {
    Shape wide = {.rank = MAX(shape->rank, other->rank)};
    for (int back = 1; back <= wide.rank; back++) {
        const int64_t a = back <= shape->rank ? shape->dims[shape->rank - back] : 1;
        const int64_t b = back <= other->rank ? other->dims[other->rank - back] : 1;
        if (a != b && a != 1 && b != 1)
            return OP_INVALID("dimensions of %" PRId64 " and %" PRId64 " do not broadcast", a, b);
        wide.dims[wide.rank - back] = a == 1 ? b : a;
    }
    *shape = wide;
    return OFFRAMP_OK;
}

int64_t integer_from_real(double value) {
    if (value >= 0x1p63)
        return INT64_MAX;
    return value > -0x1p63 ? (int64_t)value : INT64_MIN;
}

int64_t integer_wrap(Type type, int64_t value) {
    switch (type) {
    case TYPE_BOOL:
        return value != 0;
    case TYPE_INT8:
        return (int8_t)value;
    case TYPE_UINT8:
        return (uint8_t)value;
    case TYPE_INT16:
        return (int16_t)value;
    case TYPE_UINT16:
        return (uint16_t)value;
    case TYPE_INT32:
        return (int32_t)value;
    case TYPE_UINT32:
        return (uint32_t)value;
    default:
        return value;
    }
}

// Separate sums let the compiler use vectors, and short blocks keep their rounding small.
static inline double sum_in_lanes(const float *numbers, int64_t count, float centre, bool squares) {
    enum { LANES = 16, BLOCK = 4096 };
    double total = 0;
    int64_t i = 0;
    while (i + LANES <= count) {
        float lanes[LANES] = {0};
        for (const int64_t end = MIN(i + BLOCK, count); i + LANES <= end; i += LANES)
#pragma GCC unroll 16
            for (int lane = 0; lane < LANES; lane++) {
                const float term = numbers[i + lane] - centre;
                lanes[lane] += squares ? term * term : term;
            }
        for (int lane = 0; lane < LANES; lane++)
            total += lanes[lane];
    }
    for (; i < count; i++)
        total += (numbers[i] - centre) * (squares ? numbers[i] - centre : 1);
    return total;
}

double floats_sum(const float *numbers, int64_t count, float centre, bool squares) {
    return squares ? sum_in_lanes(numbers, count, centre, true) : sum_in_lanes(numbers, count, centre, false);
}

// Doubling keeps the work inside memcpy.
void elements_fill(void *to, const void *element, size_t size, int64_t count) {
    const size_t bytes = size * (size_t)count;
    if (bytes)
        memcpy(to, element, size);
    for (size_t done = size; done < bytes; done *= 2)
        memcpy((char *)to + done, to, MIN(done, bytes - done));
}
