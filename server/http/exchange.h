// One HTTP request and its reply.
#ifndef OFFRAMP_SERVER_HTTP_EXCHANGE_H
#define OFFRAMP_SERVER_HTTP_EXCHANGE_H

#include <microhttpd.h>
#include <stdatomic.h>

#include "server/node/node.h"

typedef struct Route Route;

typedef struct {
    DetectCall call; // First, so that the node's callbacks can find the exchange.
    Node *node;
    struct MHD_Connection *connection;
    int socket;
    Region region;
    const Route *route;
    char *source; // Named in the URL's path, or NULL.

    char *body;
    size_t size, capacity;
    size_t received;           // More than `size` if the body is being dropped.
    OfframpStatus body_status; // Why it is, with `body_message`.
    const char *body_message;
    bool refused_early; // The client may still be sending.

    bool is_handled, is_queued;
    atomic_bool
        may_resume; // Set by the first of two: the node when it is done, and the thread that suspends.
    struct MHD_Response *response;
    unsigned code;
} Exchange;

// Each sets the exchange's response. If there is no memory for one, the connection is closed.
void respond_with_text(Exchange *exchange, const char *type, char *text); // It frees the text.
void respond_with_message(Exchange *exchange, const ProtobufCMessage *message);
void respond_with_error(Exchange *exchange, unsigned code, const char *name, const char *message);
void respond_with_failure(Exchange *exchange, OfframpStatus status, const char *message);

const char *exchange_header(const Exchange *exchange, const char *name);

// Sets a message's fields from the URL's query.
OfframpStatus exchange_read_query(Exchange *exchange, ProtobufCMessage *message);

#endif
