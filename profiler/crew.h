// Working through a list of frames with one frame on each core.
#ifndef OFFRAMP_PROFILER_CREW_H
#define OFFRAMP_PROFILER_CREW_H

#include "pipeline/worker.h"

// A hand is a thread with a worker. Both items and hands count from 0.
typedef struct {
    const PipelineModel *model;
    int item_count, hand_count;
    bool in_order; // Items finish in the order of the list. A hand may then wait for a slower one.
    OfframpStatus (*work)(void *context, int hand, int item, PipelineWorker *worker);
    // Follows `work` on the same thread, for one item at a time, and is given its status. A failure from here
    // stops the crew; items that were under way then get no call.
    OfframpStatus (*finish)(void *context, int hand, int item, OfframpStatus status);
    void *context;
} CrewJob;

// The calling thread is hand 0.
OfframpStatus crew_run(const CrewJob *job);

#endif
