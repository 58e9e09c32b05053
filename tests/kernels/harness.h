// Gives every set of kernels that this CPU runs the same seeded maps, and judges what comes out.
#ifndef OFFRAMP_TESTS_KERNELS_HARNESS_H
#define OFFRAMP_TESTS_KERNELS_HARNESS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/numbers.h"
#include "engine/runtime/levels.h"

// One seed on one set of kernels.
typedef struct {
    const Tier *tier;
    const KernelSet *kernels;
    unsigned seed, random;
    Region region;
    uint64_t digest; // Of the numbers that have been judged.
} Trial;

typedef struct {
    void (*body)(Trial *trial);
    unsigned seeds;
} Trials;

void run_trials(void **trials);

// A test that runs `body` for each seed on each set. A seed must give the same digest on every set that
// holds levels.
#define TRIALS(body, seeds)                                                                                  \
    {                                                                                                        \
        .name = #body, .test_func = run_trials, .initial_state = &(Trials) {                                 \
            body, seeds                                                                                      \
        }                                                                                                    \
    }

int trial_pick(Trial *trial, int low, int high);
float trial_uniform(Trial *trial, float low, float high);
void *trial_memory(Trial *trial, size_t bytes);

// With the slack that a per-channel array needs.
float *trial_floats(Trial *trial, int count, float low, float high);
Activation trial_activation(Trial *trial);
Window trial_window(Trial *trial);

// The inputs along an axis that give this many outputs, or 0 if padding alone is enough.
int window_inputs(const Window *window, int axis, int outputs);

enum { TRIAL_BORDER = 6 };

// A map of random numbers within about 4 of zero, inside a wider one whose other bytes are all 0xff: NaN,
// or the highest level. `quantization` may be NULL.
Map trial_map(Trial *trial, Element element, int height, int width, int channels, Quantization *quantization);

double map_number(const Map *map, int y, int x, int channel);
void map_set_level(const Map *map, int y, int x, int channel, int level);

// Fails unless the number is within `tolerance` of `wanted`, beyond the map's own rounding and range.
void expect_number(Trial *trial, const Map *map, int y, int x, int channel, double wanted, double tolerance);

// Fails if anything beside a trial map's own cells and channels was written.
void expect_surroundings_intact(const Trial *trial, const Map *map);

double reference_activation(Activation activation, double x);

// Declares y, x and c.
#define FOR_EACH_NUMBER(map)                                                                                 \
    for (int y = 0; y < (map)->height; y++)                                                                  \
        for (int x = 0; x < (map)->width; x++)                                                               \
            for (int c = 0; c < (map)->channels; c++)

#endif
