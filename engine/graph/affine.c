#include <math.h>

#include "base/fail.h"
#include "engine/graph/layer.h"

// Whether a constant, broadcast to `shape`, varies along `axis` at most.
static bool varies_only_along(const Value *value, const Shape *shape, int axis) {
    if (!value_is_constant(value) || !value->tensor.data || value->tensor.shape.rank > shape->rank)
        return false;
    const int own_axis = axis - (shape->rank - value->tensor.shape.rank);
    const int64_t count = tensor_count(&value->tensor);
    return count == 1 ||
           (own_axis >= 0 && count == shape->dims[axis] && value->tensor.shape.dims[own_axis] == count);
}

static float at_channel(const Value *value, int64_t channel) {
    return (float)tensor_at(&value->tensor, tensor_count(&value->tensor) > 1 ? channel : 0);
}

static bool is_constant_normalization(const Node *node, int axis, int64_t channels) {
    if (!node_is(node, "BatchNormalization") || axis != 1)
        return false;
    for (int i = 1; i < 5; i++) {
        const Value *input = node_input(node, i);
        if (!value_is_constant(input) || !input->tensor.data || tensor_count(&input->tensor) != channels)
            return false;
    }
    return true;
}

// The index of the constant operand, or -1.
static int constant_operand(const Node *node, const Shape *shape, int axis) {
    const bool commutes = node_is(node, "Add") || node_is(node, "Mul");
    if (!commutes && !node_is(node, "Sub") && !node_is(node, "Div"))
        return -1;
    for (int i = 1; i >= !commutes; i--)
        if (varies_only_along(node->inputs[i], shape, axis) &&
            shape_equal(&node->inputs[!i]->tensor.shape, shape))
            return i;
    return -1;
}

OfframpStatus node_affine(const Node *node, int axis, Region *region, Affine *affine) {
    *affine = (Affine){0};
    const Tensor *out = &node->outputs[0]->tensor;
    if (!type_is_real(out->type) || axis < 0 || axis >= out->shape.rank)
        return OFFRAMP_OK;
    const int64_t channels = out->shape.dims[axis];
    const bool is_normalization = is_constant_normalization(node, axis, channels);
    const int operand = is_normalization ? 1 : constant_operand(node, &out->shape, axis);
    if (operand < 0)
        return OFFRAMP_OK;
    float *scale = REGION_NEW(region, float, channels), *shift = REGION_NEW(region, float, channels);
    if (!scale || !shift)
        return FAIL_NO_MEMORY();
    const bool adds = node_is(node, "Add"), subtracts = node_is(node, "Sub"), divides = node_is(node, "Div");
    const float epsilon = node_float(node, "epsilon", 1e-5F);
    for (int64_t c = 0; c < channels; c++) {
        const float number = at_channel(node->inputs[operand], c);
        if (is_normalization) {
            scale[c] = number / sqrtf(at_channel(node->inputs[4], c) + epsilon);
            shift[c] = at_channel(node->inputs[2], c) - at_channel(node->inputs[3], c) * scale[c];
        } else if (adds || subtracts) {
            scale[c] = 1;
            shift[c] = adds ? number : -number;
        } else {
            scale[c] = divides ? 1 / number : number;
        }
        // Infinite weights would cancel to NaN.
        if (!isfinite(scale[c]))
            return OFFRAMP_OK;
    }
    *affine = (Affine){node->inputs[!operand], scale, shift};
    return OFFRAMP_OK;
}
