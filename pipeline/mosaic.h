// Several regions of a view, each with its context, packed on one canvas so that one run covers them.
#ifndef OFFRAMP_PIPELINE_MOSAIC_H
#define OFFRAMP_PIPELINE_MOSAIC_H

#include "pipeline/view.h"

enum { MOSAIC_MAX_PATCHES = 64 };

typedef struct {
    // Patches start and end on it, so that an object lies on a detector's grid as it does in the whole frame.
    int grid;
    Layout layout; // It points at `patches`.
    Patch patches[MOSAIC_MAX_PATCHES];
    Rect cores[MOSAIC_MAX_PATCHES]; // The part of each patch that is not there as context.
} Mosaic;

// Adds a region to a mosaic, which starts with only its grid set. False if it is full.
bool mosaic_add(Mosaic *mosaic, const View *view, Rect core, int context);

// Places the patches. False if they need a canvas of more than `most_pixels`.
bool mosaic_pack(Mosaic *mosaic, const View *view, int64_t most_pixels);

#endif
