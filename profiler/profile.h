// Building Z: calibrate int8, put the scores on one scale, fit gates, and measure every path.
#ifndef OFFRAMP_PROFILER_PROFILE_H
#define OFFRAMP_PROFILER_PROFILE_H

#include "pipeline/model.h"
#include "profiler/dataset.h"
#include "profiler/progress.h"

typedef struct {
    const Dataset *fit;  // Calibrates int8 and fits the score maps and gates.
    const Dataset *test; // Gives the accuracy; nothing is fitted to it. NULL to measure on `fit`.
    const int *sizes;
    int size_count;
    bool precisions[OFFRAMP_PRECISION_COUNT];
    int calibration_frames; // 0 keeps the calibration that the model has.
    const double *losses;   // As in CascadeRequest.
    int loss_count;
    int threads;
    const Progress *progress;
} ProfileRequest;

// Replaces the model's Z, and leaves it ready for offramp_model_save. The model may have no worker.
OfframpStatus profile_model(PipelineModel *model, const ProfileRequest *request);

#endif
