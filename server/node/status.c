// Z as it stands on this machine, and how each budget is doing.
#include "base/fail.h"
#include "base/numbers.h"
#include "pipeline/reply.h"
#include "server/node/state.h"

enum { MOST_CHECKS = 10, MOST_NOTES = 7 };

// Averages are met within this, as are joules, which vary from frame to frame.
#define AVERAGE_TOLERANCE 1.05
#define EXACT_TOLERANCE (1 + 1e-5)

OfframpStatus node_tradeoffs(Node *node, const char *name, Region *region, ApiTradeoffs **tradeoffs) {
    Tradeoffs *z = REGION_NEW(region, Tradeoffs, 1);
    if (!z)
        return FAIL_NO_MEMORY();
    ServedModel *model;
    Timings timings = {0};
    int planned = NO_ROW;
    Reason reason = REASON_BEST;
    node_lock(node);
    const OfframpStatus status = model_find(node, name, &model);
    if (status == OFFRAMP_OK) {
        timings = model->repertoire.timings;
        timings_snapshot(&timings, z);
        planned = scheduler_plan(&node->scheduler, &model->repertoire, &reason);
    }
    // Waiting for a core takes time and no energy.
    const double watts = node->scheduler.moment.watts_per_core / node->scheduler.pace.contention;
    node_unlock(node);
    TRY(status);
    ApiTradeoffs *reply = *tradeoffs = reply_tradeoffs(region, z, watts);
    if (!reply)
        return FAIL_NO_MEMORY();
    reply->model = (char *)(name ? name : DEFAULT_MODEL);
    reply->energy_source = (char *)node->meter.source;
    if (planned != NO_ROW) {
        reply->planned_path = reply->paths[planned]->id;
        reply->planned_reason = (char *)reason_name(reason);
    }
    for (int row = 0; row < z->count; row++)
        API_SET(reply->paths[row], timed, timings.timed[row]);
    return OFFRAMP_OK;
}

static void add_check(ApiUsage *usage, const char *field, double limit, double observed, bool met) {
    if (!is_set(limit))
        return;
    ApiBudgetCheck *check = usage->budgets[usage->n_budgets++];
    check->field = (char *)field;
    check->limit = (float)limit;
    check->observed = (float)observed;
    check->met = met;
}

// With no answers, nothing has broken a bound on frames.
static void check_terms(ApiUsage *usage, const Terms *terms, const Tally *recent) {
    const bool quiet = recent->judged == 0;
    const double answers = (double)MAX(recent->judged, 1);
    const double mean = recent->accuracy / answers, least = quiet ? 0 : 1 - recent->inaccuracy;
    const double joules = recent->frame_joules / (double)MAX(recent->answered, 1);
    add_check(usage, "target_accuracy", terms->target_accuracy, mean,
              quiet || mean >= terms->target_accuracy - ACCURACY_TOLERANCE);
    add_check(usage, "min_accuracy", terms->min_accuracy, least,
              quiet || least >= terms->min_accuracy - ACCURACY_TOLERANCE);
    add_check(usage, "min_object_px", terms->min_object_px, recent->findable_px,
              recent->findable_px <= terms->min_object_px * EXACT_TOLERANCE);
    add_check(usage, "max_latency_ms", terms->max_latency_ms, recent->latency_ms,
              recent->latency_ms <= terms->max_latency_ms && recent->missed == 0);
    add_check(usage, "max_gmacs_per_frame", terms->max_gmacs_per_frame, recent->gmacs,
              recent->gmacs <= terms->max_gmacs_per_frame * EXACT_TOLERANCE);
    add_check(usage, "max_joules_per_frame", terms->max_joules_per_frame, joules,
              joules <= terms->max_joules_per_frame * AVERAGE_TOLERANCE);
    add_check(usage, "path", terms->pin == NO_ROW ? NAN : 1, (double)recent->pinned / answers,
              recent->pinned == recent->judged);
}

// A short span may also spend what the allowance had saved.
static void check_average(ApiUsage *usage, const char *field, double limit, double observed,
                          const Allowance *allowance, double span_ms) {
    add_check(usage, field, limit, observed,
              observed <= limit * AVERAGE_TOLERANCE + allowance->capacity / span_ms);
}

static void check_account(ApiUsage *usage, const Account *account, const Moment *moment, double span_ms) {
    const Budget *budget = &account->budget;
    check_average(usage, "max_watts", budget->max_watts, usage->watts, &account->allowances[ALLOWANCE_WATTS],
                  span_ms);
    check_average(usage, "max_cpu_cores", budget->max_cpu_cores, usage->cpu_cores,
                  &account->allowances[ALLOWANCE_CORES], span_ms);
    const double left = account_battery_joules_left(account);
    add_check(usage, "battery", budget->battery_joules, account->battery_spent_joules,
              left > 0 || moment->unix_ms >= budget->battery_until_unix_ms);
    if (isfinite(left))
        API_SET(usage, battery_joules_left, (float)left);
    if (left == 0)
        usage->binding = (char *)reason_name(REASON_BATTERY);
    if (account->boost_until > moment->now)
        API_SET(usage, boost_seconds_left, (float)((account->boost_until - moment->now) * 1e-3));
}

static ApiUsage *describe_usage(Node *node, Scope *scope, Region *region) {
    ApiUsage *usage = API_NEW(region, usage);
    ApiBudgetCheck **checks = API_NEW_LIST(region, budget_check, scope->rules.stated ? MOST_CHECKS : 0);
    if (!usage || !checks)
        return NULL;
    const Moment *moment = &node->scheduler.moment;
    double span_ms;
    const Tally recent = usage_recent(&scope->usage, moment->now, &span_ms);
    usage->answered_per_second = (float)((double)recent.answered * 1e3 / span_ms);
    usage->dropped_per_second = (float)((double)recent.dropped * 1e3 / span_ms);
    usage->cpu_cores = (float)(recent.cpu_ms / span_ms);
    usage->watts = (float)(recent.joules * 1e3 / span_ms);
    usage->answered = scope->usage.total.answered;
    usage->dropped = scope->usage.total.dropped;
    usage->audits = scope->usage.audits;
    if (usage->audits)
        API_SET(usage, agreement, (float)(scope->usage.agreement / (double)usage->audits));
    if (usage->answered) {
        usage->path = region_string(region, scope->usage.path);
        usage->binding = (char *)reason_name(scope->usage.reason);
    }
    usage->budgets = checks;
    check_terms(usage, &scope->rules.budget.terms, &recent);
    check_account(usage, scheduler_account(&node->scheduler, scope->source), moment, span_ms);
    return usage;
}

static bool has_battery(const Node *node) {
    bool found = is_set(node->own.rules.budget.battery_joules);
    for (int i = 0; i < node->source_count; i++)
        found |= is_set(node->sources[i]->rules.budget.battery_joules);
    return found;
}

static void add_note(ApiStatus *status, bool applies, const char *note) {
    if (applies)
        status->notes[status->n_notes++] = (char *)note;
}

static void add_notes(const Node *node, Region *region, ApiStatus *status) {
    const PipelineModel *model = node->models[0]->pipeline;
    const char *caveat = pipeline_model_caveat(model),
               *assumed = region_string(region, model->info->assumptions);
    add_note(status, !status->results->storing && status->results->max_bytes > 0,
             "results are not being stored; results.error says why");
    add_note(status, status->mqtt && status->mqtt->error,
             "results wait for the MQTT broker; mqtt.error says why");
    add_note(status, caveat, caveat);
    add_note(status, assumed && *assumed, assumed);
    add_note(status, node->sensor_is_silent, "the power sensor does not answer, so energy is estimated");
    add_note(status, node->own.rules.budget.max_watts <= node->scheduler.moment.idle_watts,
             "max_watts is under the machine's idle power, so every frame is refused");
    add_note(status, !node->options.state_dir && has_battery(node),
             "with no --state-dir, a restart forgets budgets and what a battery has spent");
}

static bool describe(Node *node, Region *region, ApiStatus *status) {
    const Moment *moment = &node->scheduler.moment;
    status->uptime_seconds = (float)((moment->now - node->opened.now) * 1e-3);
    status->queued_frames = node->scheduler.waiting_count;
    status->contention = (float)node->scheduler.pace.contention;
    status->energy->joules = (float)moment->joules;
    status->energy->watts_per_core = (float)moment->watts_per_core;
    status->energy->idle_watts = (float)moment->idle_watts;
    add_notes(node, region, status);
    status->usage = describe_usage(node, &node->own, region);
    status->n_sources = (size_t)node->source_count;
    status->sources = API_NEW_LIST(region, source_status, node->source_count);
    for (int i = 0; status->sources && i < node->source_count; i++) {
        status->sources[i]->name = region_string(region, node->sources[i]->name);
        status->sources[i]->usage = describe_usage(node, node->sources[i], region);
        if (!status->sources[i]->name || !status->sources[i]->usage)
            return false;
    }
    return status->usage && status->sources;
}

OfframpStatus node_status(Node *node, Region *region, ApiStatus **reply) {
    ApiStatus *status = *reply = API_NEW(region, status);
    if (!status)
        return FAIL_NO_MEMORY();
    TRY(offramp_isa((const char **)&status->isa));
    status->node = (char *)node->options.name;
    status->version = OFFRAMP_VERSION;
    status->model = DEFAULT_MODEL;
    status->threads = node->options.threads;
    status->frame_bytes = (int64_t)atomic_load(&node->frame_bytes);
    status->notes = REGION_NEW(region, char *, MOST_NOTES);
    status->energy = API_NEW(region, energy);
    status->results = result_log_status(node->results, region);
    status->mqtt = node->mqtt ? mqtt_publisher_status(node->mqtt, region) : NULL;
    if (!status->notes || !status->energy || !status->results || (node->mqtt && !status->mqtt) ||
        !peers_describe(node->options.peers, region, status))
        return FAIL_NO_MEMORY();
    status->energy->source = (char *)node->meter.source;
    status->energy->covers = node->meter.covers;
    node_lock(node);
    const bool described = describe(node, region, status);
    node_unlock(node);
    return described ? OFFRAMP_OK : FAIL_NO_MEMORY();
}
