// The loop that accepts connections, and passes on what sockets, workers and the clock have to say.
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fail.h"
#include "server/grpc/state.h"

enum { EVENTS = 64, SWEEP_MS = 5000, RETRY_MS = 200, STOPPING_SWEEP_MS = 20, LAST_REPLIES_MS = 1000 };

static void set_accepting(GrpcServer *server, bool is_accepting) {
    struct epoll_event event = {EPOLLIN, {.ptr = &server->listener}};
    if (server->is_accepting != is_accepting &&
        epoll_ctl(server->poller, is_accepting ? EPOLL_CTL_ADD : EPOLL_CTL_DEL, server->listener, &event) ==
            0)
        server->is_accepting = is_accepting;
}

// Closes the connection that has had no call for longest. A client reconnects when it has one.
static bool make_room(GrpcServer *server) {
    Connection *connection, *idlest = NULL;
    LIST_FOREACH(connection, &server->connections, link)
        if (LIST_EMPTY(&connection->streams) && (!idlest || connection->used_at <= idlest->used_at))
            idlest = connection;
    if (!idlest)
        return false;
    connection_go_away(idlest);
    connection_flush(idlest);
    connection_close(idlest);
    return true;
}

// Clients wait in the kernel until a connection closes or the next sweep.
static void pause_accepting(GrpcServer *server) {
    set_accepting(server, false);
    server->sweep_at = fmin(server->sweep_at, clock_ms() + RETRY_MS);
}

static void accept_one(GrpcServer *server) {
    if (server->connection_count >= server->most_connections && !make_room(server)) {
        pause_accepting(server);
        return;
    }
    struct sockaddr_storage peer;
    socklen_t length = sizeof peer;
    const int socket =
        accept4(server->listener, (struct sockaddr *)&peer, &length, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket >= 0)
        connection_open(server, socket, &peer);
    else if (errno != EAGAIN && errno != ECONNABORTED)
        pause_accepting(server);
    server->sweep_at = fmin(server->sweep_at, clock_ms() + SWEEP_MS);
}

static void resume_accepting(GrpcServer *server) {
    set_accepting(server, isinf(server->close_at));
}

static void flush_or_close(GrpcServer *server, Connection *connection, bool must_close) {
    if (connection_flush(connection) && !must_close)
        return;
    connection_close(connection);
    resume_accepting(server);
}

// A stream with one request may still get its answer. Feeds and streams of frames have no end of their own.
static void end_for_stop(Stream *stream) {
    if (stream->method && (stream->method->next || (stream->method->is_two_way && stream->call_count == 0)))
        stream_end(stream, GRPC_UNAVAILABLE, "the node is stopping");
}

static void sweep_connection(GrpcServer *server, Connection *connection, double now) {
    const bool is_stopping = !isinf(server->close_at);
    Stream *stream;
    LIST_FOREACH(stream, &connection->streams, link) {
        if (stream->method)
            stream_advance(stream);
        if (is_stopping)
            end_for_stop(stream);
        server->sweep_at = fmin(server->sweep_at, stream_check_time(stream, now));
    }
    const bool is_idle = LIST_EMPTY(&connection->streams) && now - connection->used_at > IDLE_MS;
    if (is_stopping || is_idle)
        connection_go_away(connection);
    flush_or_close(server, connection, is_idle || now >= server->close_at);
}

static void sweep(GrpcServer *server) {
    const double now = clock_ms();
    const bool may_sleep = server->connection_count == 0 && server->is_accepting;
    server->sweep_at = may_sleep ? INFINITY : now + (isinf(server->close_at) ? SWEEP_MS : STOPPING_SWEEP_MS);
    for (Connection *connection = LIST_FIRST(&server->connections), *next; connection; connection = next) {
        next = LIST_NEXT(connection, link);
        sweep_connection(server, connection, now);
    }
    resume_accepting(server);
}

static void read_mail(GrpcServer *server) {
    bool is_done;
    for (const Letter *letter; (letter = mailbox_take(&server->mailbox, &is_done));) {
        if (letter == &server->stop_letter) {
            server->sweep_at = clock_ms();
            server->close_at = server->sweep_at + LAST_REPLIES_MS;
            continue;
        }
        Stream *stream = call_take_news(letter->about, is_done);
        if (stream) {
            stream_advance(stream);
            flush_or_close(server, stream->connection, false);
        }
    }
}

static void *serve(void *argument) {
    GrpcServer *server = argument;
    while (isinf(server->close_at) || server->connection_count + server->running_calls > 0) {
        struct epoll_event events[EVENTS];
        const int wait_ms = isinf(server->sweep_at) ? -1 : (int)fmax(ceil(server->sweep_at - clock_ms()), 0);
        const int count = epoll_wait(server->poller, events, EVENTS, wait_ms);
        bool has_mail = false, has_caller = false;
        for (int i = 0; i < count; i++) {
            void *ready = events[i].data.ptr;
            if (ready == &server->mailbox) {
                has_mail = true;
            } else if (ready == &server->listener) {
                has_caller = true;
            } else {
                connection_read(ready);
                flush_or_close(server, ready, false);
            }
        }
        // These come last, because they may close a connection that has an event above.
        if (has_caller)
            accept_one(server);
        if (has_mail)
            read_mail(server);
        if (clock_ms() >= server->sweep_at)
            sweep(server);
    }
    return NULL;
}

static void server_free(GrpcServer *server) {
    mailbox_close(&server->mailbox);
    close(server->poller);
    close(server->listener);
    free(server);
}

OfframpStatus grpc_server_start(Node *node, const Listener *listener, GrpcServer **started) {
    GrpcServer *server = calloc(1, sizeof *server);
    if (!server)
        return FAIL_NO_MEMORY();
    server->node = node;
    server->tls = listener->tls;
    server->most_connections = listener->most_connections;
    server->listener = listener->socket;
    server->poller = epoll_create1(EPOLL_CLOEXEC);
    server->sweep_at = server->close_at = INFINITY;
    mailbox_open(&server->mailbox);
    set_accepting(server, true);
    struct epoll_event event = {EPOLLIN, {.ptr = &server->mailbox}};
    if (!server->is_accepting ||
        epoll_ctl(server->poller, EPOLL_CTL_ADD, server->mailbox.bell, &event) != 0 ||
        pthread_create(&server->thread, NULL, serve, server) != 0) {
        server_free(server);
        return FAIL(OFFRAMP_SYSTEM, "cannot start serving gRPC on %s", listener->address);
    }
    *started = server;
    return OFFRAMP_OK;
}

void grpc_server_stop(GrpcServer *server) {
    if (!server)
        return;
    mailbox_post(&server->mailbox, &server->stop_letter, true);
    pthread_join(server->thread, NULL);
    server_free(server);
}
