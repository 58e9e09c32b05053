// Bilinear scaling between pixel centres, as detectors are trained with. That skips pixels once it reduces by
// more than 2, so a larger reduction first averages whole blocks.
#include "engine/vision/scale.h"

#include <string.h>

#include "base/numbers.h"

enum {
    SPAN_BYTES = 4 * (2 * SCALE_STRIP + 4 * SCALE_GROUP), // What a strip reads of a row, with its overhang.
    SUM_PIXELS = 2048,
    MAX_AVERAGED = 256, // Rows of a block, so that their sums fit 16 bits. The rest are skipped.
    FRACTION_BITS = 32,
};

typedef struct {
    int block;    // Source pixels that are averaged into one.
    int length;   // In blocks. The last may be short.
    int64_t step; // Blocks for each output pixel, in fixed point. At most 2.
} Axis;

typedef struct {
    int low, high; // Neighbouring blocks.
    int weight;    // The share of `high`.
} Taps;

// The blocks that one strip reads, and the last two rows of them that were averaged.
typedef struct {
    const OfframpImage *image; // With a pipe, only its size.
    const ScalePipe *pipe;     // NULL for an image in memory.
    const ScaleRows *rows;
    Axis x, y;
    int first, count;
    int held_rows[2];
    uint8_t held[2][SPAN_BYTES];
} Blocks;

static Axis axis_between(int from, int to) {
    const int block = from > 2 * (int64_t)to ? from / to : 1;
    const int64_t step = ((int64_t)from << FRACTION_BITS) / ((int64_t)block * to);
    return (Axis){block, DIVIDE_UP(from, block), step};
}

static Taps taps_at(const Axis *axis, int index) {
    const int shift = FRACTION_BITS - SCALE_WEIGHT_BITS;
    const int64_t centre = index * axis->step + (axis->step - (INT64_C(1) << FRACTION_BITS)) / 2;
    const int64_t position = (MAX(centre, 0) + (INT64_C(1) << (shift - 1))) >> shift;
    const int low = (int)(position / SCALE_ONE);
    return (Taps){low, MIN(low + 1, axis->length - 1), (int)(position % SCALE_ONE)};
}

static void plan_strip(int left, int count, Blocks *blocks, ScaleColumns *columns) {
    blocks->first = taps_at(&blocks->x, left).low;
    blocks->count = taps_at(&blocks->x, left + count - 1).high - blocks->first + 1;
    blocks->held_rows[0] = blocks->held_rows[1] = -1;
    columns->count = count;
    int start = 0;
    for (int x = 0; x < count; x++) {
        const Taps taps = taps_at(&blocks->x, left + x);
        if (x % SCALE_GROUP == 0) {
            start = taps.low;
            columns->starts[x / SCALE_GROUP] = start - blocks->first;
        }
        columns->taps[x][0] = taps.low - start;
        columns->taps[x][1] = taps.high - start;
        for (int channel = 0; channel < 4; channel++) {
            columns->weights[x][channel][0] = SCALE_ONE - taps.weight;
            columns->weights[x][channel][1] = taps.weight;
        }
    }
}

void scale_average_band(const PixelBand *band, int block, uint8_t *to) {
    const ScaleRows *loops = band->loops;
    const int batch = MAX(SUM_PIXELS / block, 1) * block, channels = band->channels;
    for (int left = 0; left < band->width; left += batch) {
        const int count = MIN(MIN(batch, SUM_PIXELS), band->width - left);
        _Alignas(32) uint16_t sums[SUM_PIXELS * 4 + 1];
        loops->sum(band->pixels + channels * (ptrdiff_t)left, band->stride, band->rows, channels * count,
                   sums);
        sums[channels * count] = 0;
        const int whole = count / block, rest = count % block;
        loops->average(sums, channels, block, band->rows, whole, to);
        to += 4 * whole;
        if (rest) {
            loops->average(sums + channels * whole * block, channels, rest, band->rows, 1, to);
            to += 4;
        }
    }
}

static void average_blocks(const Blocks *blocks, int row, uint8_t *to) {
    const OfframpImage *image = blocks->image;
    const int block = blocks->x.block, top = row * blocks->y.block, left = blocks->first * block;
    const int rows = MIN(MIN(blocks->y.block, MAX_AVERAGED), image->height - top);
    const int end = MIN((blocks->first + blocks->count) * block, image->width);
    if (blocks->pipe) {
        blocks->pipe->read(blocks->pipe->context, &(ScaleBand){left, end, block, top, rows}, to);
        return;
    }
    const uint8_t *corner = image->pixels + top * image->stride + 4 * (ptrdiff_t)left;
    scale_average_band(&(PixelBand){corner, image->stride, end - left, rows, 4, blocks->rows}, block, to);
}

static const uint8_t *block_row(Blocks *blocks, int row) {
    if (!blocks->pipe && blocks->x.block == 1 && blocks->y.block == 1)
        return blocks->image->pixels + row * blocks->image->stride + 4 * (ptrdiff_t)blocks->first;
    const int slot = row % 2;
    if (blocks->held_rows[slot] != row)
        average_blocks(blocks, row, blocks->held[slot]);
    blocks->held_rows[slot] = row;
    return blocks->held[slot];
}

static void scale(const OfframpImage *from, const ScalePipe *pipe, uint8_t *to, ptrdiff_t stride, int width,
                  int height) {
    const ScaleRows *rows = scale_rows_best();
    Blocks blocks = {.image = from,
                     .pipe = pipe,
                     .rows = rows,
                     .x = axis_between(from->width, width),
                     .y = axis_between(from->height, height)};
    ScaleColumns columns;
    _Alignas(32) uint8_t blended[SPAN_BYTES] = {0};
    _Alignas(32) uint32_t piped[SCALE_STRIP] = {0};
    for (int left = 0; left < width; left += SCALE_STRIP) {
        plan_strip(left, MIN(SCALE_STRIP, width - left), &blocks, &columns);
        for (int y = 0; y < height; y++) {
            const Taps taps = taps_at(&blocks.y, y);
            const uint8_t *above = block_row(&blocks, taps.low), *below = block_row(&blocks, taps.high);
            rows->blend(above, below, taps.weight, 4 * blocks.count, blended);
            rows->resample(blended, &columns, pipe ? (uint8_t *)piped : to + y * stride + 4 * left);
            if (pipe)
                pipe->write(pipe->context, piped, left, y, columns.count);
        }
    }
}

void image_scale(const OfframpImage *from, uint8_t *to, ptrdiff_t stride, int width, int height) {
    if (from->width != width || from->height != height)
        scale(from, NULL, to, stride, width, height);
    else
        for (int y = 0; y < height; y++)
            memcpy(to + y * stride, from->pixels + y * from->stride, 4 * (size_t)width);
}

void scale_through(const ScalePipe *pipe, int width, int height) {
    scale(&(OfframpImage){.width = pipe->width, .height = pipe->height}, pipe, NULL, 0, width, height);
}
