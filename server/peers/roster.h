// The list of peers as an operator gave it, checked.
#ifndef OFFRAMP_SERVER_PEERS_ROSTER_H
#define OFFRAMP_SERVER_PEERS_ROSTER_H

#include "base/status.h"
#include "proto/api.h"

enum { MOST_PEERS = 16 };

// A zeroed Roster has not been read.
typedef struct {
    Region region; // Holds the rest.
    const char *json;
    ApiPeers *stated;
} Roster;

// Free the region afterwards, whatever the outcome.
OfframpStatus roster_read(const char *json, Roster *roster);

// The same from a request, in which a peer may count on the key that it has in `old`.
OfframpStatus roster_revise(const Roster *old, const ApiPeers *wanted, Roster *roster);

// With no keys.
OfframpStatus roster_show(const Roster *roster, Region *region, ApiPeers **shown);

#endif
