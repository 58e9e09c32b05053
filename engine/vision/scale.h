#ifndef OFFRAMP_ENGINE_VISION_SCALE_H
#define OFFRAMP_ENGINE_VISION_SCALE_H

#include "engine/offramp.h"
#include "engine/vision/scale_rows.h"

// Stretches `from` over `width` x `height` pixels of four bytes at `to`, and writes nothing else.
void image_scale(const OfframpImage *from, uint8_t *to, ptrdiff_t stride, int width, int height);

// At most 256 rows of pixels in memory.
typedef struct {
    const uint8_t *pixels;
    ptrdiff_t stride;
    int width, rows;
    int channels; // Bytes to a pixel: 3 or 4.
    const ScaleRows *loops;
} PixelBand;

// Writes the mean of each `block` columns, and of those left over, as a pixel of four bytes. `to` may be
// where a band of four channels starts.
void scale_average_band(const PixelBand *band, int block, uint8_t *to);

// Some rows of an image, from column `left` until `end`, in blocks of `block` columns. The last may be short.
typedef struct {
    int left, end, block;
    int top, rows;
} ScaleBand;

// An image whose pixels are not in memory as four bytes, or are to be changed on their way out.
typedef struct {
    int width, height;
    // Writes each block's mean as a pixel.
    void (*read)(const void *context, const ScaleBand *band, uint8_t *to);
    // Takes part of a scaled row. It may change `pixels`, which has room for SCALE_STRIP of them.
    void (*write)(const void *context, uint32_t *pixels, int left, int y, int count);
    const void *context;
} ScalePipe;

void scale_through(const ScalePipe *pipe, int width, int height);

#endif
