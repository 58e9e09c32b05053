// The activations that the row kernels run, and that can be fused into a convolution.
#include <math.h>
#include <string.h>

#include "engine/ops/family.h"

typedef enum { RELU, CLIP, LEAKY_RELU, SIGMOID, HARD_SIGMOID, HARD_SWISH, GELU, KIND_COUNT } Kind;

// Clip's bounds are attributes before opset 11 and inputs since.
static bool read_bound(const OpCall *call, int input, const char *attribute, double *bound) {
    const Tensor *tensor = op_input(call, input);
    if (tensor && (!tensor->data || tensor_count(tensor) != 1))
        return false;
    *bound = tensor ? tensor_at(tensor, 0) : node_float(call->node, attribute, (float)*bound);
    return true;
}

static bool read_bounds(const OpCall *call, double *low, double *high) {
    *low = call->node->op == &activation_ops[RELU] ? 0 : -INFINITY;
    *high = INFINITY;
    if (!read_bound(call, 1, "min", low) || !read_bound(call, 2, "max", high))
        return false;
    *low = MIN(*low, *high);
    return true;
}

bool op_activation(const OpCall *call, Activation *activation) {
    const Node *node = call->node;
    Kind kind = RELU;
    while (kind < KIND_COUNT && node->op != &activation_ops[kind])
        kind++;
    switch (kind) {
    case RELU:
    case CLIP: {
        double low, high;
        const bool is_known = read_bounds(call, &low, &high);
        *activation = (Activation){ACTIVATION_CLIP, (float)low, (float)high};
        return is_known;
    }
    case LEAKY_RELU:
        *activation = (Activation){ACTIVATION_LEAKY, node_float(node, "alpha", 0.01F), 0};
        return true;
    case SIGMOID:
        *activation = (Activation){.kind = ACTIVATION_SIGMOID};
        return true;
    case HARD_SIGMOID:
        *activation = (Activation){ACTIVATION_HARD_SIGMOID, node_float(node, "alpha", 0.2F),
                                   node_float(node, "beta", 0.5F)};
        return true;
    case HARD_SWISH:
        *activation = (Activation){.kind = ACTIVATION_HARD_SWISH};
        return true;
    case GELU:
        *activation = (Activation){.kind = ACTIVATION_GELU};
        return strcmp(node_text(node, "approximate", "none"), "tanh") != 0;
    default:
        return false;
    }
}

static void run(const OpCall *call) {
    const float *in = call->inputs[0]->data;
    float *out = call->outputs[0].data;
    const int64_t count = tensor_count(call->inputs[0]);
    Activation activation;
    if (op_activation(call, &activation)) {
        call->rows->activate(activation, in, out, count);
        return;
    }
    // What is left is GELU's tanh form, and (1 + tanh(u)) / 2 is sigmoid(2u).
    for (int64_t i = 0; i < count; i++)
        out[i] = in[i] / (1 + expf(-(float)(M_2_SQRTPI * M_SQRT2) * in[i] * (1 + 0.044715F * in[i] * in[i])));
}

static OfframpStatus infer_clip(const OpCall *call) {
    for (int i = 1; i < call->node->input_count; i++)
        if (call->inputs[i] && tensor_count(call->inputs[i]) != 1)
            return OP_INVALID("a bound is not one number");
    return op_infer_same(call);
}

static void run_clip(const OpCall *call) {
    const Tensor *in = call->inputs[0];
    double low, high;
    if (type_is_real(in->type))
        run(call);
    else if (read_bounds(call, &low, &high))
        for (int64_t i = 0, count = tensor_count(in); i < count; i++)
            tensor_set(&call->outputs[0], i, CLAMP(tensor_at(in, i), low, high));
}

const Op activation_ops[KIND_COUNT + 1] = {
    [RELU] = {"Relu", 1, .infer = infer_clip, .run = run_clip},
    [CLIP] = {"Clip", 1, .infer = infer_clip, .run = run_clip},
    [LEAKY_RELU] = {"LeakyRelu", 1, .infer = op_infer_same_real, .run = run},
    [SIGMOID] = {"Sigmoid", 1, .infer = op_infer_same_real, .run = run},
    [HARD_SIGMOID] = {"HardSigmoid", 1, .infer = op_infer_same_real, .run = run},
    [HARD_SWISH] = {"HardSwish", 1, .infer = op_infer_same_real, .run = run},
    [GELU] = {"Gelu", 1, .infer = op_infer_same_real, .run = run},
};
