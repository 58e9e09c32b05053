// The options of `serve` that no flag gave, from OFFRAMP_* variables and then from the --config file.
#ifndef OFFRAMP_CLI_SETTINGS_H
#define OFFRAMP_CLI_SETTINGS_H

#include "cli/options.h"
#include "proto/api.h"
#include "server/store/settings.h"

// A part of the file that the API can change too, so that it goes by way of the store.
typedef struct {
    const char *name;
    const char *kind;                       // In the store.
    const ProtobufCMessageDescriptor *type; // Of each entry. NULL if an entry is a file's path.
    bool is_single;                         // It is one entry, whose name is empty.
    bool is_list;                           // It is the value of that entry's one field, which has its name.
} Section;

typedef struct {
    const Section *sections; // Up to a zeroed row.
    const char *path;        // The value of --config, or NULL.
    json_t *entries;         // By kind and name, each as the store takes it: a message's JSON, or a path's.
    json_t *file;
    Region region;
} Settings;

// An OptionReader whose context is the settings. The options' texts then live in those.
OfframpStatus settings_read(void *context, const Option *options, bool *given);

// Adds an entry that is a path.
OfframpStatus settings_add_path(Settings *settings, const char *kind, const char *name, const char *path);

// The path of such an entry, for the caller to free. NULL if there is none.
char *settings_path(const Settings *settings, const char *kind, const char *name);

// Brings the store into line with the entries.
OfframpStatus settings_hand_over(const Settings *settings, SettingsStore *store);

void settings_free(Settings *settings);

#endif
