// Timing a model from pixels to boxes, as `offramp bench` reports it.
#ifndef OFFRAMP_PROFILER_TIMING_H
#define OFFRAMP_PROFILER_TIMING_H

#include "base/region.h"
#include "pipeline/model.h"

enum { TIMING_MAX_PHOTOS = 64 };

typedef struct {
    const char *photos; // A folder or a file. NULL for the sample photo.
    OfframpInput input;
    int exit; // From 0.
    float min_score;
    int threads;
    int runs; // 0 for about a second of them.
    bool layers;
} TimingRequest;

typedef struct {
    const char *name, *kind;
    double ms, gmacs; // For one run.
} LayerTiming;

typedef struct {
    int runs, photos;
    double median_ms, min_ms, p90_ms;
    double gmacs, detections; // Means over the photos.
    bool calibrated_here;     // int8 was asked of a model with no calibration, which the photos then gave.
    LayerTiming *layers;      // From further runs, on the first photo unless all are stretched to one shape.
    int layer_count;
} Timing;

// The layers live in the region.
OfframpStatus timing_measure(Region *region, PipelineModel *model, const TimingRequest *request,
                             Timing *timing);

#endif
