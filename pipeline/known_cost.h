// The cost of a path or cascade for the last shape of frame. Working one out walks the graph, and a camera
// keeps its shape.
#ifndef OFFRAMP_PIPELINE_KNOWN_COST_H
#define OFFRAMP_PIPELINE_KNOWN_COST_H

#include "pipeline/model.h"

// It starts zeroed, and is always asked about the same stages.
typedef struct {
    int width, height;
    double gmacs;
} KnownCost;

OfframpStatus known_cost_gmacs(KnownCost *known, const PipelineModel *model, const Stage *stages, int count,
                               int width, int height, double *gmacs);

#endif
