// The nodes that this one may pass frames to. One thread, which starts with the first peer, talks to them
// all.
//
// All but opening and closing may be called from any thread, also with the node's lock held.
#ifndef OFFRAMP_SERVER_PEERS_PEERS_H
#define OFFRAMP_SERVER_PEERS_PEERS_H

#include <stdio.h>

#include "server/peers/parcel.h"
#include "server/store/settings.h"

// In the store, the list is one Peers message, whose name is empty.
#define PEERS_KIND "peers"

typedef struct Peers Peers;

// `ca_file` may be NULL. Close them even if this fails, and only once no parcel is away.
OfframpStatus peers_open(SettingsStore *store, const char *ca_file, Peers **opened);
void peers_close(Peers *peers);

// With no keys.
OfframpStatus peers_get(Peers *peers, Region *region, ApiPeers **list, const char **etag);

// One caller at a time, without the node's lock. On failure the old list stays.
OfframpStatus peers_put(Peers *peers, const ApiPeers *list);

// It takes no lock.
bool peers_are_listed(const Peers *peers);

// Whether some peer's model reaches the parcel's target_accuracy, as far as was last heard.
bool peers_reach_target(Peers *peers, const Parcel *parcel);

// Chooses the peer from which most is expected, if any beats the parcel's `local_quality` in time. The parcel
// must then be sent.
bool peers_address(Peers *peers, Parcel *parcel, double now);

// A parcel with no image comes back with no result.
void peers_send(Peers *peers, Parcel *parcel);

// False if there is no memory.
bool peers_describe(Peers *peers, Region *region, ApiStatus *status);

// In Prometheus's text format.
void peers_write_metrics(Peers *peers, FILE *to);

#endif
