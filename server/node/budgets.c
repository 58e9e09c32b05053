// Reading, changing and keeping budgets.
#include <string.h>

#include "base/fail.h"
#include "base/log.h"
#include "proto/json.h"
#include "server/node/state.h"

OfframpStatus node_get_budget(Node *node, const char *source, Region *region, ApiBudget **budget) {
    TRY(check_source_name(source));
    node_lock(node);
    const Scope *scope = scope_find(node, source);
    const OfframpStatus status = rules_state(scope ? &scope->rules : &NO_RULES, region, budget);
    node_unlock(node);
    return status;
}

static OfframpStatus merge_json(json_t *merged, const ApiBudgetUpdate *update) {
    for (size_t i = 0; i < update->n_clear; i++) {
        const ProtobufCFieldDescriptor *field;
        TRY(message_find_field(API_TYPE(budget), update->clear[i], &field));
        json_object_del(merged, field->name);
    }
    if (update->budget && json_object_update_new(merged, message_to_json(&update->budget->base)) != 0)
        return FAIL_NO_MEMORY();
    return OFFRAMP_OK;
}

static OfframpStatus merge(const Rules *old, const ApiBudgetUpdate *update, Region *region,
                           ApiBudget **budget) {
    json_t *merged = update->merge && old->stated ? json_loads(old->stated, 0, NULL) : json_object();
    *budget = API_NEW(region, budget);
    OfframpStatus status = merged && *budget ? merge_json(merged, update) : FAIL_NO_MEMORY();
    if (status == OFFRAMP_OK)
        status = message_from_json(&(*budget)->base, merged, region);
    json_decref(merged);
    return status;
}

static int count_source_budgets(const Node *node) {
    int count = 0;
    for (int i = 0; i < node->source_count; i++)
        count += node->sources[i]->rules.stated != NULL;
    return count;
}

static OfframpStatus read_rules(const Node *node, const Scope *scope, const ApiBudget *stated, Rules *rules) {
    ServedModel *model;
    if (stated->model && !scope->source)
        return FAIL(OFFRAMP_INVALID,
                    "only a source's budget can name a model; the node's is about the default");
    if (model_find(node, stated->model, &model) != OFFRAMP_OK)
        return OFFRAMP_IMPOSSIBLE;
    TRY(rules_read(model->pipeline, stated, rules));
    rules->budget.model = model->repertoire.slot;
    return OFFRAMP_OK;
}

// The node's ceilings hold for every model, so each must be able to meet them.
static OfframpStatus check_budget(const Node *node, const Scope *scope, const Budget *budget) {
    for (int slot = 0; slot < MAX_MODELS; slot++) {
        const ServedModel *model = node->models[slot];
        if (!model || (scope->source && slot != budget->model))
            continue;
        const OfframpStatus status =
            scheduler_check_budget(&node->scheduler, &model->repertoire, scope->source, budget);
        if (status != OFFRAMP_OK)
            return slot ? FAIL(status, "for model %s, %s", model->name, offramp_error()) : status;
    }
    return OFFRAMP_OK;
}

// `spent` is what the new budget's battery starts from.
static OfframpStatus check_change(Node *node, const Scope *scope, const Rules *rules, double *spent) {
    const Budget *budget = &rules->budget;
    const bool same_battery = budget_same_battery(budget, &scope->rules.budget);
    *spent = same_battery ? scheduler_account(&node->scheduler, scope->source)->battery_spent_joules : 0;
    if (!same_battery && budget->battery_until_unix_ms <= node->scheduler.moment.unix_ms)
        return FAIL(OFFRAMP_IMPOSSIBLE, "battery.until has already passed");
    if (scope->source && rules->stated && !scope->rules.stated &&
        count_source_budgets(node) == MAX_SOURCE_BUDGETS)
        return FAIL(OFFRAMP_IMPOSSIBLE, "%d sources have budgets, which is the limit; delete one first",
                    MAX_SOURCE_BUDGETS);
    return check_budget(node, scope, budget);
}

// Takes the rules, and leaves the old ones in their place.
static void exchange_rules(Scope *scope, Rules *rules) {
    const Rules old = scope->rules;
    scope->rules = *rules;
    *rules = old;
}

static void apply(Node *node, Scope *scope, Rules *rules, double spent) {
    exchange_rules(scope, rules);
    scope->battery_saved_joules = spent;
    scheduler_set_budget(&node->scheduler, &node->models[scope->rules.budget.model]->repertoire,
                         scope->source, &scope->rules.budget);
    usage_restart(&scope->usage, node->scheduler.moment.now);
}

// The settings lock keeps the scope's rules still, and frames go on while the disk is written.
static OfframpStatus change(Node *node, Scope *scope, Rules *rules) {
    double spent;
    node_lock(node);
    const OfframpStatus status = check_change(node, scope, rules, &spent);
    node_unlock(node);
    TRY(status);
    TRY(settings_store_put(node_store(node), BUDGET_KIND, scope->name, rules->stated));
    if (!budget_same_battery(&rules->budget, &scope->rules.budget) &&
        battery_save(node, scope->name, &rules->budget, spent) != OFFRAMP_OK)
        LOG_WARNING("a new battery was not saved: %s", offramp_error());
    node_lock(node);
    apply(node, scope, rules, spent);
    node_unlock(node);
    return OFFRAMP_OK;
}

static OfframpStatus update_scope(Node *node, Scope *scope, const ApiBudgetUpdate *update, Region *region,
                                  ApiBudget **budget) {
    TRY(merge(&scope->rules, update, region, budget));
    Rules rules;
    TRY(read_rules(node, scope, *budget, &rules));
    const OfframpStatus status = change(node, scope, &rules);
    rules_free(&rules);
    return status;
}

OfframpStatus node_update_budget(Node *node, const ApiBudgetUpdate *update, Region *region,
                                 ApiBudget **budget) {
    TRY(check_source_name(update->source));
    Scope *scope;
    node_lock(node);
    OfframpStatus status = scope_hold(node, update->source, &scope);
    node_unlock(node);
    TRY(status);
    pthread_mutex_lock(&node->settings_lock);
    status = update_scope(node, scope, update, region, budget);
    pthread_mutex_unlock(&node->settings_lock);
    node_lock(node);
    scope->holds--;
    node_unlock(node);
    return status;
}

OfframpStatus node_boost(Node *node, ApiBoostRequest *request) {
    TRY(check_source_name(request->source));
    TRY(check_range("seconds", API_GET(request, seconds, NAN), 0, MAX_BOOST_SECONDS));
    Scope *scope;
    node_lock(node);
    const OfframpStatus status = scope_hold(node, request->source, &scope);
    if (status == OFFRAMP_OK) {
        const Rules *rules = scope->rules.boosts_on ? &scope->rules : &node->own.rules;
        if (!request->has_seconds)
            API_SET(request, seconds, rules->boost_seconds);
        scheduler_account(&node->scheduler, scope->source)->boost_until =
            node->scheduler.moment.now + request->seconds * 1e3;
        scope->holds--;
    }
    node_unlock(node);
    return status;
}

// A ceiling that cannot be met is only a warning: a slow moment passes, and a node must come back.
static OfframpStatus restore(Node *node, const char *source, const char *json, Region *region) {
    ApiBudget *stated;
    Rules rules;
    Scope *scope;
    TRY(check_source_name(source));
    TRY(rules_state(&(Rules){.stated = (char *)json}, region, &stated));
    TRY(scope_hold(node, source, &scope));
    scope->holds--;
    TRY(read_rules(node, scope, stated, &rules));
    apply(node, scope, &rules, 0);
    if (check_budget(node, scope, &scope->rules.budget) != OFFRAMP_OK)
        LOG_WARNING("frames may be refused under the budget of %s: %s", source ? source : "the node",
                    offramp_error());
    return OFFRAMP_OK;
}

static OfframpStatus restore_budget(void *context, const char *name, const char *json) {
    Node *node = context;
    Region region = {0};
    node_lock(node);
    const OfframpStatus status = restore(node, *name ? name : NULL, json, &region);
    node_unlock(node);
    region_free(&region);
    if (status == OFFRAMP_OK)
        return status;
    return FAIL(status, "the budget of %s%s cannot hold: %s; set one that can in the --config file",
                *name ? "source " : "the node", name, offramp_error());
}

OfframpStatus budgets_restore(Node *node) {
    TRY(settings_store_each(node_store(node), BUDGET_KIND, restore_budget, node));
    return batteries_restore(node);
}

static OfframpStatus read_again(const Scope *scope, const ServedModel *model, Rules *rules) {
    if (!model)
        return FAIL(OFFRAMP_CONFLICT, "it names this model");
    Region region = {0};
    ApiBudget *stated;
    OfframpStatus status = rules_state(&scope->rules, &region, &stated);
    if (status == OFFRAMP_OK)
        status = rules_read(model->pipeline, stated, rules);
    rules->budget.model = model->repertoire.slot;
    region_free(&region);
    return status;
}

OfframpStatus budgets_read_for(Node *node, int slot, const ServedModel *model, Rules *rules) {
    for (int place = 0; place <= node->source_count; place++) {
        const Scope *scope = scope_at(node, place);
        const bool is_about_it = scope->rules.stated && scope->rules.budget.model == slot;
        OfframpStatus status = is_about_it ? read_again(scope, model, &rules[place]) : OFFRAMP_OK;
        if (status == OFFRAMP_OK && model && (is_about_it || place == 0))
            status = scheduler_check_together(&node->scheduler, &model->repertoire,
                                              rules[0].stated ? &rules[0].budget : &node->own.rules.budget,
                                              place ? &rules[place].budget : &NO_BUDGET);
        if (status != OFFRAMP_OK)
            return FAIL(OFFRAMP_CONFLICT, "that would break the budget of %s%s, so change it first: %s",
                        place ? "source " : "the node", scope->name, offramp_error());
    }
    return OFFRAMP_OK;
}

void budgets_move_to(Node *node, const ServedModel *model, Rules *rules) {
    for (int place = 0; place <= node->source_count; place++) {
        if (!rules[place].stated)
            continue;
        Scope *scope = scope_at(node, place);
        exchange_rules(scope, &rules[place]);
        scheduler_change_model(&node->scheduler, &model->repertoire, scope->source,
                               &scope->rules.budget.terms);
    }
}
