// What offramp_decode does, for those who plan around it.
#ifndef OFFRAMP_ENGINE_VISION_DECODE_H
#define OFFRAMP_ENGINE_VISION_DECODE_H

#include "engine/vision/yuv.h"

enum { IMAGE_MAX_BYTES = 32 << 20, IMAGE_MAX_PIXELS = 100000000, IMAGE_MAX_SIDE = 65535 };

// The number that both sides are divided by when an image is decoded for `long_side`.
int decode_reduction(const OfframpImageInfo *info, int long_side);

// The most memory that offramp_decode takes for an image. 0 for one that it would refuse from its header.
size_t decode_memory(const void *bytes, size_t size, int long_side);

// Whether a file that starts so is in a format that is read. The failure says what it is instead.
OfframpStatus decode_recognise(const void *bytes, size_t size);

// Decodes an image as a video's decoder would, with no turning or scaling. The caller frees `*samples`.
OfframpStatus decode_planes(const void *bytes, size_t size, int most_pixels, YuvImage *image, void **samples);

// Gives back the buffers if a huge image left them large. The last image is lost.
void decoder_trim(OfframpDecoder *decoder);

#endif
