// What a network's runners and planner share.
#ifndef OFFRAMP_ENGINE_RUNTIME_SHARED_H
#define OFFRAMP_ENGINE_RUNTIME_SHARED_H

#include <pthread.h>

#include "engine/runtime/filter.h"
#include "engine/runtime/network.h"

typedef struct {
    uint32_t exits;         // Bit e is set if exit e needs the node.
    uint32_t counted_exits; // Those that need an earlier node with the same weights.
    int lazy_output;        // The lazy output that alone needs the node, or -1.
    const Filter *filters[OFFRAMP_PRECISION_COUNT];
} NodeState;

struct Network {
    Graph *graph;
    NetworkSpec spec;
    const Tier *tier;
    uint32_t *value_exits; // By value index.
    NodeState *nodes;      // In the graph's order.

    Region calibration_region;
    Quantization *calibration; // By value index. NULL without a calibration.
    int *calibrated_channels;

    pthread_mutex_t lock; // Held while planning, which packs filters.
    FilterStore stores[OFFRAMP_PRECISION_COUNT];
};

// A layer's output before its last activation, and after.
typedef enum { STAGE_RAW, STAGE_FINAL, STAGE_COUNT } Stage;

// Notes a frame's F32 map of a value.
OfframpStatus ranges_add(Ranges *ranges, const Value *value, Stage stage, const Map *map);

#endif
