// The node's table of sources. One with no budget is forgotten when its place is needed.
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "server/node/state.h"

Scope *scope_find(Node *node, const char *name) {
    if (!name)
        return &node->own;
    for (int i = 0; i < node->source_count; i++)
        if (strcmp(node->sources[i]->name, name) == 0)
            return node->sources[i];
    return NULL;
}

Scope *scope_at(Node *node, int place) {
    return place == 0 ? &node->own : node->sources[place - 1];
}

static OfframpStatus make_room(Node *node, Scope **place) {
    if (node->source_count < MAX_SOURCES) {
        *place = node->sources[node->source_count] = malloc(sizeof **place);
        if (!*place)
            return FAIL_NO_MEMORY();
        node->source_count++;
        return OFFRAMP_OK;
    }
    for (int i = 0; i < MAX_SOURCES; i++) {
        Scope *scope = node->sources[i];
        if (scope->holds == 0 && !scope->rules.stated && (!*place || scope->used_at < (*place)->used_at))
            *place = scope;
    }
    if (!*place)
        return FAIL(OFFRAMP_BUSY, "%d sources have frames or budgets here, which is the limit", MAX_SOURCES);
    scheduler_remove_source((*place)->source);
    return OFFRAMP_OK;
}

OfframpStatus scope_hold(Node *node, const char *name, Scope **held) {
    const double now = node->scheduler.moment.now;
    Scope *scope = scope_find(node, name);
    if (!scope) {
        TRY(make_room(node, &scope));
        *scope = (Scope){.source = &scope->source_storage, .rules = NO_RULES};
        snprintf(scope->name, sizeof scope->name, "%s", name);
        usage_restart(&scope->usage, now);
        scheduler_add_source(&node->scheduler, scope->source);
    }
    scope->holds++;
    scope->used_at = now;
    *held = scope;
    return OFFRAMP_OK;
}

void scope_count(Node *node, Scope *scope, Tally tally) {
    const Moment *moment = &node->scheduler.moment;
    tally.joules = tally.cpu_ms * 1e-3 * moment->watts_per_core;
    if (scope)
        usage_add(&scope->usage, &tally, moment->now);
    tally.cpu_ms = tally.joules = 0;
    usage_add(&node->own.usage, &tally, moment->now);
}
