#include "server/node/chores.h"

#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "pipeline/sample.h"
#include "server/node/attempt.h"

// The first run plans and packs. The faster of the others is kept, since noise only adds time.
enum { TIMING_RUNS = 3, WARM_UP_RUNS = 2 };
// Audits that found no time to spare are not saved up beyond this.
#define MOST_AUDITS_DUE 2.0

static bool frame_has_come(void *context, float progress) {
    (void)progress;
    const Worker *worker = context;
    return atomic_load(&worker->job) || atomic_load(&worker->node->is_draining);
}

// With no worker, it borrows the first place in the model and gives way to nothing.
static OfframpStatus time_row(Node *node, Worker *worker, ServedModel *model, int row, int runs) {
    size_t size;
    const void *bytes = sample_photo(&size);
    Frame frame;
    TRY(frame_probe(bytes, size, &frame));
    const PipelineRun run = {row, DEFAULT_MIN_SCORE, .should_stop = worker ? frame_has_come : NULL,
                             .context = worker};
    Observation fastest = {.cpu_ms = INFINITY};
    for (int i = 0; i < runs; i++) {
        PipelineAnswer answer;
        Work work;
        TRY(attempt_chore(node, model, 0, &frame, &run, &answer, &work));
        if (work.run.cpu_ms < fastest.cpu_ms)
            fastest = work.run;
    }
    node_lock(node);
    model->repertoire.timings.warm[row] = true;
    timings_observe(&model->repertoire.timings, &fastest, node->scheduler.moment.now);
    node_unlock(node);
    return OFFRAMP_OK;
}

OfframpStatus chore_warm_up(Node *node, ServedModel *model) {
    return time_row(node, NULL, model, tradeoffs_preferred(&model->pipeline->z, 0), WARM_UP_RUNS);
}

static int next_row_to_time(const ServedModel *model) {
    return model && model->rows_left_to_time > 0 ? timings_next_to_time(&model->repertoire.timings) : NO_ROW;
}

OfframpStatus chore_rehearse(Node *node, ServedModel *model) {
    TRY(chore_warm_up(node, model));
    for (;; model->rows_left_to_time--) {
        if (node_is_draining(node))
            return FAIL(OFFRAMP_BUSY, "the node is stopping");
        node_lock(node);
        const int row = next_row_to_time(model);
        node_unlock(node);
        if (row == NO_ROW)
            return OFFRAMP_OK;
        TRY(time_row(node, NULL, model, row, TIMING_RUNS));
    }
}

void chore_time_paths(Worker *worker) {
    Node *node = worker->node;
    if (node->slot_to_time == MAX_MODELS)
        return;
    bool gave_way = false;
    node_lock(node);
    while (!gave_way && node->slot_to_time < MAX_MODELS && scheduler_is_idle(&node->scheduler)) {
        ServedModel *model = node->models[node->slot_to_time];
        const int row = next_row_to_time(model);
        if (row == NO_ROW) {
            node->slot_to_time++;
            continue;
        }
        model->holds++;
        node_unlock(node);
        gave_way = time_row(node, worker, model, row, TIMING_RUNS) == OFFRAMP_CANCELLED;
        node_lock(node);
        model->rows_left_to_time -= !gave_way;
        model_release(node, model);
    }
    node_unlock(node);
}

static bool must_give_way(void *context, float progress) {
    (void)progress;
    const Worker *worker = context;
    return atomic_load(&worker->must_yield) || atomic_load(&worker->node->is_draining);
}

void audit_consider(Worker *worker, const Job *job, const PipelineAnswer *answer, Audit *audit) {
    Node *node = worker->node;
    Scope *scope = job->scope;
    const double share =
        is_set(scope->rules.audit_share) ? scope->rules.audit_share : node->own.rules.audit_share;
    if (!(share > 0))
        return;
    const int best = tradeoffs_preferred(&job->model->pipeline->z, job->ticket.frame.long_side);
    const double *quality = job->model->repertoire.ranking.quality;
    if (quality[job->ticket.row] >= quality[best])
        return;
    scope->audits_due = MIN(scope->audits_due + share, MOST_AUDITS_DUE);
    const double ms = job->model->repertoire.timings.ms_per_gmac[best] * job->gmacs[best];
    if (scope->audits_due < 1 || !scheduler_can_spare(&node->scheduler, scope->source, ms) ||
        node_reserve_bytes(node, job->frame.size) != OFFRAMP_OK)
        return;
    audit->region = (Region){0};
    audit->frame = job->frame;
    if (frame_keep(&audit->frame, &audit->region) != OFFRAMP_OK) {
        region_free(&audit->region);
        node_release_bytes(node, job->frame.size);
        return;
    }
    audit->run = (PipelineRun){best, job->min_score, job->max_detections, .should_stop = must_give_way,
                               .context = worker};
    audit->cheap_count = MIN(answer->count, AUDITED_DETECTIONS);
    for (int i = 0; i < audit->cheap_count; i++)
        audit->cheap[i] = answer->detections[i];
    scope->audits_due--;
    scope->holds++;
    audit->model = job->model;
    audit->model->holds++;
    worker->audited = scope;
    worker->audit_ms = ms;
    atomic_store(&worker->must_yield, false);
}

static void count_audit(Usage *usage, double agreed) {
    usage->audits++;
    usage->agreement += agreed;
}

void audit_run(Worker *worker, Audit *audit) {
    Node *node = worker->node;
    PipelineAnswer best;
    Work work;
    const bool ran = attempt_chore(node, audit->model, worker->place, &audit->frame, &audit->run, &best,
                                   &work) == OFFRAMP_OK;
    const double agreed = ran ? agreement(audit->cheap, audit->cheap_count, best.detections, best.count) : 0;
    region_free(&audit->region);
    node_release_bytes(node, audit->frame.size);

    node_lock(node);
    Scope *scope = worker->audited;
    scheduler_charge(&node->scheduler, scope->source, work.cpu_ms);
    scope_count(node, scope, (Tally){.cpu_ms = work.cpu_ms});
    if (ran) {
        count_audit(&scope->usage, agreed);
        count_audit(&node->own.usage, agreed);
        timings_observe(&audit->model->repertoire.timings, &work.run, node->scheduler.moment.now);
    }
    scope->holds--;
    model_release(node, audit->model);
    worker->audited = NULL;
    node_unlock(node);
}
