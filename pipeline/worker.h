// One frame from bytes to boxes. `serve`, `detect`, `eval` and `profile` all come through here.
#ifndef OFFRAMP_PIPELINE_WORKER_H
#define OFFRAMP_PIPELINE_WORKER_H

#include "pipeline/frame.h"
#include "pipeline/model.h"

#define DEFAULT_MIN_SCORE 0.25f

// A decoder and a session. It belongs to one thread at a time, and must be freed before its model.
typedef struct PipelineWorker PipelineWorker;

OfframpStatus pipeline_worker_create(const PipelineModel *model, PipelineWorker **worker);
void pipeline_worker_free(PipelineWorker *worker);

// Gives back the memory of a huge frame, which would otherwise be held until the next one. The last answer
// stays valid.
void pipeline_worker_trim(PipelineWorker *worker);

typedef struct {
    int row;         // Of the model's Z.
    float min_score; // On the scale that all paths share.
    // The rest are as in OfframpRun.
    int max_detections;
    OfframpPool *pool;
    bool (*should_stop)(void *context, float progress);
    void *context;
    bool wants_evidence; // For a gate. Only a plain row gives it.
} PipelineRun;

typedef struct {
    // By falling score, in pixels of the upright frame. They last until the worker's next use.
    const OfframpDetection *detections;
    int count;
    double gmacs;         // What the path costs for this frame's shape, or a cascade as far as it went.
    double decode_ms;     // Of this call, on the wall clock.
    double run_ms;        // The same, from pixels to boxes.
    double decode_cpu_ms; // Of this thread.
    bool decoded;         // After a failure, false means that the frame was at fault and not the model.
    const char *stage;    // For a cascade, the id of the path whose answer this is. Otherwise NULL.
    Evidence evidence;
} PipelineAnswer;

// Decodes a frame at the scale that the path needs, and runs the path or cascade. It gives OFFRAMP_CANCELLED
// if `should_stop` said so; the times in `answer` are filled in then too.
OfframpStatus pipeline_run(PipelineWorker *worker, const Frame *frame, const PipelineRun *run,
                           PipelineAnswer *answer);

// Runs the last frame on another path, and repeats no work that the paths share. The frame's bytes must
// still be there.
OfframpStatus pipeline_run_again(PipelineWorker *worker, const PipelineRun *run, PipelineAnswer *answer);

// After a cancelled run: the row of the latest exit that the run had passed, or NO_ROW. Only that exit's head
// is left for pipeline_run_again to compute, and nothing if it is a stage that a cascade had finished.
int pipeline_passed_exit(const PipelineWorker *worker);

#endif
