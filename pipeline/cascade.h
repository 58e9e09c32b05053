// A frame's way through a cascade: one plain path after another, until a gate accepts an answer.
#ifndef OFFRAMP_PIPELINE_CASCADE_H
#define OFFRAMP_PIPELINE_CASCADE_H

#include "pipeline/known_cost.h"
#include "pipeline/worker.h"

// Part of a worker. It is ready when it has its model and is otherwise zeroed.
typedef struct {
    const PipelineModel *model;
    bool is_interrupted; // The last run was cancelled, and can go on. A new frame must clear this.
    int row, stage;
    PipelineAnswer in_hand; // Of the stage before.

    // For telling progress, in GMAC of the whole cascade.
    const PipelineRun *run;
    double call_from, stage_from, stage_to, reached, worst;

    KnownCost costs[MAX_CASCADES][MAX_STAGES];
} CascadeWalk;

// Runs a cascade's row on the worker's frame. Progress and a cancelled run's GMAC are of the worst case.
OfframpStatus cascade_run(CascadeWalk *walk, PipelineWorker *worker, const Frame *frame,
                          const PipelineRun *run, PipelineAnswer *answer);

// The row of the last stage that an interrupted cascade finished, or NO_ROW.
int cascade_row_in_hand(const CascadeWalk *walk);

#endif
