// A video's picture, as its decoder leaves it.
#ifndef OFFRAMP_ENGINE_VISION_YUV_H
#define OFFRAMP_ENGINE_VISION_YUV_H

#include "base/region.h"
#include "engine/offramp.h"

typedef enum { YUV_BT601, YUV_BT709, YUV_BT2020 } YuvMatrix;

typedef struct {
    const uint8_t *samples; // A byte each.
    ptrdiff_t stride;
    int shift_x, shift_y; // A sample covers 2 to the power of these pixels.
} YuvPlane;

typedef struct {
    YuvPlane planes[3];
    int left, top, width, height; // The part of the planes that shows, before it is turned.
    int orientation;              // EXIF's.
    YuvMatrix matrix;
    bool is_full_range; // 0 to 255, and not 16 to 235.
} YuvImage;

// The upright image's size.
OfframpImageInfo yuv_info(const YuvImage *image);

// The bytes of the samples that show.
size_t yuv_bytes(const YuvImage *image);

// The same samples, of which only this part of the upright image shows.
YuvImage yuv_crop(const YuvImage *image, int x, int y, int width, int height);

// Gives the image its own copy of the samples that show.
OfframpStatus yuv_keep(YuvImage *image, Region *region);

// Fills the planes of an image whose size is set, as full-range BT.601 with three of `samples` a pixel.
// `pixels` has four bytes for each, and no padding.
void yuv_from_rgb(const uint8_t *pixels, uint8_t *samples, YuvImage *image);

// As image_scale does, but it also turns the image upright and into RGB, in the same pass.
void yuv_scale(const YuvImage *from, uint8_t *to, ptrdiff_t stride, int width, int height);

// The upright image in RGB, with its pixels in the region. It is reduced if it is longer than `long_side`.
OfframpStatus yuv_to_image(const YuvImage *from, int long_side, Region *region, OfframpImage *image);

// As offramp_session_begin does.
OfframpStatus session_begin_yuv(OfframpSession *session, const YuvImage *image, const OfframpInput *input);

#endif
