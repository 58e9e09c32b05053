// One client's socket, and the nghttp2 session on it.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "server/grpc/state.h"

// HTTP/2's own 64 KiB would have an image wait for many round trips. nghttp2 opens a window again only
// when half is used, so the other half must hold a frame.
enum { STREAM_WINDOW = 4 << 20, CONNECTION_WINDOW = 16 << 20 };
enum { STREAMS_PER_CONNECTION = 256, MOST_STREAMS = 4096, WRITE_BYTES = 64 * 1024 };
// nghttp2 queues a reset for each stream that it refuses, however many a client opens without reading any.
enum { MOST_QUEUED_FRAMES = 8192 };

static Stream *stream_of(nghttp2_session *session, int32_t id) {
    return nghttp2_session_get_stream_user_data(session, id);
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *context) {
    Connection *connection = context;
    if (frame->hd.type != NGHTTP2_HEADERS || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    const int32_t id = frame->hd.stream_id;
    Stream *stream = connection->server->stream_count < MOST_STREAMS ? stream_open(connection, id) : NULL;
    // Nothing has run, so the client may try again.
    return stream ? nghttp2_session_set_stream_user_data(session, id, stream)
                  : nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, id, NGHTTP2_REFUSED_STREAM);
}

// nghttp2 ends both with a NUL, and lets neither hold one.
static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *context) {
    (void)name_size, (void)value_size, (void)flags, (void)context;
    Stream *stream = stream_of(session, frame->hd.stream_id);
    if (stream && frame->headers.cat == NGHTTP2_HCAT_REQUEST)
        metadata_add(&stream->metadata, (const char *)name, (const char *)value);
    return 0;
}

// Only a stream's own window holds it back, so that a busy stream cannot stall the others.
static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *bytes, size_t size,
                   void *context) {
    (void)flags, (void)context;
    Stream *stream = stream_of(session, id);
    if (stream)
        stream_take_bytes(stream, bytes, size);
    return nghttp2_session_consume_connection(session, size);
}

static bool ends_stream(const nghttp2_frame *frame) {
    return (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) &&
           frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
}

static int on_frame_received(nghttp2_session *session, const nghttp2_frame *frame, void *context) {
    (void)context;
    Stream *stream = stream_of(session, frame->hd.stream_id);
    if (stream && frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST)
        stream_take_headers(stream);
    if (stream && ends_stream(frame)) {
        stream->request_has_ended = true;
        stream_advance(stream);
    }
    return 0;
}

// A client that is still sending when the status goes out is told to stop.
static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *context) {
    (void)context;
    if (!ends_stream(frame) || nghttp2_session_get_stream_remote_close(session, frame->hd.stream_id) != 0)
        return 0;
    return nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, frame->hd.stream_id, NGHTTP2_NO_ERROR);
}

static int on_stream_closed(nghttp2_session *session, int32_t id, uint32_t error, void *context) {
    (void)error, (void)context;
    Stream *stream = stream_of(session, id);
    if (stream)
        stream_close(stream);
    return 0;
}

static bool open_session(Connection *connection) {
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, STREAMS_PER_CONNECTION},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, STREAM_WINDOW},
    };
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *options = NULL;
    if (nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0) {
        nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
        nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
        nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
        nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame_received);
        nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
        nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
        nghttp2_option_set_no_auto_window_update(options, 1);
        nghttp2_option_set_no_closed_streams(options, 1);
        if (nghttp2_session_server_new2(&connection->session, callbacks, connection, options) != 0)
            connection->session = NULL;
    }
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_session *session = connection->session;
    return session &&
           nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, settings, COUNT_OF(settings)) == 0 &&
           nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0, CONNECTION_WINDOW) == 0;
}

static bool watch(Connection *connection, int operation) {
    struct epoll_event event = {EPOLLIN | (connection->awaits_room ? EPOLLOUT : 0), {.ptr = connection}};
    return epoll_ctl(connection->server->poller, operation, connection->wire.socket, &event) == 0;
}

void connection_open(GrpcServer *server, int socket, const struct sockaddr_storage *peer) {
    Connection *connection = malloc(sizeof *connection);
    if (!connection) {
        close(socket);
        return;
    }
    *connection = (Connection){.server = server, .peer = *peer, .used_at = clock_ms()};
    LIST_INSERT_HEAD(&server->connections, connection, link);
    server->connection_count++;
    // Probes find the client of a quiet stream that has lost its power.
    const int on = 1, idle_seconds = (int)(IDLE_MS / 1000);
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &idle_seconds, sizeof idle_seconds);
    if (!wire_open(&connection->wire, socket, server->tls) || !open_session(connection) ||
        !watch(connection, EPOLL_CTL_ADD))
        connection_close(connection);
}

void connection_close(Connection *connection) {
    nghttp2_session_del(connection->session);
    for (Stream *stream = LIST_FIRST(&connection->streams), *next; stream; stream = next) {
        next = LIST_NEXT(stream, link);
        stream_close(stream);
    }
    fifo_drop(&connection->unsent, connection->unsent.size);
    wire_close(&connection->wire);
    LIST_REMOVE(connection, link);
    connection->server->connection_count--;
    free(connection);
}

void connection_read(Connection *connection) {
    static const char wrong_port[] = "HTTP/1.1 400 Bad Request\r\nConnection: close\r\n\r\n"
                                     "This is the node's gRPC port. HTTP has a port of its own.\n";
    uint8_t *buffer = connection->server->read_buffer;
    const ssize_t size = wire_read(&connection->wire, buffer, READ_BYTES);
    const ssize_t taken =
        size > 0 ? nghttp2_session_mem_recv(connection->session, buffer, (size_t)size) : size;
    if (taken == NGHTTP2_ERR_BAD_CLIENT_MAGIC)
        wire_write(&connection->wire, wrong_port, sizeof wrong_port - 1);
    connection->is_broken |=
        taken < 0 || nghttp2_session_get_outbound_queue_size(connection->session) > MOST_QUEUED_FRAMES;
}

// Headers, a reply and its trailers then go in one packet.
static bool gather_frames(Connection *connection) {
    while (connection->unsent.size < WRITE_BYTES) {
        const uint8_t *bytes;
        const ssize_t size = nghttp2_session_mem_send(connection->session, &bytes);
        if (size <= 0)
            return size == 0;
        uint8_t *room = fifo_extend(&connection->unsent, (size_t)size);
        if (!room)
            return false;
        memcpy(room, bytes, (size_t)size);
    }
    return true;
}

bool connection_flush(Connection *connection) {
    Fifo *unsent = &connection->unsent;
    for (ssize_t sent = 1; sent > 0;) {
        if (connection->is_broken || !gather_frames(connection))
            return false;
        sent = unsent->size > 0 ? wire_write(&connection->wire, unsent->bytes, unsent->size) : 0;
        if (sent < 0)
            return false;
        fifo_drop(unsent, (size_t)sent);
    }
    if (connection->awaits_room != wire_awaits_room(&connection->wire, unsent->size > 0)) {
        connection->awaits_room = !connection->awaits_room;
        connection->is_broken = !watch(connection, EPOLL_CTL_MOD);
    }
    return !connection->is_broken && (unsent->size > 0 || nghttp2_session_want_read(connection->session) ||
                                      nghttp2_session_want_write(connection->session));
}

void connection_go_away(Connection *connection) {
    if (connection->has_said_goaway)
        return;
    connection->has_said_goaway = true;
    nghttp2_submit_goaway(connection->session, NGHTTP2_FLAG_NONE,
                          nghttp2_session_get_last_proc_stream_id(connection->session), NGHTTP2_NO_ERROR,
                          NULL, 0);
}
