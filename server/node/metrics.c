// Every label has a fixed set of values, or one that only an operator can add to.
#include "server/node/metrics.h"

#include "base/numbers.h"
#include "server/node/prometheus.h"
#include "server/node/state.h"

static const double bucket_ms[LATENCY_BUCKETS] = {2.5, 5,   10,  20,  35,   50,   75,
                                                  100, 150, 250, 500, 1000, 5000, INFINITY};

void metrics_count_latency(Metrics *metrics, double latency_ms, bool late) {
    int bucket = 0;
    while (latency_ms > bucket_ms[bucket])
        bucket++;
    metrics->latencies[bucket]++;
    metrics->latency_sum_ms += latency_ms;
    metrics->late += late;
}

static void write_latency(const Metrics *metrics, FILE *to) {
    family(to, "latency_seconds", "histogram", "From a frame's arrival to its answer.");
    double count = 0;
    for (int i = 0; i < LATENCY_BUCKETS; i++) {
        char bound[16] = "+Inf";
        if (isfinite(bucket_ms[i]))
            snprintf(bound, sizeof bound, "%g", bucket_ms[i] * 1e-3);
        count += (double)metrics->latencies[i];
        labelled((Family){to, "latency_seconds_bucket"}, "le", bound, count);
    }
    sample((Family){to, "latency_seconds_sum"}, metrics->latency_sum_ms * 1e-3);
    sample((Family){to, "latency_seconds_count"}, count);
}

static void write_frames(const Node *node, FILE *to) {
    static const char *const causes[DROP_CAUSE_COUNT] = {"overloaded", "deadline_missed", "abandoned",
                                                         "error"};
    const Metrics *metrics = &node->metrics;
    Family of = family(to, "answers_total", "counter", "Frames answered, by the model and path that ran.");
    for (int slot = 0; slot < MAX_MODELS; slot++) {
        const ServedModel *model = node->models[slot];
        for (int row = 0; model && row < model->pipeline->z.count; row++)
            fprintf(to, "offramp_%s{model=\"%s\",path=\"%s\"} %.15g\n", of.name, model->name,
                    model->pipeline->z.rows[row].id, (double)model->answers[row]);
    }
    of = family(to, "reasons_total", "counter", "Frames answered, by the reason for their path.");
    for (int reason = 0; reason < REASON_COUNT; reason++)
        labelled(of, "reason", reason_name(reason), (double)metrics->by_reason[reason]);
    of = family(to, "drops_total", "counter", "Frames with no answer, by cause.");
    for (int cause = 0; cause < DROP_CAUSE_COUNT; cause++)
        labelled(of, "cause", causes[cause], (double)metrics->drops[cause]);
    sample(family(to, "late_answers_total", "counter", "Answers that were ready after their deadline."),
           (double)metrics->late);
    write_latency(metrics, to);
    sample(family(to, "queued_frames", "gauge", "Frames that wait."), node->scheduler.waiting_count);
    sample(family(to, "running_frames", "gauge", "Frames that run."), node->scheduler.running_count);
    sample(family(to, "frame_bytes", "gauge", "Memory held by request bodies and decoding."),
           (double)atomic_load(&node->frame_bytes));
}

static void write_costs(Node *node, FILE *to) {
    const Moment *moment = &node->scheduler.moment;
    node->metrics.most_joules = MAX(node->metrics.most_joules, moment->joules);
    labelled(family(to, "energy_joules_total", "counter", "Energy, as energy_source counts it."),
             "energy_source", node->meter.source, node->metrics.most_joules);
    sample(family(to, "cpu_seconds_total", "counter", "The process's CPU time."), moment->cpu_ms * 1e-3);
    sample(family(to, "contention_ratio", "gauge", "The time that work takes for each unit of CPU time."),
           node->scheduler.pace.contention);
    const double left = account_battery_joules_left(&node->scheduler.account);
    if (isfinite(left))
        sample(family(to, "battery_left_joules", "gauge", "What is left of the node's battery."), left);
}

static double answers_of(const Usage *usage) {
    return (double)usage->total.answered;
}

static double drops_of(const Usage *usage) {
    return (double)usage->total.dropped;
}

static double joules_of(const Usage *usage) {
    return usage->total.joules;
}

static double agreement_of(const Usage *usage) {
    return usage->audits ? usage->agreement / (double)usage->audits : NAN;
}

// Any client can make up a source, so only those with a budget are listed.
static void write_by_source(const Node *node, Family of, double (*value_of)(const Usage *usage)) {
    for (int i = 0; i < node->source_count; i++) {
        const Scope *scope = node->sources[i];
        if (scope->rules.stated && is_set(value_of(&scope->usage)))
            labelled(of, "source", scope->name, value_of(&scope->usage));
    }
}

static void write_results(const Node *node, FILE *to) {
    Region region = {0};
    const ApiResultLogStatus *log = result_log_status(node->results, &region);
    const ApiMqttStatus *mqtt = node->mqtt ? mqtt_publisher_status(node->mqtt, &region) : NULL;
    if (log) {
        sample(family(to, "results_bytes", "gauge", "The size of the results log."), (double)log->bytes);
        sample(family(to, "results_unstored_total", "counter", "Answers that the log could not take."),
               (double)log->unstored);
    }
    if (mqtt) {
        sample(family(to, "mqtt_connected", "gauge", "1 while the broker is reached."), mqtt->connected);
        sample(family(to, "mqtt_published_total", "counter", "Results that the broker has acknowledged."),
               (double)mqtt->published);
    }
    region_free(&region);
}

void node_write_metrics(Node *node, FILE *to) {
    write_results(node, to);
    peers_write_metrics(node->options.peers, to);
    node_lock(node);
    write_frames(node, to);
    write_costs(node, to);
    write_by_source(node, family(to, "source_answers_total", "counter", "Frames answered."), answers_of);
    write_by_source(node, family(to, "source_drops_total", "counter", "Frames shed or late."), drops_of);
    write_by_source(node, family(to, "source_energy_joules_total", "counter", "Energy, from CPU time."),
                    joules_of);
    write_by_source(node, family(to, "source_agreement_ratio", "gauge", "Mean F1 of audited answers."),
                    agreement_of);
    node_unlock(node);
}
