// The inner loops of scaling. Every version gives the same bytes.
#ifndef OFFRAMP_ENGINE_VISION_SCALE_ROWS_H
#define OFFRAMP_ENGINE_VISION_SCALE_ROWS_H

#include <stddef.h>
#include <stdint.h>

enum {
    SCALE_WEIGHT_BITS = 7,
    SCALE_ONE = 1 << SCALE_WEIGHT_BITS,
    SCALE_STRIP = 640, // Output columns that are done together, so that their tables fit on the stack.
    SCALE_GROUP = 4,   // Neighbouring outputs. At a step of 2 or less, their taps lie within 8 pixels.
};

// Where the columns of a strip come from.
typedef struct {
    int32_t starts[SCALE_STRIP / SCALE_GROUP]; // Each group's first tap.
    _Alignas(32) int32_t taps[SCALE_STRIP][2]; // Left and right, from the group's start.
    // Left and right again, for each of the four channels. A pair sums to SCALE_ONE.
    _Alignas(32) uint8_t weights[SCALE_STRIP][4][2];
    int count;
} ScaleColumns;

typedef struct {
    // Mixes `bytes` of two rows. `weight` is the share of `below`.
    void (*blend)(const uint8_t *above, const uint8_t *below, int weight, int bytes, uint8_t *to);
    // Writes `columns->count` pixels. `from` is readable for 8 pixels from each group's start.
    void (*resample)(const uint8_t *from, const ScaleColumns *columns, uint8_t *to);
    // Adds up `bytes` of each of `rows` rows.
    void (*sum)(const uint8_t *from, ptrdiff_t stride, int rows, int bytes, uint16_t *sums);
    // Writes `count` pixels, each the mean of `columns` pixels' sums over `rows` rows. A pixel's sums are
    // `channels` apart, and four are read.
    void (*average)(const uint16_t *sums, int channels, int columns, int rows, int count, uint8_t *to);
} ScaleRows;

extern const ScaleRows scale_rows_portable;

// The fastest that this CPU and OFFRAMP_ISA allow.
const ScaleRows *scale_rows_best(void);

#endif
