#include "server/node/rules.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/fail.h"
#include "base/timestamp.h"
#include "proto/json.h"

#define DEFAULT_BOOST_SCORE 0.5

// The fields that a budget and a request share.
#define SHARED_TERMS(message, latency_field)                                                                 \
    ((Terms){.target_accuracy = API_GET(message, target_accuracy, NAN),                                      \
             .min_accuracy = API_GET(message, min_accuracy, NAN),                                            \
             .min_object_px = API_GET(message, min_object_px, NAN),                                          \
             .max_latency_ms = API_GET(message, latency_field, NAN),                                         \
             .max_gmacs_per_frame = API_GET(message, max_gmacs_per_frame, NAN),                              \
             .max_joules_per_frame = API_GET(message, max_joules_per_frame, NAN),                            \
             .pin = NO_ROW})

OfframpStatus request_terms(const Tradeoffs *z, const ApiDetectRequest *request, Terms *terms) {
    *terms = SHARED_TERMS(request, deadline_ms);
    return request->path ? tradeoffs_find(z, request->path, &terms->pin) : OFFRAMP_OK;
}

static OfframpStatus mark_label(const OfframpModelInfo *info, const char *label, bool *marks) {
    for (int i = 0; i < info->label_count; i++)
        marks[i] |= strcasecmp(info->labels[i], label) == 0;
    return check_label(info->labels, info->label_count, label);
}

static OfframpStatus read_boost(const OfframpModelInfo *info, const ApiBoost *boost, Rules *rules) {
    rules->boost_score = API_GET(boost, min_score, DEFAULT_BOOST_SCORE);
    rules->boost_seconds = API_GET(boost, seconds, DEFAULT_BOOST_SECONDS);
    TRY(check_range("boost.min_score", rules->boost_score, 0, 1));
    TRY(check_range("boost.seconds", rules->boost_seconds, 0, MAX_BOOST_SECONDS));
    rules->boosts_on = calloc((size_t)info->label_count, sizeof *rules->boosts_on);
    if (!rules->boosts_on)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < boost->n_labels; i++)
        TRY(mark_label(info, boost->labels[i], rules->boosts_on));
    return OFFRAMP_OK;
}

static OfframpStatus read_all(const PipelineModel *model, const ApiBudget *stated, Rules *rules) {
    Budget *budget = &rules->budget;
    budget->terms = SHARED_TERMS(stated, max_latency_ms);
    if (stated->path)
        TRY(tradeoffs_find(&model->z, stated->path, &budget->terms.pin));
    budget->max_watts = API_GET(stated, max_watts, NAN);
    budget->max_cpu_cores = API_GET(stated, max_cpu_cores, NAN);
    budget->priority = API_GET(stated, priority, NAN);
    if (stated->battery) {
        budget->battery_joules = stated->battery->joules;
        if (timestamp_parse(stated->battery->until, &budget->battery_until_unix_ms) != OFFRAMP_OK)
            return FAIL(OFFRAMP_INVALID, "battery.until: %s", offramp_error());
    }
    TRY(budget_check(budget, &model->z));
    if (stated->boost)
        TRY(read_boost(model->info, stated->boost, rules));
    rules->audit_share = API_GET(stated, audit_share, NAN);
    TRY(check_range("audit_share", rules->audit_share, 0, 1));
    if (protobuf_c_message_get_packed_size(&stated->base) == 0)
        return OFFRAMP_OK;
    rules->stated = message_to_text(&stated->base);
    return rules->stated ? OFFRAMP_OK : FAIL_NO_MEMORY();
}

OfframpStatus rules_read(const PipelineModel *model, const ApiBudget *stated, Rules *rules) {
    *rules = NO_RULES;
    const OfframpStatus status = read_all(model, stated, rules);
    if (status != OFFRAMP_OK)
        rules_free(rules);
    return status;
}

void rules_free(Rules *rules) {
    free(rules->stated);
    free(rules->boosts_on);
    *rules = NO_RULES;
}

OfframpStatus rules_state(const Rules *rules, Region *region, ApiBudget **stated) {
    *stated = API_NEW(region, budget);
    if (!*stated)
        return FAIL_NO_MEMORY();
    return rules->stated ? message_from_text(&(*stated)->base, rules->stated, strlen(rules->stated), region)
                         : OFFRAMP_OK;
}

bool rules_call_for_boost(const Rules *rules, const PipelineAnswer *answer) {
    for (int i = 0; rules->boosts_on && i < answer->count; i++)
        if (answer->detections[i].score >= rules->boost_score &&
            rules->boosts_on[answer->detections[i].class_id])
            return true;
    return false;
}
