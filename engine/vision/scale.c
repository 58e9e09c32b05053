#include "engine/vision/scale.h"

#include <libyuv/scale_argb.h>

void image_scale(const OfframpImage *from, uint8_t *to, ptrdiff_t stride, int width, int height) {
    ARGBScale(from->pixels, (int)from->stride, from->width, from->height, to, (int)stride, width, height,
              kFilterBilinear);
}
