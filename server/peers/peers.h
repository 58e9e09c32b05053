// The nodes that this one may pass frames to.
#ifndef OFFRAMP_SERVER_PEERS_PEERS_H
#define OFFRAMP_SERVER_PEERS_PEERS_H

#include "proto/api.h"
#include "server/store/settings.h"

// In the store, the list is one Peers message, whose name is empty.
#define PEERS_KIND "peers"

typedef struct Peers Peers;

OfframpStatus peers_open(SettingsStore *store, Peers **opened);
void peers_close(Peers *peers);

// With no keys.
OfframpStatus peers_get(Peers *peers, Region *region, ApiPeers **list, const char **etag);

// One caller at a time. On failure the old list stays.
OfframpStatus peers_put(Peers *peers, const ApiPeers *list);

#endif
