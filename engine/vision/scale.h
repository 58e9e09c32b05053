#ifndef OFFRAMP_ENGINE_VISION_SCALE_H
#define OFFRAMP_ENGINE_VISION_SCALE_H

#include "engine/offramp.h"

// Stretches `from` over `width` x `height` pixels of four bytes at `to`, and writes nothing else.
void image_scale(const OfframpImage *from, uint8_t *to, ptrdiff_t stride, int width, int height);

#endif
