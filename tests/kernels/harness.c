#include "tests/kernels/harness.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { NEIGHBOUR_CHANNELS = 3, UNTOUCHED = 0xff };

void run_trials(void **trials) {
    const Trials *given = *trials;
    const Tier *tiers;
    const int count = tier_list(&tiers);
    for (unsigned seed = 1; seed <= given->seeds; seed++) {
        uint64_t portable_digest = 0;
        for (int i = 0; i < count * OFFRAMP_PRECISION_COUNT; i++) {
            const Tier *tier = &tiers[i / OFFRAMP_PRECISION_COUNT];
            Trial trial = {tier, tier->sets[i % OFFRAMP_PRECISION_COUNT], seed, .random = seed * 7919};
            if (!trial.kernels)
                continue;
            given->body(&trial);
            region_free(&trial.region);
            if (!element_is_level(trial.kernels->element))
                continue;
            if (tier == tiers)
                portable_digest = trial.digest;
            if (trial.digest != portable_digest)
                fail_msg("seed %u: int8 on %s differs from the portable tier", seed, tier->name);
        }
    }
}

int trial_pick(Trial *trial, int low, int high) {
    return low + rand_r(&trial->random) % (high - low + 1);
}

float trial_uniform(Trial *trial, float low, float high) {
    return low + (high - low) * (float)trial_pick(trial, 0, 1 << 16) / (1 << 16);
}

void *trial_memory(Trial *trial, size_t bytes) {
    char *memory = REGION_NEW(&trial->region, char, bytes + 64);
    assert_non_null(memory);
    return memory + (-(uintptr_t)memory & 63);
}

float *trial_floats(Trial *trial, int count, float low, float high) {
    float *numbers = trial_memory(trial, (size_t)(count + KERNEL_SLACK_FLOATS) * sizeof *numbers);
    for (int i = 0; i < count; i++)
        numbers[i] = trial_uniform(trial, low, high);
    return numbers;
}

Activation trial_activation(Trial *trial) {
    static const Activation all[] = {{.kind = ACTIVATION_NONE},
                                     {ACTIVATION_CLIP, 0, INFINITY},
                                     {ACTIVATION_CLIP, -1, 2},
                                     {ACTIVATION_LEAKY, 0.1F, 0},
                                     {.kind = ACTIVATION_SILU},
                                     {.kind = ACTIVATION_SIGMOID},
                                     {ACTIVATION_HARD_SIGMOID, 0.2F, 0.5F},
                                     {.kind = ACTIVATION_HARD_SWISH},
                                     {.kind = ACTIVATION_GELU}};
    return all[trial_pick(trial, 0, COUNT_OF(all) - 1)];
}

Window trial_window(Trial *trial) {
    Window window;
    for (int axis = 0; axis < 2; axis++) {
        window.size[axis] = trial_pick(trial, 1, 4);
        window.stride[axis] = trial_pick(trial, 1, 2);
        window.dilation[axis] = trial_pick(trial, 0, 3) ? 1 : 2;
        window.pad_before[axis] = trial_pick(trial, 0, window.size[axis] / 2);
        window.pad_after[axis] = trial_pick(trial, 0, window.size[axis] / 2);
    }
    return window;
}

int window_inputs(const Window *window, int axis, int outputs) {
    return MAX(0, (outputs - 1) * window->stride[axis] + window_span(window, axis) -
                      window->pad_before[axis] - window->pad_after[axis]);
}

static char *number_address(const Map *map, int y, int x, int channel) {
    return map_cell(map, y, x) + (ptrdiff_t)channel * element_size(map->element);
}

void map_set_level(const Map *map, int y, int x, int channel, int level) {
    level ^= map->element == ELEMENT_S8 ? 0x80 : 0;
    memcpy(number_address(map, y, x, channel), &level, (size_t)element_size(map->element));
}

Map trial_map(Trial *trial, Element element, int height, int width, int channels,
              Quantization *quantization) {
    Quantization levels;
    assert_int_equal(quantization_create(&trial->region, channels, &levels), OFFRAMP_OK);
    for (int c = 0; c < channels; c++) {
        const float low = trial_uniform(trial, -4, -2);
        quantization_set(&levels, c, low, trial_uniform(trial, 2, 4), 0);
    }
    if (quantization)
        *quantization = levels;
    const int size = element_size(element);
    Map map = {.height = height,
               .width = width,
               .channels = channels,
               .cell_stride = (channels + NEIGHBOUR_CHANNELS) * size,
               .element = element,
               .levels = {levels.step, levels.inverse_step, levels.zero}};
    map.row_stride = (width + 2 * TRIAL_BORDER) * map.cell_stride;
    const size_t bytes = (size_t)(height + 2 * TRIAL_BORDER) * (size_t)map.row_stride;
    map.data = memset(trial_memory(trial, bytes), UNTOUCHED, bytes);
    map.data = map_cell(&map, TRIAL_BORDER, TRIAL_BORDER);
    FOR_EACH_NUMBER(&map) {
        const int level = trial_pick(trial, 0, 255);
        const float number = ((float)level - levels.zero[c]) * levels.step[c];
        // bf16 is a float's upper half.
        if (element_is_level(element))
            map_set_level(&map, y, x, c, level);
        else
            memcpy(number_address(&map, y, x, c), (const char *)&number + 4 - size, (size_t)size);
    }
    return map;
}

double map_number(const Map *map, int y, int x, int channel) {
    const char *address = number_address(map, y, x, channel);
    const int size = element_size(map->element);
    if (element_is_level(map->element)) {
        int level = 0;
        memcpy(&level, address, (size_t)size);
        level ^= map->element == ELEMENT_S8 ? 0x80 : 0;
        return (level - (double)map->levels.zero[channel]) * map->levels.step[channel];
    }
    float number = 0;
    memcpy((char *)&number + 4 - size, address, (size_t)size);
    return number;
}

void expect_number(Trial *trial, const Map *map, int y, int x, int channel, double wanted, double tolerance) {
    const double got = map_number(map, y, x, channel);
    if (element_is_level(map->element)) {
        const double step = map->levels.step[channel], lowest = -map->levels.zero[channel] * step;
        wanted = CLAMP(wanted, lowest, lowest + 255 * step);
        tolerance += 0.501 * step;
    } else {
        tolerance += fabs(wanted) * (map->element == ELEMENT_BF16 ? 0x1p-8 : 1e-6);
    }
    if (!(fabs(got - wanted) <= tolerance))
        fail_msg("seed %u, %s, element %d: cell (%d, %d) channel %d is %g, not %g within %g", trial->seed,
                 trial->tier->name, trial->kernels->element, x, y, channel, got, wanted, tolerance);
    // Adding zero makes one value of the two zeros.
    const double digested = got + 0;
    uint64_t bits;
    memcpy(&bits, &digested, sizeof bits);
    trial->digest = (trial->digest << 7 | trial->digest >> 57) * 0x100000001b3 + bits;
}

void expect_surroundings_intact(const Trial *trial, const Map *map) {
    for (int y = -1; y <= map->height; y++) {
        for (int x = -1; x <= map->width; x++) {
            const bool is_inside = y >= 0 && y < map->height && x >= 0 && x < map->width;
            for (int at = is_inside ? map->channels * element_size(map->element) : 0; at < map->cell_stride;
                 at++)
                if ((uint8_t)map_cell(map, y, x)[at] != UNTOUCHED)
                    fail_msg("seed %u, %s: byte %d of cell (%d, %d) was written", trial->seed,
                             trial->tier->name, at, x, y);
        }
    }
}

double reference_activation(Activation activation, double x) {
    switch (activation.kind) {
    case ACTIVATION_CLIP:
        return fmin(fmax(x, activation.alpha), activation.beta);
    case ACTIVATION_LEAKY:
        return x < 0 ? x * activation.alpha : x;
    case ACTIVATION_SILU:
        return x / (1 + exp(-x));
    case ACTIVATION_SIGMOID:
        return 1 / (1 + exp(-x));
    case ACTIVATION_HARD_SIGMOID:
        return fmin(fmax(activation.alpha * x + activation.beta, 0), 1);
    case ACTIVATION_HARD_SWISH:
        return x * fmin(fmax(x / 6 + 0.5, 0), 1);
    case ACTIVATION_GELU:
        return x * (1 + erf(x / M_SQRT2)) / 2;
    default:
        return x;
    }
}
