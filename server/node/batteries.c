// Keeping what batteries have spent across a restart.
#include "base/fail.h"
#include "base/log.h"
#include "proto/json.h"
#include "server/node/state.h"

#define BATTERY_KIND "battery"

// It names the battery, so that what was spent of one is never taken for another's.
OfframpStatus battery_save(Node *node, const char *name, const Budget *budget, double spent) {
    char json[128];
    snprintf(json, sizeof json, "[%.17g, %.17g, %.17g]", budget->battery_joules,
             budget->battery_until_unix_ms, spent);
    return settings_store_put(node_store(node), BATTERY_KIND, name,
                              is_set(budget->battery_joules) ? json : NULL);
}

static OfframpStatus restore_battery(void *context, const char *name, const char *text) {
    Node *node = context;
    json_auto_t *json = json_loads(text, JSON_DECODE_INT_AS_REAL, NULL);
    Budget saved = NO_BUDGET;
    double spent;
    if (json_unpack(json, "[F, F, F]", &saved.battery_joules, &saved.battery_until_unix_ms, &spent) != 0)
        return FAIL(OFFRAMP_INVALID, "a stored battery is damaged");
    node_lock(node);
    Scope *scope = scope_find(node, *name ? name : NULL);
    if (scope && budget_same_battery(&saved, &scope->rules.budget))
        scheduler_account(&node->scheduler, scope->source)->battery_spent_joules =
            scope->battery_saved_joules = spent;
    node_unlock(node);
    return OFFRAMP_OK;
}

OfframpStatus batteries_restore(Node *node) {
    return settings_store_each(node_store(node), BATTERY_KIND, restore_battery, node);
}

void batteries_save(Node *node, double least_share) {
    // A scope with a budget keeps its place and its rules while the settings lock is held.
    Scope *changed[MAX_SOURCES + 1];
    int count = 0;
    pthread_mutex_lock(&node->settings_lock);
    node_lock(node);
    for (int place = 0; place <= node->source_count; place++) {
        Scope *scope = scope_at(node, place);
        const double spent = scheduler_account(&node->scheduler, scope->source)->battery_spent_joules;
        const double joules = scope->rules.budget.battery_joules;
        if (scope->battery_saved_joules < joules &&
            spent - scope->battery_saved_joules > least_share * joules) {
            scope->battery_saved_joules = spent;
            changed[count++] = scope;
        }
    }
    node_unlock(node);
    for (int i = 0; i < count; i++) {
        const Scope *scope = changed[i];
        if (battery_save(node, scope->name, &scope->rules.budget, scope->battery_saved_joules) != OFFRAMP_OK)
            LOG_WARNING("what a battery has spent was not saved: %s", offramp_error());
    }
    pthread_mutex_unlock(&node->settings_lock);
}
