// A listening socket on loopback, and the checks that keep other sites' pages away from it.
#ifndef OFFRAMP_SERVER_HTTP_LISTENER_H
#define OFFRAMP_SERVER_HTTP_LISTENER_H

#include <stdbool.h>

#include "base/status.h"

typedef struct {
    int socket;
    char address[64]; // HOST:PORT, with the port that the system chose if 0 was asked for.
} Listener;

// Connections wait in the kernel until a server takes the socket.
OfframpStatus listener_open(const char *text, Listener *listener);

// Whether a Host header names this machine in a way that no DNS answer can change.
bool host_is_loopback(const char *host);

// Whether an Origin header names the site that the Host header does.
bool origin_matches_host(const char *origin, const char *host);

#endif
