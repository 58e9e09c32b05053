// What the operator wants, read and checked before any node is called.
#ifndef OFFRAMP_CLIENTS_CTL_FLEET_FILE_H
#define OFFRAMP_CLIENTS_CTL_FLEET_FILE_H

#include "clients/c/client.h"
#include "proto/api.h"
#include "proto/json.h"

typedef struct {
    const char *name;
    ApiBudget *budget;
} SourceEntry;

// One node or, with `discover`, one for each address of the URL's host.
typedef struct Entry {
    const char *name;
    ClientNode node;
    bool discover, in_total;
    json_t *labels;
    double weight;
    double fps;        // Of frames that come as requests. NAN to go by what the node has seen.
    ApiBudget *budget; // NULL to leave the node's as it is.
    SourceEntry *sources;
    int source_count;
    const struct Entry **peers; // NULL if it has no `offload`.
    int peer_count;
    const char *peer_url, *peer_key; // For the nodes that offload to it. The key may be NULL.
    bool is_peer;
} Entry;

typedef struct {
    const char *name;
    ApiStreamSettings *settings;
    ApiBudget *budget;   // Or NULL.
    const bool *allowed; // By entry.
} StreamEntry;

typedef struct {
    Region region;
    json_t *yaml;
    double total_watts; // 0 if there is none.
    Entry *entries;
    int entry_count;
    StreamEntry *streams;
    int stream_count;
    json_t *stream_places; // Each stream's index, by name.
} FleetFile;

// `fallback` has the key and the CA file for entries that name none. Free the file after a failure too.
OfframpStatus fleet_file_read(const char *path, const ClientNode *fallback, FleetFile *file);

// A file with one entry, which is named after the URL.
OfframpStatus fleet_file_of_node(const ClientNode *node, bool discover, FleetFile *file);

void fleet_file_free(FleetFile *file);

#endif
