// A method of the API, and one call of it, as every transport sees them.
#ifndef OFFRAMP_SERVER_API_CALL_H
#define OFFRAMP_SERVER_API_CALL_H

#include "engine/vision/decode.h"
#include "server/api/conditions.h"
#include "server/node/node.h"

// A frame's request may wrap the largest image in as much as a plain request has.
enum { API_PLAIN_BYTES = 64 * 1024, API_FRAME_BYTES = IMAGE_MAX_BYTES + API_PLAIN_BYTES };

typedef struct ApiCall ApiCall;

typedef struct {
    // An rpc of the service, which gives the types of request and reply. Later rows with the same name are
    // more URLs for it.
    const char *name;
    Role role;
    // It sets the call's reply, or hands the node a frame with api_call_frame.
    OfframpStatus (*run)(ApiCall *call);
    // If set, it makes the reply from the outcome of a frame, which may be a failure.
    OfframpStatus (*finish)(ApiCall *call);
    size_t most_bytes;         // Of a request. 0 means API_PLAIN_BYTES.
    size_t most_spooled_bytes; // If set, HTTP takes a body of up to this size, on disk and not in memory.
    bool has_etag;             // Its reply has one, and as a change it takes conditions.
    bool is_slow;              // It waits for a disk or works for long, so it gets a thread of its own.

    // Over HTTP, {field} in the path, the query and the body each set fields of the request.
    const char *verb, *path; // NULL if only gRPC has it.
    const char *body;        // The field that the body is, "*" for the whole request, or NULL.
    bool refuses_query;

    bool is_two_way; // Any number of requests, each with one reply.
    // Set for a feed: one request and any number of replies. After `run`, and whenever the feed calls `wake`,
    // `next` is asked until it gives NULL. It is not asked while the client is behind with its reading.
    OfframpStatus (*next)(ApiCall *call, Region *region, ProtobufCMessage **reply);
    void (*end)(ApiCall *call); // If set, it follows a `run` that succeeded. No `wake` may come after it.
} ApiMethod;

typedef struct {
    const ProtobufCServiceDescriptor *type;
    const ApiMethod *methods;
    int count;
} ApiService;

struct ApiCall {
    // The transport sets `arrived_at`, `region`, `done` and `is_abandoned`. The outcome of any call, frame or
    // not, is in `status`, `message` and `retry_after_ms`.
    DetectCall frame;
    Node *node;
    const ApiMethod *method;
    void *request, *reply;
    Grant grant;
    Conditions conditions; // The transport sets them, and sends `etag` with the reply if there is one.
    const char *etag;
    double timeout_ms;           // The transport's own deadline, or 0.
    void (*wake)(ApiCall *call); // For a feed to call, on any thread.
    void *feed;                  // A feed's own state.
    size_t reserved_bytes;       // Of the node's memory. The transport releases them with the region.
    // The memory that the request came in, if the transport offers it. Only the request's file lies in it
    // still, so a method may write that file there in another form.
    ProtobufCBinaryData room;
    bool is_pending;
};

// The first row with that name, or NULL.
const ApiMethod *api_find_method(const ApiService *service, const char *name);
const ProtobufCMethodDescriptor *api_method_types(const ApiService *service, const ApiMethod *method);

static inline size_t api_most_bytes(const ApiMethod *method) {
    return method->most_bytes ? method->most_bytes : API_PLAIN_BYTES;
}

// A transport calls this once it has a call's headers. A stream's calls all get the same grant.
OfframpStatus api_call_authorize(ApiCall *call, Role role, const Caller *caller);

// Fails once the caller's key has been revoked. Ask before each of a feed's replies.
OfframpStatus api_call_check_grant(const ApiCall *call);

// Returns whether the call is pending. If it is, `done` is called once, on any thread and perhaps already.
// Either way, the transport then calls api_call_finish on its own thread and sends the outcome.
bool api_call_start(ApiCall *call);
void api_call_finish(ApiCall *call);

// Makes a failure, with this thread's message, the call's outcome.
void api_call_fail(ApiCall *call, OfframpStatus status);

// These two are for a method's `run`.
OfframpStatus api_call_reserve(ApiCall *call, size_t bytes);
OfframpStatus api_call_frame(ApiCall *call, ApiDetectRequest *request, OfframpTask task);

// Returns when no slow call is running. The node must have been drained, so that none can start.
void api_wait_for_slow_calls(void);

#endif
