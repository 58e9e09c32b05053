#ifndef OFFRAMP_CLIENTS_CTL_APPLY_PEERS_H
#define OFFRAMP_CLIENTS_CTL_APPLY_PEERS_H

#include "clients/ctl/apply/round.h"

// Sets the list of nodes that this one may offload to.
void apply_peers(Site *site);

// Gives this node the key that others will offload to it with, and revokes any earlier one.
void apply_peer_key(Site *site);

#endif
