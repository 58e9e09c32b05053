#include "server/node/worker.h"

#include "base/fail.h"
#include "pipeline/reply.h"
#include "server/node/attempt.h"
#include "server/node/chores.h"

// The reply is sent after the frame has let go of its model.
static bool keep_texts(Region *region, ApiResult *result) {
    bool kept = keep_text(region, &result->path);
    for (size_t i = 0; kept && i < result->n_detections; i++)
        kept = keep_text(region, &result->detections[i]->label);
    return kept;
}

static OfframpStatus describe(const Node *node, const Job *job, const Attempt *attempt, ApiResult **reply) {
    const DetectCall *call = job->call;
    const Reason reason = attempt->outcome == ATTEMPT_CUT_SHORT ? REASON_CUT_SHORT : job->ticket.reason;
    ApiResult *result = reply_result(call->region, job->model->pipeline, &job->frame, attempt->sight.row,
                                     &attempt->sight.answer, reason_name(reason));
    if (!result || !keep_texts(call->region, result) ||
        !sight_describe(&attempt->sight, call->region, result))
        return FAIL_NO_MEMORY();
    TRY(job_address_result(node, job, result));
    result->cost->ms = (float)attempt->work.wall_ms;
    API_SET(result->cost, queue_ms, (float)(attempt->started_at - call->arrived_at));
    *reply = result;
    return OFFRAMP_OK;
}

static void serve(Worker *worker, Job *job) {
    Node *node = worker->node;
    Attempt attempt = attempt_run(worker, job);
    ApiResult *result = NULL;
    if (attempt.status == OFFRAMP_OK)
        attempt.status = describe(node, job, &attempt, &result);
    Audit audit;

    node_lock(node);
    scheduler_finish(&node->scheduler, &job->ticket, &attempt.work);
    scope_count(node, job->scope, (Tally){.cpu_ms = attempt.work.cpu_ms});
    atomic_store(&worker->job, NULL);
    if (result) {
        job->ticket.row = attempt.sight.row;
        if (attempt.outcome == ATTEMPT_CUT_SHORT)
            job->ticket.reason = REASON_CUT_SHORT;
        // An audit takes the frame in one piece.
        if (!job->tiled_side)
            audit_consider(worker, job, &attempt.sight.answer, &audit);
        job_answer(node, job, &attempt.sight.answer, &attempt.work, result);
    } else if (attempt.outcome == ATTEMPT_YIELDED) {
        scheduler_requeue(&node->scheduler, &job->ticket);
    } else {
        job_fail(node, job, attempt.status,
                 attempt.outcome == ATTEMPT_ABANDONED ? DROP_ABANDONED : drop_cause_of(attempt.status));
    }
    const bool audits = worker->audited != NULL;
    node_unlock(node);
    if (audits)
        audit_run(worker, &audit);
}

void *worker_run(void *argument) {
    Worker *worker = argument;
    Node *node = worker->node;
    while (!atomic_load(&node->is_closing)) {
        Job *job = atomic_load(&worker->job);
        if (job) {
            serve(worker, job);
            continue;
        }
        // The first worker is the first to be handed a frame, so its chore is never in a frame's way.
        if (worker == node->workers)
            chore_time_paths(worker);
        while (!atomic_load(&worker->job) && !atomic_load(&node->is_closing))
            sem_wait(&worker->wake);
    }
    return NULL;
}
