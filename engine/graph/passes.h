// The passes over a graph. Each expects fresh use counts, and leaves them fresh.
#ifndef OFFRAMP_ENGINE_GRAPH_PASSES_H
#define OFFRAMP_ENGINE_GRAPH_PASSES_H

#include "engine/ops/op.h"

// Turns dynamically and statically quantised graphs into float ones, and drops nodes that do nothing.
OfframpStatus graph_dequantize(Graph *graph);

// Joins activations and residuals to their layers, and replaces the idioms that exporters spell with
// several nodes. The graph must be simplified, with every node inferred.
OfframpStatus graph_fuse(Graph *graph);

// The idioms that only move data: YOLO's Focus and ShuffleNet's shuffle.
OfframpStatus graph_fuse_rearrangements(Graph *graph);

OfframpStatus graph_fuse_layer_norms(Graph *graph);

enum { REFERENCE_MAX_INPUTS = 5 };

// A call of an inferred node at the reference input, to ask its operator about. It points into `inputs`.
// False unless all inputs after the first are constants.
static inline bool reference_call(const Graph *graph, const Node *node,
                                  const Tensor *inputs[REFERENCE_MAX_INPUTS], OpCall *call) {
    *call = (OpCall){node, graph->opset, inputs, &node->outputs[0]->tensor, NULL};
    for (int i = 0; i < node->input_count; i++) {
        if (i == REFERENCE_MAX_INPUTS || (i > 0 && node->inputs[i] && !node->inputs[i]->tensor.data))
            return false;
        inputs[i] = node->inputs[i] ? &node->inputs[i]->tensor : NULL;
    }
    return true;
}

// The node that makes a value, if it is of this type and nothing else uses the value.
static inline Node *sole_producer(const Value *value, const char *op_type) {
    return value && value->use_count == 1 && node_is(value->producer, op_type) ? value->producer : NULL;
}

// The same for a node with a layer.
static inline Node *sole_layer(const Value *value) {
    return value && value->use_count == 1 && value->producer && value->producer->layer ? value->producer
                                                                                       : NULL;
}

// Makes `node` produce the output of `next`, which the next graph_prune drops.
static inline void node_absorb(Node *node, Node *next) {
    node->outputs[0] = next->outputs[0];
    node->outputs[0]->producer = node;
}

#endif
