// Budgets, keys, models, streams and peers, kept in SQLite so that they survive a crash or a power cut. Each
// is a JSON text, filed under a kind and a name.
#ifndef OFFRAMP_SERVER_STORE_SETTINGS_H
#define OFFRAMP_SERVER_STORE_SETTINGS_H

#include <jansson.h>

#include "base/region.h"
#include "base/status.h"

// Any thread may use it.
typedef struct SettingsStore SettingsStore;

// Claims the folder, or keeps everything in memory if it is NULL. Nothing is saved until settings_store_keep,
// so a node that fails to start leaves its settings as they were.
OfframpStatus settings_store_open(const char *folder, SettingsStore **opened);
OfframpStatus settings_store_keep(SettingsStore *store);
void settings_store_close(SettingsStore *store);

// A NULL `json` removes the entry. The change is on the disk when this returns.
OfframpStatus settings_store_put(SettingsStore *store, const char *kind, const char *name, const char *json);

// The ETag of an entry's text, with its quotes, or NULL if there is no memory. It is keyed with a secret of
// the store, so that it cannot be used to guess a password in the text. It never waits for the disk.
char *settings_store_etag(const SettingsStore *store, const char *json, Region *region);

// In order of name, up to the first failure. A visitor may change the store.
typedef OfframpStatus (*SettingVisitor)(void *context, const char *name, const char *json);
OfframpStatus settings_store_each(SettingsStore *store, const char *kind, SettingVisitor visit,
                                  void *context);

// Takes what the node was started with: an object of JSON texts by name. An entry that differs from the last
// start's replaces the stored one. One that is gone is removed, unless the API has changed it since.
OfframpStatus settings_store_follow(SettingsStore *store, const char *kind, json_t *entries);

#endif
