// One try at a frame, watched between steps: for its deadline, its client, and frames of higher priority.
#ifndef OFFRAMP_SERVER_NODE_ATTEMPT_H
#define OFFRAMP_SERVER_NODE_ATTEMPT_H

#include "server/node/state.h"

typedef enum {
    ATTEMPT_ANSWERED,
    ATTEMPT_CUT_SHORT, // Answered from an earlier exit.
    ATTEMPT_YIELDED,
    ATTEMPT_ABANDONED,
    ATTEMPT_FAILED,
} AttemptOutcome;

typedef struct {
    AttemptOutcome outcome;
    OfframpStatus status; // With the thread's message, if there is no answer.
    double started_at;
    Sight sight;
    Work work;
} Attempt;

// Takes no lock.
Attempt attempt_run(Worker *worker, Job *job);

// A whole run that no client waits for, such as an audit. It reserves its own memory.
OfframpStatus attempt_chore(Node *node, const ServedModel *model, int place, const Frame *frame,
                            const PipelineRun *run, PipelineAnswer *answer, Work *work);

#endif
