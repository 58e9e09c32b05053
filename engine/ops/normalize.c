// Softmax and the normalisation layers.
#include <math.h>

#include "engine/ops/family.h"

enum { SOFTMAX, LOG_SOFTMAX, LAYER_NORM, BATCH_NORM, INSTANCE_NORM, GROUP_NORM };

// Before opset 13, a softmax spans every axis from its own on.
static bool spans_to_end(const OpCall *call) {
    return call->opset < 13;
}

static OfframpStatus infer_softmax(const OpCall *call) {
    int axis;
    TRY(op_axis(node_integer(call->node, "axis", spans_to_end(call) ? 1 : -1), call->inputs[0]->shape.rank,
                &axis));
    return op_infer_same_real(call);
}

static int axes_from_own(const OpCall *call) {
    const bool is_old_softmax = call->node->op != &normalize_ops[LAYER_NORM] && spans_to_end(call);
    return call->inputs[0]->shape.rank - op_checked_axis(call, is_old_softmax ? 1 : -1);
}

static void softmax_strided(const float *in, float *out, int64_t count, int64_t step, bool is_log) {
    float largest = -INFINITY, sum = 0;
    for (int64_t i = 0; i < count; i++)
        largest = MAX(largest, in[i * step]);
    for (int64_t i = 0; i < count; i++) {
        const float shifted = in[i * step] - largest, power = expf(shifted);
        out[i * step] = is_log ? shifted : power;
        sum += power;
    }
    const float log_sum = logf(sum);
    for (int64_t i = 0; i < count; i++)
        out[i * step] = is_log ? out[i * step] - log_sum : out[i * step] / sum;
}

static void run_softmax(const OpCall *call) {
    const Shape *shape = &call->inputs[0]->shape;
    const int axis = op_checked_axis(call, spans_to_end(call) ? 1 : -1);
    const int end = spans_to_end(call) ? shape->rank : axis + 1;
    const int64_t outer = shape_product(shape, 0, axis), count = shape_product(shape, axis, end);
    const int64_t inner = shape_product(shape, end, shape->rank);
    const bool is_log = call->node->op == &normalize_ops[LOG_SOFTMAX];
    const float *in = call->inputs[0]->data;
    float *out = call->outputs[0].data;
    if (inner == 1 && count > 0 && !is_log) {
        call->rows->softmax(in, out, outer, count);
        return;
    }
    for (int64_t i = 0; i < outer * inner; i++) {
        const int64_t first = i / inner * count * inner + i % inner;
        softmax_strided(in + first, out + first, count, inner, is_log);
    }
}

static OfframpStatus infer_with_parameters(const OpCall *call, int64_t count) {
    for (int i = 1; i < call->node->input_count; i++)
        if (call->inputs[i] && (tensor_count(call->inputs[i]) != count || count == 0))
            return OP_UNSUPPORTED("its input %d does not hold one number for each feature", i);
    TRY(op_drop_extra_outputs(call));
    return op_infer_same_real(call);
}

static float epsilon_of(const OpCall *call) {
    return node_float(call->node, "epsilon", 1e-5F);
}

static OfframpStatus infer_layer(const OpCall *call) {
    const Shape *shape = &call->inputs[0]->shape;
    int axis;
    TRY(op_axis(node_integer(call->node, "axis", -1), shape->rank, &axis));
    for (int i = 1; i < call->node->input_count; i++) {
        const Shape *own = call->inputs[i] ? &call->inputs[i]->shape : &(Shape){0};
        if (shape_product(own, 0, own->rank - (shape->rank - axis)) != 1)
            return OP_UNSUPPORTED("its input %d varies along an axis that is not normalised", i);
    }
    return infer_with_parameters(call, shape_product(shape, axis, shape->rank));
}

static void run_layer(const OpCall *call) {
    const Tensor *in = call->inputs[0], *gain = call->inputs[1], *bias = op_input(call, 2);
    call->rows->normalize(in->data, gain->data, bias ? bias->data : NULL, epsilon_of(call),
                          call->outputs[0].data, tensor_count(in) / tensor_count(gain), tensor_count(gain));
}

// How many channels share a mean and variance that are measured. 0 if those are given. timm
// standardises weights with a batch normalisation in training mode, which has several outputs.
static int64_t group_length(const OpCall *call) {
    if (call->node->op == &normalize_ops[GROUP_NORM])
        return call->inputs[0]->shape.dims[1] / node_integer(call->node, "num_groups", 1);
    return call->node->op == &normalize_ops[INSTANCE_NORM] ||
           (call->node->output_count > 1 && value_is_constant(call->node->inputs[0]));
}

static OfframpStatus infer_by_channel(const OpCall *call) {
    const Shape *shape = &call->inputs[0]->shape;
    const int64_t groups = node_integer(call->node, "num_groups", 1);
    if (shape->rank < 2 || groups < 1 || shape->dims[1] % groups != 0)
        return OP_INVALID("its input has no channels, or they do not form its groups");
    const bool measures_batch = call->node->op == &normalize_ops[BATCH_NORM] && group_length(call);
    if (measures_batch ? shape->dims[0] != 1 : node_integer(call->node, "training_mode", 0))
        return OP_UNSUPPORTED("it is in training mode; export the model in eval mode");
    return infer_with_parameters(call, shape->dims[1]);
}

static void run_by_channel(const OpCall *call) {
    const Tensor *const *inputs = call->inputs;
    const Shape *shape = &inputs[0]->shape;
    const int64_t count = shape_product(shape, 2, shape->rank), group = group_length(call);
    const float epsilon = epsilon_of(call);
    float mean = 0, variance = 0;
    for (int64_t plane = 0; plane < shape->dims[0] * shape->dims[1]; plane++) {
        const int64_t channel = plane % shape->dims[1];
        const float *in = (const float *)inputs[0]->data + plane * count;
        float *out = (float *)call->outputs[0].data + plane * count;
        if (!group) {
            mean = (float)tensor_at(inputs[3], channel);
            variance = (float)tensor_at(inputs[4], channel);
        } else if (channel % group == 0) {
            mean = (float)(floats_sum(in, group * count, 0, false) / (double)(group * count));
            variance = (float)(floats_sum(in, group * count, mean, true) / (double)(group * count));
        }
        const float gain = (float)tensor_at(inputs[1], channel) / sqrtf(variance + epsilon);
        const float bias = (float)tensor_at(inputs[2], channel) - mean * gain;
        call->rows->combine(ARITHMETIC_MULTIPLY, in, 1, &gain, 0, out, count);
        call->rows->combine(ARITHMETIC_ADD, out, 1, &bias, 0, out, count);
    }
}

const Op normalize_ops[] = {
    [SOFTMAX] = {"Softmax", 1, .infer = infer_softmax, .run = run_softmax, .whole_axes = axes_from_own},
    [LOG_SOFTMAX] = {"LogSoftmax", 1, .infer = infer_softmax, .run = run_softmax},
    [LAYER_NORM] = {"LayerNormalization", 2, .infer = infer_layer, .run = run_layer,
                    .whole_axes = axes_from_own},
    [BATCH_NORM] = {"BatchNormalization", 5, .infer = infer_by_channel, .run = run_by_channel},
    [INSTANCE_NORM] = {"InstanceNormalization", 3, .infer = infer_by_channel, .run = run_by_channel},
    [GROUP_NORM] = {"GroupNormalization", 3, .infer = infer_by_channel, .run = run_by_channel},
    {0},
};
