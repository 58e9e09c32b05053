// Putting a head together, whether it was declared or recognised.
#ifndef OFFRAMP_ENGINE_HEADS_OUTPUTS_H
#define OFFRAMP_ENGINE_HEADS_OUTPUTS_H

#include "engine/heads/head.h"

static inline int map_channels(const Value *map) {
    return (int)map->tensor.shape.dims[1];
}

// Makes room for the exits, and for `output_count` outputs.
OfframpStatus head_reserve(Head *head, Region *region, int exit_count, int output_count);

// Adds a map to the outputs, and gives all of its channels.
Channels head_add_map(Head *head, Value *map, int exit, bool is_lazy);

// Makes a value the output of a classifier's exit.
void head_add_logits(Head *head, Value *logits, int exit);

// What torchvision's and most of timm's classifiers were tested with.
extern const Preprocessing imagenet_crop;

#endif
