// Fitting a gate to each path, and setting all of them to one level of daring.
#ifndef OFFRAMP_PROFILER_GATE_FIT_H
#define OFFRAMP_PROFILER_GATE_FIT_H

#include "profiler/survey.h"

// Some of a survey's images.
typedef struct {
    const Survey *survey;
    const int *samples;
    int count;
    const ScoreMap *maps; // By row, if the survey's scores are not yet on the common scale. Otherwise NULL.
} Selection;

// The arrays are by row.
typedef struct {
    bool classifies;
    ScoreMap rightness[TRADEOFFS_MAX_ROWS];   // From a classifier's confidence to its chance of being right.
    float surest_mistake[TRADEOFFS_MAX_ROWS]; // The highest confidence of a wrong answer.
    Gate predictors[TRADEOFFS_MAX_ROWS];      // A detector's, with no threshold.
    float *gains;                             // All that they predicted, rising.
    size_t gain_count;
} GateFit;

// Fits gates on `rows`, of which the last is the one that they lead to.
OfframpStatus gate_fit(Region *region, const Selection *images, OfframpTask task, const int *rows, int count,
                       GateFit *fit);

// From 0, which accepts hardly anything, to 1. At one level, all gates run the same risk.
Gate gate_at_level(const GateFit *fit, int row, double level);

// FlexDNN's threshold for a classifier: the lower bound of the region where only right answers lie.
Gate gate_without_mistakes(const GateFit *fit, int row);

static inline bool classified_rightly(const Outcome *outcome) {
    return outcome->count > 0 && outcome->matches[0].right >> VOC_RULE & 1;
}

#endif
