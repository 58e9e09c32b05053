// One HTTP request and its reply.
#ifndef OFFRAMP_SERVER_HTTP_EXCHANGE_H
#define OFFRAMP_SERVER_HTTP_EXCHANGE_H

#include <jansson.h>
#include <microhttpd.h>

#include "server/api/call.h"
#include "server/http/loop.h"

enum { MOST_PATH_PARAMETERS = 2 };

typedef struct Exchange Exchange;

typedef struct {
    const char *verb;
    const char *path; // {name} is a parameter.
    Role role;
    // It responds, makes a call with exchange_call, or fails.
    OfframpStatus (*handle)(Exchange *exchange);
    size_t most_body_bytes; // 0 means API_PLAIN_BYTES.
    // If set, it responds to a call that succeeded, in place of the reply as JSON.
    void (*respond)(Exchange *exchange);
    // The OpenAPI document describes a route from its method, or else from its media type and a sentence.
    const ApiMethod *method;
    const char *type, *about;
    const ProtobufCMessageDescriptor *query; // The fields of such a route's path and query, if it has any.
} Route;

// Another server's API, with its own routes and its own form of error.
typedef struct {
    const char *const *prefixes; // Of its paths, up to a NULL.
    const Route *routes;
    int count;
    json_t *(*describe_error)(json_t *message); // It takes the reference.
    bool key_is_in_body;                        // Its handlers then call exchange_authorize.
} Dialect;

typedef struct {
    char *name, *value;
} PathParameter;

struct Exchange {
    ApiCall call; // First, so that the node's callbacks can find the exchange.
    Node *node;
    struct MHD_Connection *connection;
    int socket;
    Region region;
    const Dialect *dialect; // NULL for Offramp's own API.
    Route route;
    PathParameter parameters[MOST_PATH_PARAMETERS];
    int parameter_count;
    void *context; // What a route's `handle` leaves for its `respond`.

    char *body;
    size_t size, capacity;
    int spool;                 // If not 0, the file that holds the body. `body` maps it once it is whole.
    size_t unproven_size;      // Of the body, where it came before its key.
    size_t received;           // More than `size` if the body is being dropped.
    OfframpStatus body_status; // Why it is, with `body_message`.
    const char *body_message;
    bool refused_early; // The client may still be sending.

    bool is_head, is_authorized, is_handled, is_queued;
    Sleeper sleeper;
    struct MHD_Response *response;
    unsigned code;
};

// Each sets the exchange's response. If there is no memory for one, the connection is closed.
void respond_with_bytes(Exchange *exchange, const char *type, void *bytes, size_t size); // It frees them.
void respond_with_text(Exchange *exchange, const char *type, char *text);                // It frees the text.
void respond_with_json(Exchange *exchange, json_t *json); // It takes the reference.
void respond_with_message(Exchange *exchange, const ProtobufCMessage *message);
void respond_with_error(Exchange *exchange, unsigned code, const char *name, const char *message);
void respond_with_failure(Exchange *exchange, OfframpStatus status, const char *message);

// Starts a call. Unless that leaves the exchange queued, it responds too.
void exchange_call(Exchange *exchange, const ApiMethod *method, void *request);
// For a call that has ended.
void respond_with_outcome(Exchange *exchange);

const char *exchange_header(const Exchange *exchange, const char *name);

// Sets a message's fields from the URL's query.
OfframpStatus exchange_read_query(Exchange *exchange, ProtobufCMessage *message);

#endif
