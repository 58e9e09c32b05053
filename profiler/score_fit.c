#include "profiler/score_fit.h"

#include <math.h>

#include "base/numbers.h"

enum { NEWTON_STEPS = 50 };

// The pull towards the identity, which weighs about as much as twenty detections.
static const double PRIOR = 4;
static const double MOST_FITTED_SCORE = 0.999, LEAST_SLOPE = 0.25, MOST_SLOPE = 4, LONGEST_STEP = 0.5;

// Takes one of Newton's steps down the cross-entropy, and returns its length.
static double improve(ScoreMap *map, const Match *matches, int count) {
    double slope_gradient = PRIOR * (map->slope - 1), offset_gradient = PRIOR * map->offset;
    double slope_curvature = PRIOR, offset_curvature = PRIOR, mixed = 0;
    for (const Match *match = matches; match < matches + count; match++) {
        if (match->score < LEAST_FITTED_SCORE)
            continue;
        const double x = logit(fmin(match->score, MOST_FITTED_SCORE));
        const double predicted = logistic(map->slope * x + map->offset), weight = predicted * (1 - predicted);
        slope_gradient += (predicted - match->worth) * x;
        offset_gradient += predicted - match->worth;
        slope_curvature += weight * x * x;
        mixed += weight * x;
        offset_curvature += weight;
    }
    const double determinant = slope_curvature * offset_curvature - mixed * mixed;
    const double slope_step = (offset_curvature * slope_gradient - mixed * offset_gradient) / determinant;
    const double offset_step = (slope_curvature * offset_gradient - mixed * slope_gradient) / determinant;
    // Far from the optimum a whole step can overshoot.
    const double length = hypot(slope_step, offset_step), share = LONGEST_STEP / fmax(length, LONGEST_STEP);
    map->slope -= share * slope_step;
    map->offset -= share * offset_step;
    return length;
}

ScoreMap score_fit_worth(const Match *matches, int count) {
    ScoreMap map = SCORE_MAP_IDENTITY;
    for (int step = 0; step < NEWTON_STEPS; step++)
        if (improve(&map, matches, count) < 1e-6)
            break;
    map.slope = CLAMP(map.slope, LEAST_SLOPE, MOST_SLOPE);
    return map;
}

ScoreMap score_fit_between(ScoreMap path, ScoreMap best) {
    return (ScoreMap){path.slope / best.slope, (path.offset - best.offset) / best.slope};
}
