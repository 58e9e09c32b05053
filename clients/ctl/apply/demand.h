// What a node's frames cost it, from its Z, its budget and what it has seen lately.
#ifndef OFFRAMP_CLIENTS_CTL_APPLY_DEMAND_H
#define OFFRAMP_CLIENTS_CTL_APPLY_DEMAND_H

#include "clients/ctl/apply/round.h"

// How many of a node's latest results say what its frames are like.
enum { DEMAND_RESULTS = 9 };

// Frames a second, and the cores that decode them.
typedef struct {
    double fps, decode_cores;
} Load;

typedef struct {
    double ms; // Of CPU time.
    double accuracy;
} PathCost;

typedef struct Demand {
    PathCost *paths; // Those that its budget allows, from the floor up.
    int path_count;
    const char *metric; // NULL if accuracy is unknown. `accuracy` then only ranks the paths.
    double cores, watts_per_core, idle_watts;
    Load load; // At first, all but the streams that apply places. It adds those.
} Demand;

// Fills in the site's demand. If the node's figures make no sense, it sets its error and returns false.
bool demand_read(Site *site);

// `report` is NULL for a stream that plays nowhere yet.
Load stream_load(double max_fps, const ApiStream *report);

// The index of the file's stream with this name, or -1.
int stream_index(const FleetFile *file, const char *name);

#endif
