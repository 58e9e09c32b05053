// One RPC: an HTTP/2 stream with request messages one way, and replies and a status the other.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/fail.h"
#include "base/numbers.h"
#include "server/grpc/services.h"
#include "server/grpc/state.h"

// Past either of these a stream reads no more, so the client's window closes and it has to wait.
enum { MOST_CALLS = 32, MOST_REPLY_BYTES = 64 * 1024 };

static Node *node_of(const Stream *stream) {
    return stream->connection->server->node;
}

Stream *stream_open(Connection *connection, int32_t id) {
    Stream *stream = calloc(1, sizeof *stream);
    if (!stream)
        return NULL;
    stream->connection = connection;
    stream->id = id;
    stream->deadline_at = INFINITY;
    stream->heard_at = clock_ms();
    STAILQ_INIT(&stream->calls);
    LIST_INSERT_HEAD(&connection->streams, stream, link);
    connection->server->stream_count++;
    return stream;
}

static void drop_backlog(Stream *stream, size_t size) {
    node_release_bytes(node_of(stream), size);
    fifo_drop(&stream->backlog, size);
}

static void drop_requests(Stream *stream) {
    while (stream->call_count > 0)
        call_drop_first(stream);
    incoming_clear(&stream->incoming, node_of(stream));
    drop_backlog(stream, stream->backlog.size);
}

void stream_close(Stream *stream) {
    drop_requests(stream);
    fifo_drop(&stream->replies, stream->replies.size);
    LIST_REMOVE(stream, link);
    stream->connection->server->stream_count--;
    stream->connection->used_at = clock_ms();
    free(stream);
}

// ---- Replying

static ssize_t provide_replies(nghttp2_session *session, int32_t id, uint8_t *to, size_t room,
                               uint32_t *flags, nghttp2_data_source *source, void *context) {
    (void)context;
    Stream *stream = source->ptr;
    const size_t size = MIN(room, stream->replies.size);
    if (size > 0) {
        memcpy(to, stream->replies.bytes, size);
        fifo_drop(&stream->replies, size);
        stream_advance(stream);
    }
    if (stream->replies.size > 0 || !stream->is_ending)
        return size > 0 ? (ssize_t)size : NGHTTP2_ERR_DEFERRED;
    nghttp2_nv trailers[MOST_HEADERS];
    *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
    if (nghttp2_submit_trailer(session, id, trailers, metadata_trailers(&stream->status, trailers)) != 0)
        return NGHTTP2_ERR_CALLBACK_FAILURE;
    return (ssize_t)size;
}

// Lets nghttp2 know that there is more to send.
static void respond(Stream *stream, const char *http_status) {
    nghttp2_session *session = stream->connection->session;
    if (stream->has_responded) {
        nghttp2_session_resume_data(session, stream->id);
        return;
    }
    stream->has_responded = true;
    nghttp2_nv headers[MOST_HEADERS];
    size_t count = metadata_headers(http_status, headers);
    if (stream->is_ending)
        count += metadata_trailers(&stream->status, headers + count);
    const nghttp2_data_provider provider = {{.ptr = stream}, provide_replies};
    if (nghttp2_submit_response(session, stream->id, headers, count, stream->is_ending ? NULL : &provider) !=
        0)
        stream->connection->is_broken = true;
}

static void end_with(Stream *stream, const char *http_status, GrpcCode code, const char *message) {
    if (stream->is_ending)
        return;
    stream->is_ending = true;
    stream->heard_at = clock_ms();
    call_status_set(&stream->status, code, message); // First, because the message may live in a call.
    drop_requests(stream);
    respond(stream, http_status);
}

void stream_end(Stream *stream, GrpcCode code, const char *message) {
    end_with(stream, "200", code, message);
}

static void fail(Stream *stream, OfframpStatus status, const char *message) {
    stream_end(stream, api_report_error(node_of(stream), status, message)->grpc, message);
}

static void reply(Stream *stream, const ProtobufCMessage *message) {
    if (framing_write(&stream->replies, message))
        respond(stream, "200");
    else
        fail(stream, OFFRAMP_NO_MEMORY, "out of memory");
}

static void reply_from_feed(Stream *stream, ApiCall *call) {
    // The headers tell the client that it will miss nothing from now on.
    respond(stream, "200");
    for (bool has_more = true; has_more && !stream->is_ending && stream->replies.size < MOST_REPLY_BYTES;) {
        Region region = {0};
        ProtobufCMessage *message = NULL;
        OfframpStatus status = api_call_check_grant(call);
        if (status == OFFRAMP_OK)
            status = call->method->next(call, &region, &message);
        has_more = message != NULL;
        if (status != OFFRAMP_OK)
            fail(stream, status, offramp_error());
        else if (message)
            reply(stream, message);
        region_free(&region);
    }
}

static void reply_to_calls(Stream *stream) {
    for (Call *call; (call = STAILQ_FIRST(&stream->calls)) && !call->is_running;) {
        if (call->is_feeding) {
            reply_from_feed(stream, &call->api);
            return;
        }
        if (call->api.etag)
            snprintf(stream->status.etag, sizeof stream->status.etag, "%s", call->api.etag);
        if (call->api.frame.status == OFFRAMP_OK)
            reply(stream, call->api.reply);
        else
            fail(stream, call->api.frame.status, call->api.frame.message);
        if (!stream->is_ending)
            call_drop_first(stream);
    }
}

// ---- Reading

// Only a caller with a key is told which methods there are not.
static OfframpStatus authorize(Stream *stream) {
    const Caller caller = {.key = bearer_key(stream->metadata.authorization),
                           .peer = (const struct sockaddr *)&stream->connection->peer,
                           .is_forwarded = stream->metadata.is_forwarded};
    return access_check(node_access(node_of(stream)), stream->method ? stream->method->role : ROLE_ANY_KEY,
                        &caller, &stream->grant);
}

void stream_take_headers(Stream *stream) {
    const Metadata *metadata = &stream->metadata;
    GrpcServer *server = stream->connection->server;
    stream->method = services_find(metadata->path, &stream->request_type);
    const OfframpStatus access = authorize(stream);
    if (!metadata->is_post) {
        end_with(stream, "405", GRPC_INTERNAL, "this port takes gRPC, whose requests are POSTs");
    } else if (!metadata->is_grpc) {
        end_with(stream, "415", GRPC_INTERNAL,
                 "this port takes gRPC, whose content-type is application/grpc");
    } else if (metadata->has_origin) {
        stream_end(stream, GRPC_PERMISSION_DENIED, "a web page may not use this port");
    } else if (access != OFFRAMP_OK) {
        fail(stream, access, offramp_error());
    } else if (!stream->method) {
        fail_set_message("there is no method %s", metadata->path);
        stream_end(stream, GRPC_UNIMPLEMENTED, offramp_error());
    } else if (metadata->timeout_ms < 0) {
        stream_end(stream, GRPC_INTERNAL,
                   "grpc-timeout must be up to 8 digits and one of H, M, S, m, u and n");
    } else if (metadata->timeout_ms > 0) {
        stream->deadline_at = stream->heard_at + metadata->timeout_ms;
        server->sweep_at = fmin(server->sweep_at, stream->deadline_at);
    }
}

static bool wants_bytes(const Stream *stream) {
    return !stream->is_ending && stream->call_count < MOST_CALLS && stream->replies.size < MOST_REPLY_BYTES;
}

static void add_bytes(Stream *stream, const uint8_t *bytes, size_t size, size_t *taken) {
    if (incoming_is_whole(&stream->incoming)) {
        stream_end(stream, GRPC_INTERNAL, "this method takes one request, and a second came");
        return;
    }
    const OfframpStatus status =
        incoming_add(&stream->incoming, node_of(stream), api_most_bytes(stream->method), bytes, size, taken);
    if (status == OFFRAMP_UNSUPPORTED)
        stream_end(stream, GRPC_UNIMPLEMENTED, offramp_error());
    else if (status != OFFRAMP_OK)
        fail(stream, status, offramp_error());
    else if (stream->method->is_two_way && incoming_is_whole(&stream->incoming))
        call_begin(stream);
}

// Gives how many bytes it took, and opens the client's window by as much.
static size_t read_messages(Stream *stream, const uint8_t *bytes, size_t size) {
    size_t done = 0;
    while (done < size && wants_bytes(stream)) {
        size_t taken = 0;
        add_bytes(stream, bytes + done, size - done, &taken);
        done += taken;
        reply_to_calls(stream);
    }
    if (done > 0 && !stream->is_ending) {
        stream->heard_at = clock_ms();
        nghttp2_session_consume_stream(stream->connection->session, stream->id, done);
    }
    return done;
}

static OfframpStatus add_to_backlog(Stream *stream, const uint8_t *bytes, size_t size) {
    TRY(node_reserve_bytes(node_of(stream), size));
    uint8_t *room = fifo_extend(&stream->backlog, size);
    if (!room) {
        node_release_bytes(node_of(stream), size);
        return FAIL_NO_MEMORY();
    }
    memcpy(room, bytes, size);
    return OFFRAMP_OK;
}

void stream_take_bytes(Stream *stream, const uint8_t *bytes, size_t size) {
    const size_t done = stream->backlog.size > 0 ? 0 : read_messages(stream, bytes, size);
    if (done == size || stream->is_ending)
        return;
    const OfframpStatus status = add_to_backlog(stream, bytes + done, size - done);
    if (status != OFFRAMP_OK)
        fail(stream, status, offramp_error());
}

// A method with one request runs only when it is known that no second will come.
static void take_end_of_requests(Stream *stream) {
    if (incoming_is_whole(&stream->incoming)) {
        call_begin(stream);
        reply_to_calls(stream);
    }
    if (stream->incoming.received > 0)
        stream_end(stream, GRPC_INTERNAL, "the request ends in the middle of a message");
    else if (!stream->has_had_call && !stream->method->is_two_way)
        stream_end(stream, GRPC_INTERNAL, "this method takes one request, and none came");
    else if (stream->call_count == 0)
        stream_end(stream, GRPC_OK, "");
}

void stream_advance(Stream *stream) {
    reply_to_calls(stream);
    const size_t done = read_messages(stream, stream->backlog.bytes, stream->backlog.size);
    if (stream->is_ending)
        return;
    drop_backlog(stream, done);
    if (stream->request_has_ended && stream->backlog.size == 0)
        take_end_of_requests(stream);
}

double stream_check_time(Stream *stream, double now) {
    const bool is_silent = now - stream->heard_at > IDLE_MS;
    if (stream->is_ending || !stream->method) {
        if (is_silent)
            nghttp2_submit_rst_stream(stream->connection->session, NGHTTP2_FLAG_NONE, stream->id,
                                      NGHTTP2_CANCEL);
        return INFINITY;
    }
    // A stream that is held back for its unread replies may well have sent all of its message.
    const bool owes_bytes =
        stream->backlog.size == 0 &&
        (stream->method->is_two_way ? stream->incoming.received > 0 : !stream->has_had_call);
    if (now >= stream->deadline_at)
        stream_end(stream, GRPC_DEADLINE_EXCEEDED, "the deadline passed");
    else if (is_silent && owes_bytes)
        stream_end(stream, GRPC_DEADLINE_EXCEEDED, "the rest of the request did not come");
    else if (stream->incoming.reserved &&
             node_check_slow_body(node_of(stream), stream->incoming.began_at) != OFFRAMP_OK)
        fail(stream, OFFRAMP_BUSY, offramp_error());
    return stream->is_ending ? INFINITY : stream->deadline_at;
}
