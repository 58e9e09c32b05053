// What the API has changed, kept in SQLite so that it survives a crash or a power cut.
#ifndef OFFRAMP_SERVER_STORE_SETTINGS_H
#define OFFRAMP_SERVER_STORE_SETTINGS_H

#include "base/status.h"

// It belongs to one thread at a time, and its folder to one process.
typedef struct SettingsStore SettingsStore;

// Makes the folder if it is missing.
OfframpStatus settings_store_open(const char *folder, SettingsStore **opened);
void settings_store_close(SettingsStore *store);

typedef struct {
    const char *source; // Empty for the node.
    const char *json;   // NULL removes the budget.
    double battery_spent_joules;
} StoredBudget;

// It is on the disk when this returns.
OfframpStatus settings_store_put_budget(SettingsStore *store, const StoredBudget *budget);

// Stops at the first failure.
OfframpStatus settings_store_each_budget(SettingsStore *store,
                                         OfframpStatus (*visit)(void *context, const StoredBudget *budget),
                                         void *context);

#endif
