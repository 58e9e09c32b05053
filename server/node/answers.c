// What follows from an answer: counts, boosts and its place in the log.
#include <string.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "base/timestamp.h"
#include "server/node/state.h"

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
