// Convolutions and pools. They run only on channels-last maps, so the planner needs their geometry.
#ifndef OFFRAMP_ENGINE_OPS_WINDOW_H
#define OFFRAMP_ENGINE_OPS_WINDOW_H

#include "engine/kernels/window.h"
#include "engine/ops/op.h"

// Ended by a zeroed row.
extern const Op window_ops[];

// Reads a node's strides, dilations and explicit padding for a kernel of this size.
OfframpStatus window_parse(const Node *node, int64_t height, int64_t width, Window *window);

// The window of a convolution or pool that `infer` has accepted, with automatic padding worked out.
Window window_of(const OpCall *call);

#endif
