// Shapes of every value for one set of input shapes, and the data of those that depend on shapes alone.
#ifndef OFFRAMP_ENGINE_GRAPH_INFER_H
#define OFFRAMP_ENGINE_GRAPH_INFER_H

#include "engine/ops/op.h"

typedef struct {
    const Graph *graph;
    Region *region;
    const RowKernels *rows;
    Tensor *tensors;    // By value index.
    bool has_reference; // The graph's own shapes are those of the reference input.
    int64_t folded_bytes;
} Inference;

// Constants must have been read with graph_constant. `inputs` is NULL while finding the reference shapes.
OfframpStatus inference_start(Inference *inference, const Graph *graph, const Shape *inputs, Region *region);

// Infers one node from what is known, and computes it if its inputs' data is known. `call` is left ready
// to run but for the data, in the inference's region.
OfframpStatus inference_step(Inference *inference, const Node *node, OpCall *call);

// Starts, and steps through every node. `calls` has one entry for each.
OfframpStatus inference_run(Inference *inference, const Graph *graph, const Shape *inputs, Region *region,
                            OpCall **calls);

// An export at one size writes that size into the constants of Reshape and Resize. If the node is one of
// those and its input has another shape now, this gives the index of that input and its new numbers.
// Otherwise it gives -1.
int rederive_size_constant(const Inference *inference, const Node *node, Shape *numbers);

#endif
