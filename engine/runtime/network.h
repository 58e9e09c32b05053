// A graph made ready to run, and the runners that run it. Nothing here knows what the outputs mean.
#ifndef OFFRAMP_ENGINE_RUNTIME_NETWORK_H
#define OFFRAMP_ENGINE_RUNTIME_NETWORK_H

#include "engine/graph/graph.h"
#include "engine/offramp.h"

enum { NETWORK_MAX_EXITS = 32 };

typedef struct {
    Value *value;
    uint32_t exits; // Bit e is set if exit e reads it.
    bool is_map;    // Give a [1, C, H, W] value channels-last, through runner_map, and spare the transpose.
    bool is_lazy;   // A map that is valid only at the cells asked of runner_compute_cells.
} NetworkOutput;

typedef struct {
    // If set, the graph has one input of [1, 3, H, W], which is filled from pixels as (pixel - mean) / std.
    bool takes_image;
    bool is_bgr;
    float mean[3], std[3]; // In the model's channel order.
    const NetworkOutput *outputs;
    int output_count;
} NetworkSpec;

// Shared by threads.
typedef struct Network Network;

// Takes a simplified graph, which it changes and which must outlive it. It cuts the graph to the outputs,
// and fails with a list of every operator that they need and Offramp lacks.
OfframpStatus network_create(Graph *graph, const NetworkSpec *spec, Network **network);
void network_free(Network *network);

bool network_supports(const Network *network, OfframpPrecision precision);

// Fails if the graph cannot take inputs of these shapes. `exits` has a bit for each that counts.
OfframpStatus network_cost(const Network *network, const Shape *inputs, uint32_t exits, OfframpCost *cost);

// One run at a time, with its own plans and arena.
typedef struct Runner Runner;

OfframpStatus runner_create(Network *network, Runner **runner);
void runner_free(Runner *runner);

// Starts a run on inputs of these shapes. Fill them next, through runner_image or runner_input.
OfframpStatus runner_begin(Runner *runner, OfframpPrecision precision, const Shape *inputs);

// Four bytes a pixel: red, green, blue and one that is ignored. Every pixel must be written.
uint8_t *runner_image(Runner *runner, ptrdiff_t *stride);
Tensor runner_input(Runner *runner, int index);

// Computes the outputs of run->exit, except the lazy ones. It ignores the score and detection limits.
OfframpStatus runner_compute(Runner *runner, const OfframpRun *run);

// Sets cells[y * width + x] to whether any of a map output's channels `first` to `first + count - 1` is at
// least `threshold` there, and returns the number set.
int runner_mark_cells(Runner *runner, int output, int first, int count, float threshold, uint8_t *cells);

// Computes a lazy output where `cells` is not 0, once runner_compute has finished its exit.
void runner_compute_cells(Runner *runner, int output, const uint8_t *cells);

// Outputs last until the next runner_begin.
OfframpMap runner_map(const Runner *runner, int output);
Tensor runner_tensor(const Runner *runner, int output);

void runner_time_layers(Runner *runner, bool enabled);
bool runner_layer_time(const Runner *runner, int index, OfframpLayerTime *layer);

// The ranges of each layer's channels, gathered over frames.
typedef struct Ranges Ranges;

OfframpStatus ranges_create(const Network *network, Ranges **ranges);
void ranges_free(Ranges *ranges);

// Computes every output of an fp32 run that has just been begun and filled, and adds to the ranges.
OfframpStatus runner_observe(Runner *runner, Ranges *ranges, OfframpPool *pool);

// The text that a model file keeps. The caller frees it.
OfframpStatus ranges_encode(const Ranges *ranges, char **text);

// Enables int8 from such text, and drops int8 weights packed earlier. The network may have no runner that
// has run in int8.
OfframpStatus network_calibrate(Network *network, const char *text);

#endif
