// Putting every path's scores on one scale.
//
// For each path, a logistic curve gives what a detection is worth from its score (Platt scaling). The map
// takes a score to the one at which the best path's detections are worth the same.
#ifndef OFFRAMP_PROFILER_SCORE_FIT_H
#define OFFRAMP_PROFILER_SCORE_FIT_H

#include "pipeline/score_map.h"
#include "profiler/matching.h"

// From a path's score to its worth. With little evidence it stays near the identity.
ScoreMap score_fit_worth(const Match *matches, int count);

// From a path's scores to the best path's, given what each is worth.
ScoreMap score_fit_between(ScoreMap path, ScoreMap best);

// No user filters below this, and the many detections there would outweigh the rest.
#define LEAST_FITTED_SCORE 0.1f

#endif
