// A listening socket, and the HOST:PORT form of an address.
#ifndef OFFRAMP_SERVER_HTTP_LISTENER_H
#define OFFRAMP_SERVER_HTTP_LISTENER_H

#include <stdbool.h>

#include "server/access/tls.h"

typedef struct {
    int socket;
    char address[64]; // HOST:PORT, with the port that the system chose if 0 was asked for.
    bool is_loopback;
    // Its opener sets these.
    const Tls *tls; // NULL for plain text.
    int most_connections;
} Listener;

// Connections wait in the kernel until a server takes the socket.
OfframpStatus listener_open(const char *text, Listener *listener);

// Whether a Host header names this machine in a way that no DNS answer can change.
bool host_is_loopback(const char *host);

// Whether it is any IP address, and so no name.
bool host_is_address(const char *host);

#endif
