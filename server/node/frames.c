// How a frame enters the node, or fails.
#include <limits.h>
#include <string.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "base/timestamp.h"
#include "server/node/offload.h"
#include "server/node/tiling.h"

enum { MAX_FRAME_ID_BYTES = 256 };

static OfframpStatus hold_model(Node *node, const ApiDetectRequest *request, Job *job) {
    OfframpStatus status = OFFRAMP_OK;
    pthread_mutex_lock(&node->lock);
    if (request->model) {
        status = model_find(node, request->model, &job->model);
    } else {
        const Scope *scope = scope_find(node, request->source ? request->source : DEFAULT_SOURCE);
        job->model = node->models[scope ? scope->rules.budget.model : 0];
    }
    if (status == OFFRAMP_OK)
        job->model->holds++;
    pthread_mutex_unlock(&node->lock);
    return status;
}

static OfframpStatus check_request(const PipelineModel *model, const DetectCall *call) {
    const ApiDetectRequest *request = call->request;
    if (!call->decoded && call->task != model->info->task)
        return FAIL(OFFRAMP_IMPOSSIBLE, call->task == OFFRAMP_DETECTOR
                                            ? "the model is a classifier; use classify"
                                            : "the model is a detector; use detect");
    TRY(check_source_name(request->offloaded_by));
    TRY(check_source_name(request->source));
    if (request->frame_id && strlen(request->frame_id) > MAX_FRAME_ID_BYTES)
        return FAIL(OFFRAMP_INVALID, "frame_id is longer than %d bytes", MAX_FRAME_ID_BYTES);
    double captured;
    if (request->captured_at && timestamp_parse(request->captured_at, &captured) != OFFRAMP_OK)
        return FAIL(OFFRAMP_INVALID, "captured_at: %s", offramp_error());
    TRY(check_range("min_score", API_GET(request, min_score, NAN), 0, 1));
    return check_range("max_detections", API_GET(request, max_detections, 1), 1, INT_MAX);
}

static OfframpStatus check_memory(const Node *node, const Job *job) {
    const Frame *frame = &job->frame;
    const size_t needed =
        frame->size + frame_decode_bytes(frame, MAX(job->model->largest_size, job->tiled_side));
    if (needed > node->options.frame_bytes)
        return FAIL(OFFRAMP_TOO_LARGE, "this %dx%d %s needs %zu MB to decode, and --frame-memory is %zu MB",
                    frame->info.width, frame->info.height, frame->info.format, DIVIDE_UP(needed, 1000000),
                    node->options.frame_bytes / 1000000);
    return OFFRAMP_OK;
}

// All that can be done before the scheduler is asked.
static OfframpStatus prepare(Node *node, DetectCall *call, Job *job) {
    const ApiDetectRequest *request = call->request;
    TRY(hold_model(node, request, job));
    TRY(check_request(job->model->pipeline, call));
    job->ticket.repertoire = &job->model->repertoire;
    TRY(request_terms(&job->model->pipeline->z, request, &job->ticket.request));
    if (call->decoded)
        job->frame = *call->decoded;
    else
        TRY(frame_probe(request->image.data, request->image.len, &job->frame));
    TRY(model_check_labels(job->model, job->frame.labels, job->frame.label_count));
    const OfframpImageInfo *info = &job->frame.info;
    TRY(cost_table_look_up(job->model->costs, info, job->gmacs));
    job->call = call;
    job->min_score = (float)API_GET(request, min_score, DEFAULT_MIN_SCORE);
    job->max_detections = API_GET(request, max_detections, 0);
    job->ticket.frame = (FrameCosts){.gmacs = job->gmacs, .long_side = MAX(info->width, info->height)};
    job->ticket.decode_guess_ms = decode_guess_ms(&job->frame);
    job->ticket.bytes = job->frame.size;
    job->ticket.arrived_at = call->arrived_at;
    job->ticket.period_ms = call->period_ms;
    job->ticket.aim_ms = call->aim_ms;
    TRY(job_plan_tiles(node, job));
    return check_memory(node, job);
}

static OfframpStatus admit(Node *node, Job *job) {
    if (atomic_load(&node->is_draining))
        return FAIL(OFFRAMP_BUSY, "the node is stopping");
    const char *source = job->call->request->source;
    TRY(scope_hold(node, source ? source : DEFAULT_SOURCE, &job->scope));
    const Moment *moment = &node->scheduler.moment;
    job->received_unix_ms = moment->unix_ms - (moment->now - job->ticket.arrived_at);
    job->ticket.source = job->scope->source;
    return offload_or_queue(node, job);
}

DropCause drop_cause_of(OfframpStatus status) {
    if (status == OFFRAMP_BUSY)
        return DROP_OVERLOADED;
    return status == OFFRAMP_CANCELLED ? DROP_DEADLINE : DROP_ERROR;
}

// The frame may not have got as far as a job, a model or a source.
static void record_failure(Node *node, DetectCall *call, const Job *job, OfframpStatus status,
                           DropCause cause) {
    Scope *scope = job ? job->scope : NULL;
    const char *message = region_string(call->region, offramp_error());
    call->status = status;
    call->message = message ? message : "out of memory";
    node->metrics.drops[cause]++;
    scope_count(node, scope, (Tally){.dropped = cause != DROP_ERROR, .missed = cause == DROP_DEADLINE});
    if (scope)
        scope->holds--;
    if (job && job->model)
        model_release(node, job->model);
}

bool node_detect(Node *node, DetectCall *call) {
    Job *job = REGION_NEW(call->region, Job, 1);
    OfframpStatus status = job ? prepare(node, call, job) : FAIL_NO_MEMORY();
    node_lock(node);
    // The budgets may speak of another model by now.
    while (status == OFFRAMP_OK && job->model->repertoire.is_retired) {
        model_release(node, job->model);
        node_unlock(node);
        status = prepare(node, call, job);
        node_lock(node);
    }
    if (status == OFFRAMP_OK)
        status = admit(node, job);
    if (status != OFFRAMP_OK)
        record_failure(node, call, job, status, drop_cause_of(status));
    const bool is_away = status == OFFRAMP_OK && job->is_away;
    node_unlock(node);
    if (is_away)
        offload_send(node, job);
    return status == OFFRAMP_OK;
}

double node_charge_source(Node *node, const char *source, double spent_cpu_ms, double coming_cpu_ms) {
    double wait_ms = 0;
    Scope *scope;
    node_lock(node);
    // With no room for the source, its frame will be refused and say so.
    if (scope_hold(node, source, &scope) == OFFRAMP_OK) {
        scheduler_charge(&node->scheduler, scope->source, spent_cpu_ms);
        scope_count(node, scope, (Tally){.cpu_ms = spent_cpu_ms});
        wait_ms = scheduler_wait_ms(&node->scheduler, scope->source, coming_cpu_ms);
        scope->holds--;
    }
    node_unlock(node);
    return wait_ms;
}

void job_fail(Node *node, Job *job, OfframpStatus status, DropCause cause) {
    record_failure(node, job->call, job, status, cause);
    STAILQ_INSERT_TAIL(&node->ended, job, ended_link);
}
