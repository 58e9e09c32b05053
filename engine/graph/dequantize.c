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

// Quantisers delete a ReLU or ReLU6 where the range that follows starts at zero. Gives that range's top,
// or 0 if the pair clips nothing on purpose.
static float hidden_rectifier(Graph *graph, const Node *quantize) {
    const Node *source = quantize->inputs[0]->producer;
    if (!node_is(source, "Conv") && !node_is(source, "Gemm") && !node_is(source, "MatMul") &&
        !node_is(source, "Add") && !node_is(source, "BatchNormalization"))
        return 0;
    const Tensor *scale = graph_constant(graph, node_input(quantize, 1));
    const Tensor *zero = graph_constant(graph, node_input(quantize, 2));
    if (!scale || tensor_count(scale) != 1 || (zero && tensor_count(zero) != 1))
        return 0;
    const Type type = zero ? zero->type : TYPE_UINT8;
    const double levels = type_stored_size(type) == 1 ? 256 : 65536;
    const double lowest = type == TYPE_INT8 || type == TYPE_INT16 ? -levels / 2 : 0;
    return (zero ? tensor_at(zero, 0) : 0) == lowest ? (float)((levels - 1) * tensor_at(scale, 0)) : 0;
}

// The value that a node's output merely repeats, or NULL.
static Value *repeated_value(Graph *graph, Node *node) {
    Value *input = node_input(node, 0);
    if (node_is(node, "Identity") || node_is(node, "Dropout"))
        return input;
    const Node *quantize = producer_of(node, 0, "QuantizeLinear");
    if (!node_is(node, "DequantizeLinear") || !quantize || !node_input(quantize, 0))
        return NULL;
    const float top = hidden_rectifier(graph, quantize);
    node->inputs[0] = quantize->inputs[0];
    node->input_count = 1;
    node->op_type = top > 0 ? "Activation" : "Identity";
    node->op = top > 0 ? &activation_op : op_find("Identity");
    node->activation = (Activation){ACTIVATION_CLIP, 0, top};
    return top > 0 ? NULL : node->inputs[0];
}

OfframpStatus graph_dequantize(Graph *graph) {
    Value **replacements = REGION_NEW(&graph->region, Value *, graph->value_count);
    if (!replacements)
        return FAIL_NO_MEMORY();
    for (int i = 0; i < graph->node_count; i++) {
        Node *node = graph->nodes[i];
        for (int j = 0; j < node->input_count; j++)
            if (node->inputs[j] && replacements[node->inputs[j]->index])
                node->inputs[j] = replacements[node->inputs[j]->index];
        if (!node->outputs[0])
            continue;
        if (node_is(node, "Mul"))
            TRY(fold_integer_chain(graph, node));
        else
            replacements[node->outputs[0]->index] = repeated_value(graph, node);
    }
    graph_prune(graph);
    return OFFRAMP_OK;
}
