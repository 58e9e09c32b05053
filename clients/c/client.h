// Calls nodes over HTTP, any number at once, from one thread.
//
// Keys and frames go only where the URL says: no redirect is followed and no proxy is used. A Client and its
// calls belong to one thread at a time. Other threads may call only client_wake.
#ifndef OFFRAMP_CLIENTS_C_CLIENT_H
#define OFFRAMP_CLIENTS_C_CLIENT_H

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

#include "base/region.h"
#include "base/status.h"

enum { CLIENT_DEFAULT_TIMEOUT_MS = 5000, CLIENT_DEFAULT_REPLY_BYTES = 64 << 20 };

typedef struct Client Client;
typedef struct ClientCall ClientCall;

// All but `url` may be NULL.
typedef struct {
    const char *url; // Such as "https://gate.example:8640". It may end in a prefix for the routes.
    const char *key;
    const char *ca_file; // Trusted in place of the system's authorities.
    const char *address; // An IP address to connect to. TLS still checks the URL's host.
} ClientNode;

// All but `route` may be zero. Only `body` has to outlive client_start: it is read until the call ends.
typedef struct {
    const char *method;            // GET if NULL.
    const char *route;             // Such as "/v1/status".
    const char *name;              // If given, it is escaped and follows `route`, and then `suffix` does.
    const char *suffix;            // "/v1/sources/", a name, "/budget".
    const ProtobufCMessage *query; // Its numbers, flags and strings that are set.
    const char *json;              // A body that is copied, or else
    const void *body;              // one that is not.
    size_t body_bytes;
    const char *if_match; // An earlier reply's `etag`.
    const char *header;   // One more, as "Name: value".
    double timeout_ms;    // For the whole call, looking up and connecting included.
    // The timeout leaves out the time that the client itself is busy. libcurl reads the system's authorities
    // anew for each TLS connection, which for a hundred nodes takes seconds.
    bool is_patient;
    size_t max_reply_bytes;
} ClientRequest;

// It is valid only during the callback.
typedef struct {
    // OFFRAMP_OK for a 2xx. With no whole reply it is OFFRAMP_CANCELLED for a timeout, OFFRAMP_TOO_LARGE past
    // `max_reply_bytes` and otherwise OFFRAMP_SYSTEM, and the node may or may not have acted.
    OfframpStatus status;
    const char *error; // The cause, in the node's words if it gave any. Empty for a 2xx.
    int http_status;   // 0 if no whole reply came.
    const char *body;  // It ends in a NUL.
    size_t body_bytes;
    const char *etag; // Or NULL.
    double retry_after_ms;
    double ms; // From client_start.
} ClientReply;

// It may start and cancel other calls.
typedef void ClientCallback(void *context, const ClientReply *reply);

OfframpStatus client_create(Client **client);

// Calls in flight are cancelled.
void client_destroy(Client *client);

// Refuses a URL that is not plain http or https, a key that a header cannot hold, and a `ca_file` that
// cannot be read. The failure repeats neither URL nor key, since they may be secret.
OfframpStatus client_check_node(const ClientNode *node);

// After a success, `done` runs once, within client_step, unless the call is cancelled first. `started` may be
// NULL. It is valid until `done` begins.
OfframpStatus client_start(Client *client, const ClientNode *node, const ClientRequest *request,
                           ClientCallback *done, void *context, ClientCall **started);

// Closes the call's connection. Its callback does not run.
void client_cancel(ClientCall *call);

// Sleeps until there is something to do, client_wake is called or `wait_ms` is over. Then it moves the calls
// on, runs the callbacks of those that ended, and returns how many are in flight.
int client_step(Client *client, double wait_ms);

// Steps until no call is in flight.
void client_finish(Client *client);

// Ends the sleep of client_step, or of the next one.
void client_wake(Client *client);

// Makes a message of the body, in `region`, or fails as the reply did. It passes over fields that only a
// newer node knows.
OfframpStatus client_reply_read(const ClientReply *reply, const ProtobufCMessageDescriptor *type,
                                Region *region, void *message_pointer);

#endif
