// A small copy of a picture, for finding where a later one differs.
#ifndef OFFRAMP_PIPELINE_THUMBNAIL_H
#define OFFRAMP_PIPELINE_THUMBNAIL_H

#include "engine/vision/yuv.h"

// Loops take this many samples at a time, so that the compiler makes vectors of them.
enum { THUMBNAIL_LANES = 16 };

typedef struct {
    uint8_t *samples; // Each is the mean of a block of pixels. Rows are padded with zeros to whole lanes.
    int columns, rows, stride;
    int block_width, block_height;
} ThumbnailPlane;

// It lies as the picture is stored, not upright. A zeroed one is empty.
typedef struct {
    ThumbnailPlane planes[3];
    uint8_t *bytes; // Of all planes.
    size_t size;
} Thumbnail;

// A sample of brightness is about `block` pixels wide, and one of colour twice that.
OfframpStatus thumbnail_take(Thumbnail *thumbnail, const YuvImage *picture, double block);
void thumbnail_free(Thumbnail *thumbnail);

// Whether each sample of one has its twin in the other.
bool thumbnails_match(const Thumbnail *a, const Thumbnail *b);

#endif
