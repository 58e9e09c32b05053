// Operators that only the graph passes make. No file can name them.
#ifndef OFFRAMP_ENGINE_OPS_FUSED_H
#define OFFRAMP_ENGINE_OPS_FUSED_H

#include "engine/ops/op.h"

extern const Op linear_op;     // A product with the node's layer, along the last axis.
extern const Op activation_op; // The node's `activation`.
extern const Op shuffle_op;    // ShuffleNet's interleaving of `groups` runs of channels.

#endif
