// EXIF's eight orientations.
#ifndef OFFRAMP_ENGINE_VISION_ORIENTATION_H
#define OFFRAMP_ENGINE_VISION_ORIENTATION_H

#include "engine/vision/codec.h"

enum { ORIENTATION_UPRIGHT = 1 };

// Upright, if the EXIF data is missing, damaged or silent about it.
int orientation_read(Bytes exif);

static inline bool orientation_swaps_sides(int orientation) {
    return orientation >= 5;
}

// Whether going right, and going down, in the upright image goes backwards in the stored one.
static inline bool orientation_reverses_right(int orientation) {
    return orientation % 4 >= 2;
}

static inline bool orientation_reverses_down(int orientation) {
    return orientation % 4 == 3 || orientation % 4 == 0;
}

// Writes the upright image, `width` x `height`. Neither image's rows have padding.
void orientation_apply(int orientation, const uint8_t *stored, uint8_t *upright, int width, int height);

// Takes a box from the upright image to the stored one.
void orientation_undo_box(const OfframpImageInfo *image, OfframpDetection *box);

#endif
