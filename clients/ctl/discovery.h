#ifndef OFFRAMP_CLIENTS_CTL_DISCOVERY_H
#define OFFRAMP_CLIENTS_CTL_DISCOVERY_H

#include "base/region.h"
#include "base/status.h"

// The addresses of a URL's host, sorted. A node may have one of each family, so where there are any of IPv4,
// those of IPv6 are left out.
OfframpStatus discover_addresses(const char *url, Region *region, const char ***addresses, int *count);

#endif
