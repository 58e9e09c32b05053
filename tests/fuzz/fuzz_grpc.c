// One gRPC call, through the server's own connection code on a socket pair: metadata, framing, unpacking and
// KServe's tensors. An input is a byte that sets the size of DATA frames, lines of "name value", an empty
// line, and the body.
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "server/grpc/state.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/node.h"

enum { MOST_SENT_HEADERS = 16, MOST_RESERVED_BYTES = 3000 };

// The node's memory is counted here, apart from what its own threads take, and is small enough to run out.
static _Thread_local size_t reserved_bytes, most_reserved_bytes = SIZE_MAX;

OfframpStatus __wrap_node_reserve_bytes(Node *node, size_t bytes);
void __wrap_node_release_bytes(Node *node, size_t bytes);

OfframpStatus __wrap_node_reserve_bytes(Node *node, size_t bytes) {
    (void)node;
    if (reserved_bytes + bytes > most_reserved_bytes)
        return FAIL(OFFRAMP_BUSY, "there is no room");
    reserved_bytes += bytes;
    return OFFRAMP_OK;
}

void __wrap_node_release_bytes(Node *node, size_t bytes) {
    (void)node;
    reserved_bytes -= bytes;
}

typedef struct {
    const uint8_t *body;
    size_t left, piece;
    uint8_t prefix[PREFIX_BYTES];
    size_t prefix_size, awaited; // Of the reply that is coming.
    int status;                  // -1 until it has come.
    bool has_message;
} Client;

static ssize_t give_body(nghttp2_session *session, int32_t id, uint8_t *to, size_t room, uint32_t *flags,
                         nghttp2_data_source *source, void *context) {
    (void)session, (void)id, (void)source;
    Client *client = context;
    const size_t size = MIN(MIN(room, client->piece), client->left);
    memcpy(to, client->body, size);
    client->body += size;
    client->left -= size;
    *flags |= client->left ? 0 : NGHTTP2_DATA_FLAG_EOF;
    return (ssize_t)size;
}

static int take_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                       size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                       void *context) {
    (void)session, (void)frame, (void)name_size, (void)flags;
    Client *client = context;
    if (strcmp((const char *)name, "grpc-status") == 0)
        client->status = (int)strtol((const char *)value, NULL, 10);
    client->has_message |= strcmp((const char *)name, "grpc-message") == 0 && value_size > 0;
    return 0;
}

static int refuse_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                         size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                         void *context) {
    (void)session, (void)frame, (void)name, (void)name_size, (void)value, (void)value_size, (void)flags,
        (void)context;
    report_broken(__FILE__, __LINE__, "HTTP/2 allows each header of the reply");
}

static int take_replies(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *bytes,
                        size_t size, void *context) {
    (void)session, (void)flags, (void)id;
    Client *client = context;
    for (size_t i = 0; i < size; i++) {
        if (client->prefix_size == PREFIX_BYTES) {
            client->awaited--;
        } else if (client->prefix_size++ == 0) {
            REQUIRE(bytes[i] == 0);
        } else {
            client->awaited = client->awaited << 8 | bytes[i];
        }
        if (client->prefix_size == PREFIX_BYTES && client->awaited == 0)
            client->prefix_size = 0;
    }
    return 0;
}

static nghttp2_session *open_client(Client *client) {
    nghttp2_session_callbacks *callbacks;
    nghttp2_session *session;
    REQUIRE(nghttp2_session_callbacks_new(&callbacks) == 0);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, take_header);
    nghttp2_session_callbacks_set_on_invalid_header_callback(callbacks, refuse_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, take_replies);
    REQUIRE(nghttp2_session_client_new(&session, callbacks, client) == 0);
    nghttp2_session_callbacks_del(callbacks);
    REQUIRE(nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, NULL, 0) == 0);
    return session;
}

// Leaves the body.
static size_t read_headers(Client *client, nghttp2_nv *headers) {
    for (size_t count = 0;; count++) {
        uint8_t *name = (uint8_t *)client->body, *end = memchr(name, '\n', client->left);
        uint8_t *space = end ? memchr(name, ' ', (size_t)(end - name)) : NULL;
        if (end) {
            client->left -= (size_t)(end + 1 - name);
            client->body = end + 1;
        }
        if (!space || count == MOST_SENT_HEADERS)
            return count;
        headers[count] = (nghttp2_nv){name, space + 1, (size_t)(space - name), (size_t)(end - space - 1), 0};
    }
}

// Until neither side has more to say.
static void converse(nghttp2_session *session, int socket, Connection *connection) {
    static uint8_t buffer[1 << 16];
    for (bool is_open = true, has_heard = true; is_open && has_heard;) {
        size_t filled = 0;
        const uint8_t *bytes;
        for (ssize_t size;
             filled < sizeof buffer / 2 && (size = nghttp2_session_mem_send(session, &bytes)) > 0;
             filled += (size_t)size)
            memcpy(buffer + filled, bytes, (size_t)size);
        REQUIRE(write(socket, buffer, filled) == (ssize_t)filled);
        connection_read(connection);
        is_open = connection_flush(connection);
        const ssize_t size = read(socket, buffer, sizeof buffer);
        REQUIRE(size <= 0 || nghttp2_session_mem_recv(session, buffer, (size_t)size) == size);
        has_heard = size > 0 || filled > 0;
    }
}

static GrpcServer *grpc_server(void) {
    static GrpcServer server;
    if (!server.node) {
        server.node = fuzz_node();
        server.poller = epoll_create1(EPOLL_CLOEXEC);
        most_reserved_bytes = MOST_RESERVED_BYTES;
        mailbox_open(&server.mailbox);
    }
    return &server;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0)
        return 0;
    GrpcServer *server = grpc_server();
    Client client = {data + 1, size - 1, *data ? *data + size / 256 : SIZE_MAX, .status = -1};
    nghttp2_session *session = open_client(&client);
    nghttp2_nv headers[MOST_SENT_HEADERS];
    const size_t count = read_headers(&client, headers);
    nghttp2_submit_request(session, NULL, headers, count, &(nghttp2_data_provider){{0}, give_body}, NULL);

    int sockets[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, sockets) == 0);
    struct sockaddr_storage peer;
    memcpy(&peer, &(struct sockaddr_in){AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)},
           sizeof(struct sockaddr_in));
    connection_open(server, sockets[0], &peer);
    Connection *connection = LIST_FIRST(&server->connections);
    converse(session, sockets[1], connection);

    // Only a feed may be left unanswered.
    const Stream *left = LIST_FIRST(&connection->streams);
    REQUIRE(!left || !left->method || left->method->next || connection->is_broken ||
            !nghttp2_session_want_read(connection->session));
    REQUIRE(client.status < 0 || client.prefix_size == 0);
    REQUIRE(client.status <= 0 || client.has_message);
    connection_close(connection);
    close(sockets[1]);
    nghttp2_session_del(session);
    REQUIRE(server->stream_count == 0 && server->running_calls == 0);
    REQUIRE(reserved_bytes == 0);
    return 0;
}

// Changed bytes would mostly break the message's length, so it is put right after half of the changes.
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    uint8_t *gap = memmem(data, size, "\n\n", 2);
    const size_t head = gap ? (size_t)(gap - data) + 2 + PREFIX_BYTES : size;
    if (head >= size || pick(&seed, 2))
        return LLVMFuzzerMutate(data, size, room);
    const size_t length = LLVMFuzzerMutate(data + head, size - head, room - head);
    memcpy(data + head - sizeof(uint32_t), &(uint32_t){htonl((uint32_t)length)}, sizeof(uint32_t));
    return head + length;
}
