// Answering a frame with any number of runs: none where nothing has changed, and many where it is tiled.
#ifndef OFFRAMP_PIPELINE_LOOK_H
#define OFFRAMP_PIPELINE_LOOK_H

#include "pipeline/view.h"
#include "pipeline/worker.h"
#include "proto/api.h"

typedef struct {
    const PipelineModel *model;
    const Frame *frame;
    PipelineRun run;
    int tiled_side; // A Tiling's.
    Region *region; // For the sight, and scratch.
    // Does as pipeline_run. For a frame that is no canvas, it may answer from another row, which it sets.
    OfframpStatus (*glance)(void *context, const Frame *frame, PipelineRun *run, PipelineAnswer *answer);
    void *context;
} Look;

// The row that runs a row's canvases: itself, or a cascade's last stage.
static inline int plain_row(const Look *look, int row) {
    return tradeoffs_row_of(&look->model->z, &look->model->z.rows[row].path);
}

// A glance that is just pipeline_run, whose context is the worker.
OfframpStatus glance_plainly(void *worker, const Frame *frame, PipelineRun *run, PipelineAnswer *answer);

typedef enum { LOOKED_AT_FRAME, LOOKED_AT_REGIONS, LOOKED_AT_NOTHING } LookedAt;

// "frame", "regions" or "nothing".
const char *looked_at_name(LookedAt looked_at);

typedef struct {
    PipelineAnswer answer; // Its costs are the sums of every run. It lasts until the worker's next use.
    int row;
    int tiles;

    bool has_reuse; // The rest are set.
    LookedAt looked_at;
    const bool *is_reused; // By detection. NULL if none is.
    const Rect *regions;   // In pixels of the whole frame.
    int region_count;
    int frames_since_whole;
} Sight;

// Adds what a sight says of reuse and tiles to its reply. False if there is no memory.
bool sight_describe(const Sight *sight, Region *region, ApiResult *result);

#endif
