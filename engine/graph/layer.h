// A convolution or a product with a constant matrix, with all that has been folded into it.
#ifndef OFFRAMP_ENGINE_GRAPH_LAYER_H
#define OFFRAMP_ENGINE_GRAPH_LAYER_H

#include "engine/graph/graph.h"
#include "engine/kernels/window.h"

// A node with a layer has the input 0, and the input 1 if a residual is added after the activation.
typedef struct Layer {
    int outputs, inputs; // Channels. `inputs` counts those of one group.
    int groups;
    Window window;
    bool is_linear; // A MatMul or Gemm: the channels are the last axis.

    // The weights stay in the file's form until they are packed: weight = (stored - zero) * scale.
    Type type;
    const void *stored;
    bool is_transposed; // [inputs, outputs], as MatMul has them.
    float *scale, *zero, *bias;

    Activation activation;
    bool rectifies_sum; // A ReLU follows the residual.
} Layer;

static inline int layer_taps(const Layer *layer) {
    return layer->window.size[0] * layer->window.size[1];
}

static inline int layer_row_length(const Layer *layer) {
    return layer->inputs * layer_taps(layer);
}

// One output channel's weights, as [inputs, height, width].
void layer_read_row(const Layer *layer, int output, float *row);

// Gives a Conv, ConvInteger, Gemm, MatMul or MatMulInteger node its layer, if its weights are constant, and
// leaves it only input 0. The weights may lie behind a Cast or a DequantizeLinear. A Conv that cannot have
// one gets a `failure`.
OfframpStatus layer_lift(Graph *graph, Node *node);

// y = x * scale + shift, with one pair of numbers for each channel.
typedef struct {
    Value *input; // NULL if the node is no such function.
    float *scale, *shift;
} Affine;

// Recognises BatchNormalization, and arithmetic with a constant, along the channel axis `axis`. The
// node's constants must have been read, and its shapes inferred.
OfframpStatus node_affine(const Node *node, int axis, Region *region, Affine *affine);

#endif
