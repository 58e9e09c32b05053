// What a worker does for no client, to keep Z true. Frames come first: each chore gives way between steps.
#ifndef OFFRAMP_SERVER_NODE_CHORES_H
#define OFFRAMP_SERVER_NODE_CHORES_H

#include "server/node/agreement.h"
#include "server/node/state.h"

// Packs the weights that most frames need and times their path, so that the first frame is like the rest.
// No worker may have the model yet.
OfframpStatus chore_warm_up(Node *node, ServedModel *model);

// The same for every path that might be chosen, since a busy node would never be idle enough to time them.
OfframpStatus chore_rehearse(Node *node, ServedModel *model);

// Times the paths that might be chosen, for as long as the node is idle.
void chore_time_paths(Worker *worker);

// A cheap answer and its frame, kept after the client has had its reply.
typedef struct {
    Region region; // Holds what the frame points at.
    ServedModel *model;
    Frame frame;
    PipelineRun run;
    OfframpDetection cheap[AUDITED_DETECTIONS];
    int cheap_count;
} Audit;

// With the lock held, once a job has its answer: sets `worker->audited` if this one is to be checked.
void audit_consider(Worker *worker, const Job *job, const PipelineAnswer *answer, Audit *audit);
void audit_run(Worker *worker, Audit *audit);

#endif
