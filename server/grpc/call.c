// One request message, from the stream to the node and back.
#include <math.h>
#include <stdlib.h>

#include "base/fail.h"
#include "server/grpc/state.h"
#include "server/grpc/unpack.h"

static void on_done(DetectCall *frame) {
    Call *call = (Call *)frame;
    mailbox_post(&call->server->mailbox, &call->letter, true);
}

static void on_wake(ApiCall *api) {
    Call *call = (Call *)api;
    mailbox_post(&call->server->mailbox, &call->letter, false);
}

static bool is_abandoned(DetectCall *frame) {
    return atomic_load(&((Call *)frame)->is_abandoned);
}

static Call *call_new(Stream *stream) {
    Region region = {0};
    Call *call = REGION_NEW(&region, Call, 1);
    if (!call)
        return NULL;
    call->region = region;
    call->server = stream->connection->server;
    call->stream = stream;
    call->letter.about = call;
    const double arrived_at = stream->incoming.began_at;
    // The deadline of a stream of frames says nothing of how soon each is wanted.
    const bool has_deadline = stream->metadata.timeout_ms > 0 && !stream->method->is_two_way;
    call->api = (ApiCall){.frame = {.arrived_at = arrived_at,
                                    .region = &call->region,
                                    .done = on_done,
                                    .is_abandoned = is_abandoned},
                          .node = call->server->node,
                          .method = stream->method,
                          .grant = stream->grant,
                          .timeout_ms = has_deadline ? fmax(stream->deadline_at - arrived_at, 1e-3) : 0,
                          .wake = on_wake};
    STAILQ_INSERT_TAIL(&stream->calls, call, link);
    stream->call_count++;
    stream->has_had_call = true;
    return call;
}

// A call may outlive its stream.
static OfframpStatus keep_condition(Call *call, const char *sent, const char **kept) {
    return !*sent || (*kept = region_string(&call->region, sent)) ? OFFRAMP_OK : FAIL_NO_MEMORY();
}

static OfframpStatus read_request(Call *call, Stream *stream) {
    const Incoming message = stream->incoming;
    stream->incoming = (Incoming){0};
    call->bytes = message.bytes;
    call->api.reserved_bytes = message.reserved;
    TRY(keep_condition(call, stream->metadata.if_match, &call->api.conditions.if_match));
    TRY(keep_condition(call, stream->metadata.if_none_match, &call->api.conditions.if_none_match));
    TRY(api_call_check_grant(&call->api));
    if (message.is_dropped)
        return FAIL(OFFRAMP_BUSY, "the node's --frame-memory has no room for this message");
    call->api.room = (ProtobufCBinaryData){incoming_size(&message) + SPARE_BYTES, message.bytes};
    return unpack_request(&call->api, stream->request_type, message.bytes, incoming_size(&message));
}

static void finish(Call *call) {
    api_call_finish(&call->api);
    call->is_feeding = call->api.method->next && call->api.frame.status == OFFRAMP_OK;
}

void call_begin(Stream *stream) {
    Call *call = call_new(stream);
    if (!call) {
        stream_end(stream, GRPC_INTERNAL, "out of memory");
        return;
    }
    const OfframpStatus status = read_request(call, stream);
    if (status == OFFRAMP_UNAUTHENTICATED || (status == OFFRAMP_INVALID && !call->api.request)) {
        stream_end(stream, status == OFFRAMP_INVALID ? GRPC_INTERNAL : GRPC_UNAUTHENTICATED, offramp_error());
        return;
    }
    if (status == OFFRAMP_OK)
        call->is_running = api_call_start(&call->api);
    else
        api_call_fail(&call->api, status);
    if (call->is_running)
        call->server->running_calls++;
    else
        finish(call);
}

static void call_free(Call *call) {
    if (call->is_feeding && call->api.method->end)
        call->api.method->end(&call->api);
    mailbox_withdraw(&call->server->mailbox, &call->letter);
    free(call->bytes);
    node_release_bytes(call->api.node, call->api.reserved_bytes);
    Region region = call->region;
    region_free(&region);
}

Stream *call_take_news(Call *call, bool is_done) {
    Stream *stream = call->stream;
    if (!is_done)
        return stream;
    call->is_running = false;
    call->server->running_calls--;
    finish(call);
    if (!stream)
        call_free(call);
    return stream;
}

void call_drop_first(Stream *stream) {
    Call *call = STAILQ_FIRST(&stream->calls);
    STAILQ_REMOVE_HEAD(&stream->calls, link);
    stream->call_count--;
    call->stream = NULL;
    atomic_store(&call->is_abandoned, true);
    if (!call->is_running)
        call_free(call);
}
