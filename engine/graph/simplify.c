#include "base/fail.h"
#include "engine/graph/infer.h"
#include "engine/graph/layer.h"
#include "engine/graph/passes.h"

static bool takes_weights(const Node *node) {
    return (node_is(node, "Conv") || node_is(node, "Gemm") || node_is(node, "MatMul")) && !node->layer;
}

// Folding these would keep a float copy of weights that a layer can read as they are.
static bool only_widens_weights(const Node *node) {
    const Value *output = node->outputs[0];
    return (node_is(node, "Cast") || node_is(node, "DequantizeLinear")) && output && output->use_count == 1 &&
           takes_weights(output->consumer) && node_input(output->consumer, 1) == output;
}

static bool has_only_constant_inputs(const Node *node, int most_axes) {
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] &&
            (!value_is_constant(node->inputs[i]) || node->inputs[i]->tensor.shape.rank > most_axes))
            return false;
    return true;
}

static OfframpStatus read_constant_inputs(Inference *inference, Graph *graph, const Node *node) {
    for (int i = 0; i < node->input_count; i++) {
        if (!value_is_constant(node->inputs[i]))
            continue;
        const Tensor *constant = graph_constant(graph, node->inputs[i]);
        if (!constant)
            return FAIL_NO_MEMORY();
        inference->tensors[node->inputs[i]->index] = *constant;
    }
    return OFFRAMP_OK;
}

// Sets the reference shapes of a node's outputs, or its `failure`. Constants in give constants out.
static OfframpStatus infer_node(Inference *inference, Graph *graph, Node *node) {
    if (node->failure || !node->op)
        return OFFRAMP_OK;
    TRY(read_constant_inputs(inference, graph, node));
    OpCall call;
    const OfframpStatus status = inference_step(inference, node, &call);
    if (status == OFFRAMP_NO_MEMORY)
        return status;
    if (status != OFFRAMP_OK)
        return node_keep_failure(graph, node);
    const bool is_constant = call.outputs[0].data && has_only_constant_inputs(node, SHAPE_MAX_RANK);
    for (int i = 0; i < node->output_count; i++) {
        Value *output = node->outputs[i];
        if (!output)
            continue;
        output->tensor = call.outputs[i];
        if (is_constant)
            output->producer = NULL;
        else
            output->tensor.data = NULL;
    }
    return OFFRAMP_OK;
}

static OfframpStatus fold_constants(Inference *inference, Graph *graph, int most_axes) {
    for (int i = 0; i < graph->node_count; i++) {
        Node *node = graph->nodes[i];
        if (has_only_constant_inputs(node, most_axes) && !only_widens_weights(node))
            TRY(infer_node(inference, graph, node));
    }
    graph_prune(graph);
    return OFFRAMP_OK;
}

static OfframpStatus lift_layers(Inference *inference, Graph *graph) {
    for (int i = 0; i < graph->node_count; i++) {
        Node *node = graph->nodes[i];
        if (!takes_weights(node) || node->input_count < 2 || !node->inputs[1])
            continue;
        TRY(layer_lift(graph, node));
        // Weights that are quantised some other way than by output channel have to be widened after all.
        Node *widening = node->layer ? NULL : node->inputs[1]->producer;
        if (widening && has_only_constant_inputs(widening, SHAPE_MAX_RANK)) {
            TRY(infer_node(inference, graph, widening));
            TRY(layer_lift(graph, node));
        }
    }
    graph_prune(graph);
    return OFFRAMP_OK;
}

static OfframpStatus fold_affine(Graph *graph, Node *node) {
    Node *source = sole_layer(node_input(node, 0));
    if (!source)
        source = sole_layer(node_input(node, 1));
    if (!source || !node->outputs[0] || node->outputs[0]->producer != node)
        return OFFRAMP_OK;
    Layer *layer = source->layer;
    Affine affine;
    TRY(node_affine(node, layer->is_linear ? node->outputs[0]->tensor.shape.rank - 1 : 1, &graph->region,
                    &affine));
    if (affine.input != source->outputs[0])
        return OFFRAMP_OK;
    for (int c = 0; c < layer->outputs; c++) {
        layer->scale[c] *= affine.scale[c];
        layer->bias[c] = layer->bias[c] * affine.scale[c] + affine.shift[c];
    }
    node_absorb(source, node);
    return OFFRAMP_OK;
}

// Everything is computed in float whatever the file says, so these casts would only cost time.
static void skip_real_casts(Node *node) {
    for (int i = 0; i < node->input_count; i++) {
        const Value *input = node->inputs[i];
        if (!input || !node_is(input->producer, "Cast") || !type_is_real(input->tensor.type))
            continue;
        Value *source = input->producer->inputs[0];
        if (type_is_real(source->tensor.type) && (node->layer || source->tensor.type == input->tensor.type))
            node->inputs[i] = source;
    }
}

OfframpStatus graph_simplify(Graph *graph) {
    Inference inference;
    TRY(inference_start(&inference, graph, NULL, &graph->region));
    graph_prune(graph);
    // Scales and zero points must be known first. Weights wait, since most need no folding after that.
    TRY(fold_constants(&inference, graph, 1));
    TRY(graph_dequantize(graph));
    TRY(fold_constants(&inference, graph, SHAPE_MAX_RANK));
    TRY(lift_layers(&inference, graph));
    for (int i = 0; i < graph->node_count; i++) {
        skip_real_casts(graph->nodes[i]);
        TRY(infer_node(&inference, graph, graph->nodes[i]));
    }
    graph_prune(graph);
    for (int i = 0; i < graph->node_count; i++)
        TRY(fold_affine(graph, graph->nodes[i]));
    graph_prune(graph);
    return OFFRAMP_OK;
}
