#ifndef OFFRAMP_ENGINE_VISION_JPEG_H
#define OFFRAMP_ENGINE_VISION_JPEG_H

#include <stdio.h>

#include "engine/offramp.h"

OfframpStatus image_write_jpeg(const OfframpImage *image, FILE *file);

#endif
