// What the files of operators share.
#ifndef OFFRAMP_ENGINE_OPS_FAMILY_H
#define OFFRAMP_ENGINE_OPS_FAMILY_H

#include "base/fail.h"
#include "base/numbers.h"
#include "engine/ops/op.h"

// Each table ends with a zeroed row. Operators that share a function tell themselves apart by their row.
extern const Op activation_ops[], arithmetic_ops[], conv1d_ops[], convert_ops[], gather_ops[], generate_ops[],
    join_ops[], matrix_ops[], normalize_ops[], pad_ops[], rearrange_ops[], reduce_ops[], resize_ops[],
    unary_ops[], view_ops[], window_ops[];

#define OP_INVALID(...) FAIL(OFFRAMP_INVALID, __VA_ARGS__)
#define OP_UNSUPPORTED(...) FAIL(OFFRAMP_UNSUPPORTED, __VA_ARGS__)

static inline void op_set_output(const OpCall *call, Type type, Shape shape) {
    call->outputs[0].type = type;
    call->outputs[0].shape = shape;
}

// The output has the first input's type and shape.
OfframpStatus op_infer_same(const OpCall *call);

// The same, and every input must be real.
OfframpStatus op_infer_same_real(const OpCall *call);

// Fails if the graph uses an output after the first. Exports often list training's extra outputs unused.
OfframpStatus op_drop_extra_outputs(const OpCall *call);

// Turns an axis that may count from the end into one from 0 to `rank` - 1.
OfframpStatus op_axis(int64_t axis, int rank, int *result);

// The "axis" attribute of a call that `infer` has accepted, on the first input.
int op_checked_axis(const OpCall *call, int64_t fallback);

typedef struct {
    const int64_t *items;
    int count; // 0 if the list is absent, and -1 if it is not of integers.
} IntegerList;

// A list that newer opsets give as an input and older ones as an attribute. `input` may be -1.
IntegerList op_integers(const OpCall *call, int input, const char *attribute);

// Checks that a list names distinct axes, and resolves them.
OfframpStatus op_axes(IntegerList list, int rank, int axes[SHAPE_MAX_RANK]);

// The same, as a set of bits.
OfframpStatus op_axis_set(IntegerList list, int rank, uint32_t *set);

// Checks that a list is a valid shape.
OfframpStatus op_shape(IntegerList list, Shape *shape);

// Widens `shape` by NumPy's rules until `other` broadcasts to it.
OfframpStatus op_broadcast(Shape *shape, const Shape *other);

// Truncates. NaN and numbers out of range give some integer, where C's conversion is undefined.
int64_t integer_from_real(double value);

// What is left of an integer in a narrower type.
int64_t integer_wrap(Type type, int64_t value);

static inline void tensor_set(const Tensor *tensor, int64_t index, double value) {
    if (type_is_real(tensor->type))
        ((float *)tensor->data)[index] = (float)value;
    else
        ((int64_t *)tensor->data)[index] = integer_from_real(value);
}

// The sum of x - centre, or of its square.
double floats_sum(const float *numbers, int64_t count, float centre, bool squares);

// Sets `count` elements of `size` bytes to one.
void elements_fill(void *to, const void *element, size_t size, int64_t count);

#endif
