// Detections drawn on their image.
#ifndef OFFRAMP_ENGINE_VISION_DRAW_H
#define OFFRAMP_ENGINE_VISION_DRAW_H

#include "engine/offramp.h"

// Four bytes a pixel, as in OfframpImage, in rows with no padding.
typedef struct {
    uint8_t *pixels;
    int width, height;
} Canvas;

// Draws the box in its class's colour, under a tag with the label and the score. The tag has capitals and
// digits only; any other letter shows as "?".
void draw_detection(const Canvas *canvas, const OfframpDetection *detection, const char *label);

#endif
