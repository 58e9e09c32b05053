// How long each row of Z takes on this machine, corrected from every frame.
//
// A row's time is kept in "nominal" milliseconds. Two factors that all rows share turn it into CPU time and
// then into time on the clock. They move fast and the rows move slowly, so when a CPU is throttled or shared,
// the rows that have not run lately follow too.
#ifndef OFFRAMP_CONTROLLER_TIMINGS_H
#define OFFRAMP_CONTROLLER_TIMINGS_H

#include "controller/tradeoffs.h"

// How fast the machine is now. All of a node's models share it, so their nominal times can be added up.
typedef struct {
    double drift;              // CPU time for each nominal millisecond.
    double contention;         // Clock time for each millisecond of CPU time.
    double usual_log_surprise; // Of any row: the logarithm of a run's time over what was expected.
    double observed_at, relaxed_at;
} Pace;

typedef struct {
    const Tradeoffs *z;
    Pace *pace;
    double ms_per_gmac[TRADEOFFS_MAX_ROWS];
    double usual_share[TRADEOFFS_MAX_ROWS]; // Of its worst GMAC, lately. 1 but for cascades.
    bool warm[TRADEOFFS_MAX_ROWS];          // It has run once, which plans it and packs its weights.
    bool timed[TRADEOFFS_MAX_ROWS];         // Otherwise its time is worked out from the nearest row that is.
    double pool_speedup;                    // Of all cores on one frame. 0 until it has been seen.
} Timings;

// One run from pixels to boxes.
typedef struct {
    int row;
    double gmacs;           // That it did.
    double cpu_ms, wall_ms; // Of the thread that led it.
    bool pooled;
    bool partial; // It fell behind and was stopped, which tells of the CPU but not of the row's cost.
} Observation;

void timings_init(Timings *timings, const Tradeoffs *z, Pace *pace);
void timings_observe(Timings *timings, const Observation *run, double now);

// Follows how much of a cascade's worst cost its frames take: a busy scene passes fewer gates.
void timings_observe_share(Timings *timings, int row, double share);

// Lets old news of a slow CPU fade. Otherwise a node that refused every frame would never learn better.
void pace_relax(Pace *pace, double now);

// The next row that is worth timing, because it might be chosen. NO_ROW if there is none.
int timings_next_to_time(const Timings *timings);

// Z with each row's present time.
void timings_snapshot(const Timings *timings, Tradeoffs *z);

// The nominal time of a row for the frames that it was profiled on.
static inline double timings_mean_ms(const Timings *timings, int row) {
    return timings->ms_per_gmac[row] * timings->usual_share[row] * tradeoffs_worst_gmacs(timings->z, row);
}

// Clock time for each nominal millisecond.
static inline double pace_slowdown(const Pace *pace) {
    return pace->drift * pace->contention;
}

#endif
