// Finding cascades in a survey of the plain paths. No frame is run again.
#ifndef OFFRAMP_PROFILER_CASCADE_FIT_H
#define OFFRAMP_PROFILER_CASCADE_FIT_H

#include "profiler/survey.h"

// With fewer, a gate would fit chance.
enum { LEAST_GATE_IMAGES = 100 };

typedef struct {
    Cascade cascades[MAX_CASCADES];
    int count;
} Proposals;

typedef struct {
    const double *losses; // The accuracies that a cascade may give up, rising. At most MAX_CASCADES.
    int loss_count;
    bool holds_out; // No other images will judge the cascades, so half of these must.
} CascadeRequest;

// In both, Z has only plain rows, and the survey is of all of them.

// For each loss, the cheapest cascade, if it beats the plain paths. The survey came before the score maps.
OfframpStatus cascades_propose(const PipelineModel *model, const Survey *survey,
                               const CascadeRequest *request, Proposals *proposals);

// Adds to Z those that beat the plain paths here too, with this survey's figures. `maps` is as in Selection.
OfframpStatus cascades_admit(PipelineModel *model, const Survey *survey, const ScoreMap *maps,
                             const Proposals *proposals);

#endif
