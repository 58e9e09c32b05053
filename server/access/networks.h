// Lists of IP networks, such as "192.168.1.0/24, fd00::/8".
#ifndef OFFRAMP_SERVER_ACCESS_NETWORKS_H
#define OFFRAMP_SERVER_ACCESS_NETWORKS_H

#include <netinet/in.h>
#include <stdbool.h>

#include "base/status.h"

enum { MOST_NETWORKS = 64 };

// IPv4 is kept in its mapped form, which is also how a listener on [::] sees it.
typedef struct {
    struct in6_addr prefixes[MOST_NETWORKS];
    int bits[MOST_NETWORKS];
    int count;
} Networks;

// An address with no length stands for itself. A NULL text gives an empty list.
OfframpStatus networks_parse(const char *text, Networks *networks);

bool networks_contain(const Networks *networks, const struct sockaddr *address);

#endif
