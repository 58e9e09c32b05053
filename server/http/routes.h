// The API's URLs, each translated to a call on the node.
#ifndef OFFRAMP_SERVER_HTTP_ROUTES_H
#define OFFRAMP_SERVER_HTTP_ROUTES_H

#include "server/http/exchange.h"

struct Route {
    const char *method;
    const char *path; // A * stands for a source's name.
    // It responds, queues a frame, or fails.
    OfframpStatus (*handle)(Exchange *exchange);
    size_t most_body_bytes;
};

// Sets the exchange's route and source, or else its response.
void route_find(Exchange *exchange, const char *method, const char *path);

// For a frame that the node is done with.
void respond_with_outcome(Exchange *exchange);

#endif
