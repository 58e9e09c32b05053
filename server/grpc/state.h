// What the gRPC server's files share. All of it belongs to the server's one thread, except the mailbox.
#ifndef OFFRAMP_SERVER_GRPC_STATE_H
#define OFFRAMP_SERVER_GRPC_STATE_H

#include <stdatomic.h>

#include "server/api/call.h"
#include "server/api/mailbox.h"
#include "server/grpc/framing.h"
#include "server/grpc/metadata.h"
#include "server/grpc/server.h"
#include "server/grpc/wire.h"

// A connection with no calls is closed after this long, and so is a call whose request has stalled.
#define IDLE_MS 60000.0

enum { READ_BYTES = 256 * 1024 };

typedef struct Connection Connection;
typedef struct Stream Stream;

// One request message and its outcome. While the node has it, it outlives a stream that is closed.
typedef struct Call {
    ApiCall api; // First, so that the node's callbacks can find the call.
    GrpcServer *server;
    Stream *stream; // NULL once nobody waits for it.
    atomic_bool is_abandoned;
    Region region;
    uint8_t *bytes; // Of the request.
    bool is_running, is_feeding;
    Letter letter;
    STAILQ_ENTRY(Call) link;
} Call;

struct Stream {
    Connection *connection;
    int32_t id;
    Metadata metadata;
    const ApiMethod *method;
    const ProtobufCMessageDescriptor *request_type;
    Grant grant;
    double deadline_at, heard_at;

    Fifo backlog; // What came while the stream had enough to do. The client's window bounds it.
    Incoming incoming;
    bool request_has_ended, has_had_call;
    STAILQ_HEAD(, Call) calls; // In the order of their requests, which is that of their replies.
    int call_count;

    Fifo replies;
    bool has_responded, is_ending;
    CallStatus status;
    LIST_ENTRY(Stream) link;
};

struct Connection {
    GrpcServer *server;
    Wire wire;
    struct sockaddr_storage peer;
    nghttp2_session *session;
    Fifo unsent;
    bool awaits_room; // In the socket.
    bool is_broken, has_said_goaway;
    double used_at;
    LIST_HEAD(, Stream) streams;
    LIST_ENTRY(Connection) link;
};

struct GrpcServer {
    Node *node;
    const Tls *tls;
    int listener, poller;
    bool is_accepting;
    pthread_t thread;
    Mailbox mailbox;
    Letter stop_letter;
    LIST_HEAD(, Connection) connections;
    int most_connections, connection_count, stream_count, running_calls;
    double sweep_at; // No later than any stream's deadline.
    double close_at; // INFINITY until it is stopping.
    uint8_t read_buffer[READ_BYTES];
};

// ---- call.c

// Starts a call with the stream's whole message, or ends the stream.
void call_begin(Stream *stream);

// For a letter. Gives the call's stream, which may now have more to do, or NULL if it has none.
Stream *call_take_news(Call *call, bool is_done);

// Frees a stream's first call, or leaves it to call_take_news if it is still running.
void call_drop_first(Stream *stream);

// ---- stream.c

Stream *stream_open(Connection *connection, int32_t id);
void stream_close(Stream *stream);

void stream_take_headers(Stream *stream);
void stream_take_bytes(Stream *stream, const uint8_t *bytes, size_t size);

// Does whatever has become possible: sends replies that are due, reads on, and ends the stream if it is over.
void stream_advance(Stream *stream);

// Drops the calls, and sends the status after any replies that are already waiting.
void stream_end(Stream *stream, GrpcCode code, const char *message);

// Ends it if it is past its deadline or has stalled. Gives when to look again.
double stream_check_time(Stream *stream, double now);

// ---- connection.c

// It takes the socket, and closes it on failure.
void connection_open(GrpcServer *server, int socket, const struct sockaddr_storage *peer);
void connection_close(Connection *connection);

void connection_read(Connection *connection);

// Sends all that it can. False if the connection is over, and should be closed.
bool connection_flush(Connection *connection);

// Tells the client that calls which it has not begun will not be served here.
void connection_go_away(Connection *connection);

#endif
