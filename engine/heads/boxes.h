// Each head's box formula, and the suppression of overlapping boxes.
#ifndef OFFRAMP_ENGINE_HEADS_BOXES_H
#define OFFRAMP_ENGINE_HEADS_BOXES_H

#include <math.h>

#include "engine/heads/head.h"

static inline float sigmoid(float x) {
    return 1 / (1 + expf(-x));
}

// In pixels of the network's input.
typedef struct {
    float left, top, right, bottom;
} Box;

// One anchor of one cell.
typedef struct {
    int x, y, anchor;
    int index; // Among the level's.
} Site;

// `numbers` are the site's box channels.
Box box_decode(const Head *head, HeadKind kind, const Level *level, Site site, const float *numbers);

Box box_intersection(Box a, Box b);

// Whether the boxes' intersection over their union is above `iou`.
bool boxes_overlap(Box a, Box b, float iou);

// Boxes of one object, as a mean that is weighted by their squared scores.
typedef struct {
    Box mean;
    float weight;
} Ballot;

void ballot_add(Ballot *ballot, Box box, float score);

// Moves a box to the frame's pixels and clips it. False if nothing of it is left.
bool box_to_frame(Box box, const FrameView *view, OfframpDetection *detection);

#endif
