// What a cascade would have done on a survey's images, worked out from the answers of its paths.
#ifndef OFFRAMP_PROFILER_CASCADE_TRIAL_H
#define OFFRAMP_PROFILER_CASCADE_TRIAL_H

#include "profiler/gate_fit.h"
#include "profiler/insertion.h"

// Images, and how the plain rows do on them. The arrays are by row.
typedef struct {
    const PipelineModel *model;
    Selection images;
    int plain_count;
    double accuracy[TRADEOFFS_MAX_ROWS], gmacs[TRADEOFFS_MAX_ROWS];
    double head_share[TRADEOFFS_MAX_ROWS]; // Of a row's GMAC, what the last exit has no use for.
    int *rows;                             // Scratch, by image.
} Trial;

OfframpStatus trial_prepare(Region *region, const PipelineModel *model, const Selection *images,
                            Trial *trial);

// A row as a step of a plan, if it costs `gmacs` by itself.
PlanStep trial_step(const Trial *trial, int row, double gmacs);

typedef struct {
    Cascade cascade; // With its shares.
    double accuracy, gmacs, worst_gmacs;
    double doubt; // For a classifier, the standard error of the accuracy that it loses.
} TrialResult;

OfframpStatus trial_run(const Trial *trial, const Cascade *cascade, TrialResult *result);

// Whether it takes under `share` of the work of any plain path that is as accurate, and of any mix of two.
// A mix is what a gate that tossed a coin would give.
bool trial_is_won(const Trial *trial, const TrialResult *result, double share);

#endif
