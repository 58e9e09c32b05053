// The paths that one frame may take: from the one that it gets with no pressure, down to its floor.
#ifndef OFFRAMP_CONTROLLER_LADDER_H
#define OFFRAMP_CONTROLLER_LADDER_H

#include "controller/budget.h"
#include "controller/timings.h"

// A model is taken to find objects of this height in its input: two cells of a detector's finest grid.
#define FINDABLE_PX 16.0

// What a ladder needs of Z, worked out once.
typedef struct {
    const Tradeoffs *z;
    int order[TRADEOFFS_MAX_ROWS]; // Rows by falling quality.
    double quality[TRADEOFFS_MAX_ROWS];
    bool spare[TRADEOFFS_MAX_ROWS];
    double default_floor;
    int least_size_limit;
} Ranking;

void ranking_init(Ranking *ranking, const Tradeoffs *z);

typedef struct {
    const float *gmacs; // By row, for this frame's shape. A cascade's is its worst.
    int long_side;      // 0 for a frame that any size suits.
    double decode_ms;   // Nominal.
    bool is_hurried;    // It has no time for a cascade's worst case.
} FrameCosts;

// Nominal, with decoding, if no gate accepts.
static inline double frame_worst_ms(const Timings *timings, const FrameCosts *frame, int row) {
    return timings->ms_per_gmac[row] * frame->gmacs[row] + frame->decode_ms;
}

typedef struct {
    int row;
    double ms; // Nominal, with decoding. A cascade's is its mean.
} Rung;

typedef struct {
    Rung rungs[TRADEOFFS_MAX_ROWS]; // Each is faster than the one before. There is at least one.
    int count;
    Reason reason; // For the top rung.
    double floor;  // The least quality that the terms allow.
} Ladder;

// If the terms rule out every row, the failure says what is possible.
OfframpStatus ladder_build(const Ranking *ranking, const Timings *timings, const Terms *terms,
                           const FrameCosts *frame, double watts_per_core, Ladder *ladder);

// The rungs that are worth their time when frames share a resource. Each of the others is less accurate than
// a mix of its neighbours that takes as long. The top and the last always stay.
void ladder_thin(const Ladder *ladder, const Ranking *ranking, Ladder *thinned);

// The highest rung that takes at most `ms`, or else the last.
int ladder_fit(const Ladder *ladder, double ms);

// The time that a frame may take when a resource is `level` full: the top rung's at 1, the last's at 0, and
// geometric between, because accuracy goes with the logarithm of cost.
double ladder_ramp(const Ladder *ladder, double level);

#endif
