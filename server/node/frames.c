// How a frame enters the node, and how it leaves.
#include <limits.h>
#include <string.h>

#include "base/clock.h"
#include "base/fail.h"
#include "base/numbers.h"
#include "base/timestamp.h"
#include "server/node/offload.h"
#include "server/node/tiling.h"

enum { MAX_FRAME_ID_BYTES = 256, SLOW_BODY_MS = 10000 };

OfframpStatus node_reserve_bytes(Node *node, size_t bytes) {
    size_t held = atomic_load(&node->frame_bytes);
    do {
        if (bytes > node->options.frame_bytes - held) {
            atomic_store(&node->starved_at, clock_ms());
            return FAIL(OFFRAMP_BUSY, "other frames are using the node's %zu MB of --frame-memory",
                        node->options.frame_bytes / 1000000);
        }
    } while (!atomic_compare_exchange_weak(&node->frame_bytes, &held, held + bytes));
    return OFFRAMP_OK;
}

void node_release_bytes(Node *node, size_t bytes) {
    atomic_fetch_sub(&node->frame_bytes, bytes);
}

OfframpStatus node_check_slow_body(const Node *node, double began_at) {
    if (atomic_load(&node->starved_at) - began_at > SLOW_BODY_MS)
        return FAIL(OFFRAMP_BUSY, "the frame has taken over %d s to arrive, and others need its memory",
                    SLOW_BODY_MS / 1000);
    return OFFRAMP_OK;
}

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

OfframpStatus job_address_result(const Node *node, const Job *job, ApiResult *result) {
    const DetectCall *call = job->call;
    result->received_at = REGION_NEW(call->region, char, TIMESTAMP_BYTES);
    result->model = region_string(call->region, job->model->name);
    if (!result->received_at || !result->model)
        return FAIL_NO_MEMORY();
    timestamp_format(job->received_unix_ms, result->received_at);
    result->node = (char *)node->options.name;
    result->source = call->request->source ? call->request->source : DEFAULT_SOURCE;
    result->frame_id = call->request->frame_id;
    result->captured_at = call->request->captured_at;
    return OFFRAMP_OK;
}

// Whether the scope's accuracies, path and labels are about the frame's model.
static bool speaks_of(const Scope *scope, const Ticket *ticket) {
    return !ticket->repertoire->is_retired && ticket->repertoire->slot == scope->rules.budget.model;
}

static void boost_if_called_for(Node *node, Scope *scope, const Ticket *ticket,
                                const PipelineAnswer *answer) {
    if (!speaks_of(scope, ticket) || !rules_call_for_boost(&scope->rules, answer))
        return;
    Account *account = scheduler_account(&node->scheduler, scope->source);
    account->boost_until =
        MAX(account->boost_until, node->scheduler.moment.now + scope->rules.boost_seconds * 1e3);
}

static void learn_from_answer(Node *node, Scope *scope, const Ticket *ticket) {
    const double now = node->scheduler.moment.now;
    const Repertoire *repertoire = ticket->repertoire;
    memcpy(scope->usage.path, repertoire->ranking.z->rows[ticket->row].id, sizeof scope->usage.path);
    scope->usage.reason = ticket->reason;
    if (!speaks_of(scope, ticket))
        return;
    const double quality = repertoire->ranking.quality[ticket->row];
    const Tally tally = {.judged = 1,
                         .pinned = scope->rules.budget.terms.pin == ticket->row,
                         .accuracy = quality,
                         .inaccuracy = 1 - quality};
    usage_add(&scope->usage, &tally, now);
}

static void acknowledge(void *context) {
    DetectCall *call = context;
    call->done(call);
}

// A frame has one result in a fleet's logs, at the node where it came in.
static void hand_over(Node *node, Job *job, const PipelineAnswer *answer, ApiResult *result) {
    boost_if_called_for(node, job->scope, &job->ticket, answer);
    boost_if_called_for(node, &node->own, &job->ticket, answer);
    job->call->result = result;
    job->scope->holds--;
    model_release(node, job->model);
    if (job->call->request->offloaded_by) {
        API_SET(result, stored, false);
        STAILQ_INSERT_TAIL(&node->ended, job, ended_link);
        return;
    }
    job->entry = (ResultEntry){.result = result, .done = acknowledge, .context = job->call};
    result_log_append(node->results, &job->entry);
}

void job_answer(Node *node, Job *job, const PipelineAnswer *answer, const Work *work, ApiResult *result) {
    const Ticket *ticket = &job->ticket;
    const Moment *moment = &node->scheduler.moment;
    const double quality = ticket->repertoire->ranking.quality[ticket->row];
    const Tally tally = {.answered = 1,
                         .frame_joules = work->cpu_ms * 1e-3 * moment->watts_per_core,
                         .latency_ms = moment->now - ticket->arrived_at,
                         .gmacs = answer->gmacs,
                         .findable_px = FINDABLE_PX * ticket->frame.long_side /
                                        job->model->pipeline->z.rows[ticket->row].path.size};
    scope_count(node, job->scope, tally);
    learn_from_answer(node, job->scope, ticket);
    learn_from_answer(node, &node->own, ticket);
    job->model->answers[ticket->row]++;
    node->metrics.by_reason[ticket->reason]++;
    metrics_count_latency(&node->metrics, tally.latency_ms, moment->now > ticket->deadline_at);

    result->cost->joules = (float)tally.frame_joules;
    result->cost->energy_source = (char *)node->meter.source;
    if (quality < ticket->floor - ACCURACY_TOLERANCE)
        API_SET(result, below_min_accuracy, true);
    hand_over(node, job, answer, result);
}

void job_answer_from_peer(Node *node, Job *job, const PipelineAnswer *answer, ApiResult *result) {
    const double now = node->scheduler.moment.now, accuracy = result->profiled_accuracy;
    const Tally tally = {.answered = 1, .latency_ms = now - job->ticket.arrived_at};
    scope_count(node, job->scope, tally);
    Scope *const scopes[] = {job->scope, &node->own};
    for (int i = 0; i < COUNT_OF(scopes); i++) {
        Usage *usage = &scopes[i]->usage;
        snprintf(usage->path, sizeof usage->path, "%s", result->path);
        if (job->parcel.is_comparable && speaks_of(scopes[i], &job->ticket))
            usage_add(usage, &(Tally){.judged = 1, .accuracy = accuracy, .inaccuracy = 1 - accuracy}, now);
    }
    metrics_count_latency(&node->metrics, tally.latency_ms, false);
    API_SET(result->cost, queue_ms, (float)MAX(tally.latency_ms - result->cost->ms, 0));
    hand_over(node, job, answer, result);
}
