#include "server/http/server.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fail.h"
#include "server/http/body.h"
#include "server/http/connections.h"
#include "server/http/guard.h"
#include "server/http/linger.h"
#include "server/http/routes.h"

// Half of a connection's memory is its read buffer.
enum { CONNECTION_BYTES = 64 * 1024, IDLE_SECONDS = 60, LAST_REPLIES_MS = 1000 };
// A body that has stopped coming holds memory, so it is given less time than an idle connection.
enum { STALLED_BODY_SECONDS = 15 };

struct HttpServer {
    Node *node;
    Connections connections;
    atomic_int unanswered; // Requests that have arrived whole.
    int loop_count;
    Loop *loops[];
};

static void wake_exchange(DetectCall *call) {
    sleeper_wake(&((Exchange *)call)->sleeper);
}

// libmicrohttpd does not watch a suspended connection.
static bool has_hung_up(DetectCall *call) {
    struct pollfd peer = {((Exchange *)call)->socket, POLLRDHUP, 0};
    return poll(&peer, 1, 0) == 1;
}

static void set_timeout(struct MHD_Connection *connection, unsigned seconds) {
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, seconds);
}

static enum MHD_Result send_response(Exchange *exchange) {
    // A client that is slow to read must not hold its frame's memory.
    body_free(exchange);
    // A client of a balancer that passes on whole connections then moves to another node.
    if (exchange->response && node_is_leaving(exchange->node))
        MHD_add_response_header(exchange->response, MHD_HTTP_HEADER_CONNECTION, "close");
    return exchange->response ? MHD_queue_response(exchange->connection, exchange->code, exchange->response)
                              : MHD_NO;
}

// Only a caller with a key is told which paths there are.
static void admit(Exchange *exchange, const char *method, const char *path) {
    exchange->route.role = ROLE_ANY_KEY;
    route_find(exchange, method, path);
    OfframpStatus status = exchange_guard(exchange);
    if (status == OFFRAMP_OK && !exchange->code)
        status = body_check_headers(exchange);
    if (status == OFFRAMP_OK)
        return;
    if (exchange->response)
        MHD_destroy_response(exchange->response);
    respond_with_failure(exchange, status, offramp_error());
}

static enum MHD_Result begin(HttpServer *server, struct MHD_Connection *connection, const char *path,
                             const char *method, void **state) {
    Region region = {0};
    Exchange *exchange = *state = REGION_NEW(&region, Exchange, 1);
    if (!exchange)
        return MHD_NO;
    exchange->region = region;
    exchange->node = server->node;
    exchange->connection = connection;
    exchange->sleeper = sleeper_of(connection);
    exchange->socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    exchange->dialect = dialect_of(path);
    exchange->is_head = strcmp(method, MHD_HTTP_METHOD_HEAD) == 0;
    exchange->call.node = server->node;
    exchange->call.frame = (DetectCall){.arrived_at = clock_ms(),
                                        .region = &exchange->region,
                                        .done = wake_exchange,
                                        .is_abandoned = has_hung_up};
    admit(exchange, method, path);
    exchange->refused_early = exchange->code != 0;
    return exchange->refused_early ? send_response(exchange) : MHD_YES;
}

static enum MHD_Result handle(HttpServer *server, Exchange *exchange) {
    exchange->is_handled = true;
    atomic_fetch_add(&server->unanswered, 1);
    set_timeout(exchange->connection, IDLE_SECONDS);
    body_finish(exchange);
    const bool has_body = exchange->body_status == OFFRAMP_OK;
    const OfframpStatus status = has_body ? exchange->route.handle(exchange) : exchange->body_status;
    if (exchange->is_queued) {
        sleeper_sleep(&exchange->sleeper);
        return MHD_YES;
    }
    if (status != OFFRAMP_OK)
        respond_with_failure(exchange, status, has_body ? offramp_error() : exchange->body_message);
    return send_response(exchange);
}

// libmicrohttpd calls this with the headers, with each piece of the body, at its end, and after a resume.
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *bytes, size_t *size,
                                  void **state) {
    (void)version;
    HttpServer *server = context;
    Exchange *exchange = *state;
    connections_touch(&server->connections, connection, exchange && *size == 0);
    if (!exchange)
        return begin(server, connection, path, method, state);
    if (*size > 0) {
        if (exchange->received == 0)
            set_timeout(connection, STALLED_BODY_SECONDS);
        const bool goes_on = body_add(exchange, bytes, *size);
        *size = 0;
        return goes_on ? MHD_YES : MHD_NO;
    }
    if (!exchange->is_queued)
        return handle(server, exchange);
    respond_with_outcome(exchange);
    return send_response(exchange);
}

static void on_request_end(void *context, struct MHD_Connection *connection, void **state,
                           enum MHD_RequestTerminationCode why) {
    HttpServer *server = context;
    Exchange *exchange = *state;
    if (!exchange)
        return;
    connections_touch(&server->connections, connection, false);
    if (exchange->refused_early && why == MHD_REQUEST_TERMINATED_COMPLETED_OK)
        linger_on(exchange->socket);
    if (exchange->is_handled)
        atomic_fetch_sub(&server->unanswered, 1);
    if (exchange->response)
        MHD_destroy_response(exchange->response);
    body_free(exchange);
    node_release_bytes(server->node, exchange->call.reserved_bytes);
    Region region = exchange->region;
    region_free(&region);
    *state = NULL;
}

// A path would end at a %00, and so name something else. It becomes empty instead, which is no route's.
static size_t unescape(void *context, struct MHD_Connection *connection, char *text) {
    (void)context, (void)connection;
    const size_t size = MHD_http_unescape(text);
    if (strlen(text) != size)
        *text = '\0';
    return size;
}

static struct MHD_Daemon *start_daemon(HttpServer *server, const Listener *listener) {
    const Tls *tls = listener->tls;
    const struct MHD_OptionItem options[] = {
        // It must not be the one to refuse.
        {MHD_OPTION_CONNECTION_LIMIT, (intptr_t)listener->most_connections + 1, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BYTES, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, NULL},
        {tls ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, tls ? (void *)tls->certificate : NULL},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, tls ? (void *)tls->key : NULL},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, tls ? (void *)tls->priorities : NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    return MHD_start_daemon(
        MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME | (tls ? MHD_USE_TLS : 0), 0,
        NULL, NULL, on_request, server, MHD_OPTION_NOTIFY_COMPLETED, on_request_end, server,
        MHD_OPTION_NOTIFY_CONNECTION, connections_notify, &server->connections, MHD_OPTION_UNESCAPE_CALLBACK,
        unescape, NULL, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
}

static void server_free(HttpServer *server) {
    for (int i = 0; i < server->loop_count; i++)
        loop_stop(server->loops[i]);
    free(server);
}

OfframpStatus http_server_start(Node *node, const Listener *listener, int threads, HttpServer **started) {
    HttpServer *server = calloc(1, sizeof *server + (size_t)threads * sizeof(Loop *));
    if (!server)
        return FAIL_NO_MEMORY();
    server->node = node;
    for (Loop *loop; server->loop_count < threads && (loop = loop_start(start_daemon(server, listener)));)
        server->loops[server->loop_count++] = loop;
    if (server->loop_count < threads ||
        !connections_start(&server->connections, listener, server->loops, threads)) {
        server_free(server);
        return FAIL(OFFRAMP_SYSTEM, "cannot start serving HTTP on %s", listener->address);
    }
    *started = server;
    return OFFRAMP_OK;
}

void http_server_stop(HttpServer *server) {
    if (!server)
        return;
    connections_stop(&server->connections);
    const double end = clock_ms() + LAST_REPLIES_MS;
    while (atomic_load(&server->unanswered) > 0 && clock_ms() < end)
        usleep(1000);
    server_free(server);
}
