// Bare pixels as a BMP file, so that they can go wherever an image file can.
#ifndef OFFRAMP_ENGINE_VISION_BMP_H
#define OFFRAMP_ENGINE_VISION_BMP_H

#include <stddef.h>
#include <stdint.h>

size_t bmp_wrapped_bytes(int width, int height);

// `rgb` has three bytes a pixel and no padding. It may overlap `file`.
void bmp_wrap(const uint8_t *rgb, int width, int height, uint8_t *file);

#endif
