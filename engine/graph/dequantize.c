#include <string.h>

#include "base/fail.h"
#include "engine/graph/layer.h"
#include "engine/graph/passes.h"
#include "engine/ops/fused.h"

static Node *producer_of(const Node *node, int input, const char *op_type) {
    const Value *value = node ? node_input(node, input) : NULL;
    return value && node_is(value->producer, op_type) ? value->producer : NULL;
}

// DynamicQuantizeLinear -> ConvInteger or MatMulInteger -> Cast -> Mul by (input scale * weight scale).
static OfframpStatus fold_integer_chain(Graph *graph, Node *rescale) {
    const Node *cast = sole_producer(node_input(rescale, 0), "Cast");
    const Node *scales = producer_of(rescale, 1, "Mul");
    if (!cast || !scales)
        return OFFRAMP_OK;
    Node *product = sole_producer(node_input(cast, 0), "ConvInteger");
    if (!product)
        product = sole_producer(node_input(cast, 0), "MatMulInteger");
    const Node *quantize = producer_of(product, 0, "DynamicQuantizeLinear");
    if (!quantize || producer_of(scales, 0, "DynamicQuantizeLinear") != quantize ||
        !node_input(quantize, 0) || !value_is_constant(node_input(scales, 1)))
        return OFFRAMP_OK;
    const Tensor *weight_scale = graph_constant(graph, scales->inputs[1]);
    if (!weight_scale)
        return FAIL_NO_MEMORY();
    TRY(layer_lift(graph, product));
    Layer *layer = product->layer;
    if (!layer)
        return OFFRAMP_OK;
    const int64_t count = tensor_count(weight_scale);
    if (count != 1 && count != layer->outputs)
        return FAIL(OFFRAMP_INVALID, "node '%s' has %lld scales for %d channels", product->name,
                    (long long)count, layer->outputs);
    for (int i = 0; i < layer->outputs; i++)
        layer->scale[i] *= (float)tensor_at(weight_scale, count > 1 ? i : 0);
    product->op_type = layer->is_linear ? "MatMul" : "Conv";
    product->inputs[0] = quantize->inputs[0];
    node_absorb(product, rescale);
    return OFFRAMP_OK;
}

typedef struct {
    const Tensor *scale, *zero; // `zero` may be NULL.
} Levels;

// NULL unless the input is a constant, which read_parameters has then read.
static const Tensor *parameter(const Node *node, int index) {
    const Value *value = node_input(node, index);
    return value_is_constant(value) ? &value->tensor : NULL;
}

static OfframpStatus read_parameters(Graph *graph, const Node *node) {
    static const char *const owners[] = {"QuantizeLinear", "DequantizeLinear", "Dropout", NULL};
    for (int i = 1; i <= 2 && node_is_one_of(node, owners); i++)
        if (parameter(node, i) && !graph_constant(graph, node->inputs[i]))
            return FAIL_NO_MEMORY();
    return OFFRAMP_OK;
}

static bool read_levels(const Node *node, Levels *levels) {
    *levels = (Levels){parameter(node, 1), parameter(node, 2)};
    return levels->scale &&
           (levels->zero ? tensor_count(levels->zero) == tensor_count(levels->scale) : !node_input(node, 2));
}

static double zero_at(Levels levels, int64_t channel) {
    return levels.zero ? tensor_at(levels.zero, channel) : 0;
}

// Whether the second node undoes the first, but for rounding and range.
static bool is_pair(const Node *quantize, const Node *dequantize, Levels *levels) {
    Levels back;
    if (!quantize || !node_input(quantize, 0) || !read_levels(quantize, levels) ||
        !read_levels(dequantize, &back))
        return false;
    const int64_t count = tensor_count(back.scale);
    bool is_same = tensor_count(levels->scale) == count &&
                   (count == 1 || node_integer(quantize, "axis", 1) == node_integer(dequantize, "axis", 1));
    for (int64_t i = 0; is_same && i < count; i++)
        is_same = tensor_at(levels->scale, i) == tensor_at(back.scale, i) &&
                  zero_at(*levels, i) == zero_at(back, i);
    return is_same;
}

// The top of a range that starts at zero. 0 if no channel's does.
static float rectified_top(const Node *quantize, Levels levels) {
    const int64_t named = node_integer(quantize, "output_dtype", TYPE_UNKNOWN);
    const int64_t type = levels.zero ? levels.zero->type : named ? named : TYPE_UINT8;
    if (type < TYPE_UINT8 || type > TYPE_INT16)
        return 0;
    const int lowest = type_lowest_level((Type)type), highest = type_highest_level((Type)type);
    for (int64_t i = 0; i < tensor_count(levels.scale); i++)
        if (zero_at(levels, i) == lowest)
            return (float)((highest - lowest) * tensor_at(levels.scale, i));
    return 0;
}

typedef struct {
    Value *replacement; // The value that this one merely repeats, or NULL.
    bool is_signed;     // A layer's negative numbers may reach it.
} Finding;

static bool gives_signed(const Node *node, const Finding *findings) {
    static const char *const sources[] = {"Conv", "Conv1d", "Gemm", "MatMul", "Add", "Sub", NULL};
    static const char *const ends[] = {"Activation", "Relu", "Clip",  "Sigmoid", "HardSigmoid",
                                       "Softmax",    "Exp",  "Shape", NULL};
    bool is_signed = node_is_one_of(node, sources) || strstr(node->op_type, "Normalization");
    for (int i = 0; i < node->input_count; i++)
        is_signed |= node->inputs[i] && findings[node->inputs[i]->index].is_signed;
    return is_signed && !node_is_one_of(node, ends);
}

// Quantisers delete a ReLU or ReLU6 where the range that follows starts at zero, so that range stays as a
// clip.
static void drop_pair(Node *node, const Finding *findings) {
    const Node *quantize = producer_of(node, 0, "QuantizeLinear");
    Levels levels;
    if (!is_pair(quantize, node, &levels))
        return;
    const float top = findings[quantize->inputs[0]->index].is_signed ? rectified_top(quantize, levels) : 0;
    if (top > 0 && tensor_count(levels.scale) > 1)
        return;
    node->inputs[0] = quantize->inputs[0];
    node->input_count = 1;
    node->op = top > 0 ? &activation_op : op_find("Identity");
    node->op_type = node->op->name;
    node->activation = (Activation){ACTIVATION_CLIP, 0, top};
    node->attribute_count = 0;
}

static bool does_nothing(const Node *node) {
    if (!node_is(node, "Dropout") || !node_input(node, 2))
        return node_is(node, "Identity") || node_is(node, "Dropout");
    const Tensor *training = parameter(node, 2);
    return training && tensor_count(training) == 1 && tensor_at(training, 0) == 0;
}

OfframpStatus graph_dequantize(Graph *graph) {
    Finding *findings = REGION_NEW(&graph->region, Finding, graph->value_count);
    if (!findings)
        return FAIL_NO_MEMORY();
    for (int i = 0; i < graph->node_count; i++) {
        Node *node = graph->nodes[i];
        for (int j = 0; j < node->input_count; j++)
            if (node->inputs[j] && findings[node->inputs[j]->index].replacement)
                node->inputs[j] = findings[node->inputs[j]->index].replacement;
        if (!node->outputs[0])
            continue;
        TRY(read_parameters(graph, node));
        if (node_is(node, "Mul"))
            TRY(fold_integer_chain(graph, node));
        else if (node_is(node, "DequantizeLinear"))
            drop_pair(node, findings);
        const bool is_signed = gives_signed(node, findings);
        for (int j = 0; j < node->output_count; j++)
            if (node->outputs[j])
                findings[node->outputs[j]->index].is_signed = is_signed;
        if (does_nothing(node))
            findings[node->outputs[0]->index].replacement = node_input(node, 0);
    }
    graph_prune(graph);
    return OFFRAMP_OK;
}
