// A budget as an operator stated it, and as the node uses it.
#ifndef OFFRAMP_SERVER_NODE_RULES_H
#define OFFRAMP_SERVER_NODE_RULES_H

#include "controller/budget.h"
#include "pipeline/worker.h"
#include "proto/api.h"

#define DEFAULT_BOOST_SECONDS 10.0
#define MAX_BOOST_SECONDS 86400.0

typedef struct {
    char *stated; // JSON. NULL for an empty budget.
    Budget budget;
    bool *boosts_on; // By class. NULL if nothing that is seen starts a boost.
    double boost_score, boost_seconds;
    double audit_share; // NAN if it is not set.
} Rules;

#define NO_RULES ((Rules){.budget = NO_BUDGET, .boost_seconds = DEFAULT_BOOST_SECONDS, .audit_share = NAN})

// Refuses what is out of range, and paths and labels that the model lacks.
OfframpStatus rules_read(const PipelineModel *model, const ApiBudget *stated, Rules *rules);
void rules_free(Rules *rules);

// The message that the rules were read from.
OfframpStatus rules_state(const Rules *rules, Region *region, ApiBudget **stated);

bool rules_call_for_boost(const Rules *rules, const PipelineAnswer *answer);

// What one request asks for.
OfframpStatus request_terms(const Tradeoffs *z, const ApiDetectRequest *request, Terms *terms);

#endif
