// One pass of apply: read every node, work out what differs, and write that.
#ifndef OFFRAMP_CLIENTS_CTL_APPLY_ROUND_H
#define OFFRAMP_CLIENTS_CTL_APPLY_ROUND_H

#include "clients/ctl/fleet.h"

// It holds no secret.
typedef struct Change {
    const char *setting; // Such as "budget" or "stream drive".
    json_t *from, *to;   // NULL where there is no such setting.
    const Ask *write;    // NULL in a dry run.
    STAILQ_ENTRY(Change) link;
} Change;

typedef struct Round Round;

// A node, as it was read.
typedef struct {
    Round *round;
    Member *member;
    bool is_read; // Otherwise nothing is known of it, and nothing is written to it.
    const Ask *budget, *peers, *streams;
    const Ask *keys;                         // If it is called with a key.
    const Ask *status, *tradeoffs, *results; // If the file has a total or streams.
    struct Demand *demand;                   // The same.
    STAILQ_HEAD(, Change) changes;
} Site;

struct Round {
    const FleetFile *file;
    Fleet *fleet;
    Region *region;
    bool is_dry;
    Site *sites;
    json_t *problems; // Sentences about what cannot be as the file wants, through no one node's failure.
    // What --watch keeps from round to round, by name: the streams that had a node, and the nodes' shares.
    json_t *placed_streams, *known_shares;
};

#define FOR_EACH_SITE(site, round)                                                                           \
    for (Site * (site) = (round)->sites; (site) < (round)->sites + (round)->fleet->count; (site)++)

// Set `file`, `fleet`, `is_dry`, `placed_streams` and `known_shares` first.
void round_run(Round *round);
void round_free(Round *round);

// Notes a change and, unless the run is dry, asks for it. It takes both references.
Change *site_change(Site *site, const char *setting, json_t *from, json_t *to, const Ask *write);

static inline bool change_succeeded(const Change *change) {
    return !change->write || change->write->reply;
}

void round_add_problem(Round *round, const char *problem);

// A message as a node would give it back. A new reference.
json_t *json_as_stored(const ProtobufCMessage *message);

#endif
