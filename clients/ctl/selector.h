// Choosing nodes by their labels: "site=north,role!=cloud,indoor". The label `name` is the entry's name.
#ifndef OFFRAMP_CLIENTS_CTL_SELECTOR_H
#define OFFRAMP_CLIENTS_CTL_SELECTOR_H

#include "clients/ctl/fleet_file.h"

// Says, for each of the file's entries, whether every term holds. NULL chooses all. It fails if none is
// chosen.
OfframpStatus selector_choose(const char *selector, const FleetFile *file, Region *region, bool **chosen);

#endif
