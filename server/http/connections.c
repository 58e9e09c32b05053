#include "server/http/connections.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"

enum { RETRY_MS = 50, SWEEP_MS = 2000 };

// libmicrohttpd closes a socket only after it has said so, so a seat's socket is still its own.
typedef struct Seat {
    int socket;
    bool is_waiting;
    TAILQ_ENTRY(Seat) link;
} Seat;

// A socket on its way to a loop.
typedef struct {
    Errand errand; // First, so that the errand is the arrival.
    Connections *connections;
    int socket;
    struct sockaddr_storage peer;
    socklen_t peer_bytes;
} Arrival;

// Whether the daemon has told of the socket that this thread is handing it. It will then tell of its end too.
static _Thread_local bool is_seated;

static void set_waiting(Connections *connections, Seat *seat, bool is_waiting) {
    if (seat->is_waiting)
        TAILQ_REMOVE(&connections->waiting, seat, link);
    seat->is_waiting = is_waiting;
    if (is_waiting)
        TAILQ_INSERT_TAIL(&connections->waiting, seat, link);
}

static void give_up_place(Connections *connections) {
    pthread_mutex_lock(&connections->lock);
    connections->count--;
    pthread_cond_signal(&connections->closed);
    pthread_mutex_unlock(&connections->lock);
}

// If every connection is owed a reply, new ones wait in the kernel.
static bool take_place(Connections *connections) {
    pthread_mutex_lock(&connections->lock);
    if (connections->count == connections->most) {
        Seat *idlest = TAILQ_FIRST(&connections->waiting);
        if (idlest) {
            shutdown(idlest->socket, SHUT_RDWR);
            set_waiting(connections, idlest, false);
        }
        const struct timespec limit = timespec_of_ms(clock_ms() + RETRY_MS);
        pthread_cond_clockwait(&connections->closed, &connections->lock, CLOCK_MONOTONIC, &limit);
    }
    const bool has_room = connections->count < connections->most;
    connections->count += has_room;
    pthread_mutex_unlock(&connections->lock);
    return has_room;
}

static void seat_arrival(Errand *errand, struct MHD_Daemon *daemon) {
    Arrival *arrival = (Arrival *)errand;
    is_seated = false;
    MHD_add_connection(daemon, arrival->socket, (struct sockaddr *)&arrival->peer, arrival->peer_bytes);
    if (!is_seated)
        give_up_place(arrival->connections);
    free(arrival);
}

static void accept_one(Connections *connections) {
    if (!take_place(connections))
        return;
    Arrival *arrival = malloc(sizeof *arrival);
    if (arrival) {
        *arrival = (Arrival){{.run = seat_arrival}, connections, .peer_bytes = sizeof arrival->peer};
        arrival->socket = accept4(connections->listener, (struct sockaddr *)&arrival->peer,
                                  &arrival->peer_bytes, SOCK_NONBLOCK | SOCK_CLOEXEC);
    }
    if (arrival && arrival->socket >= 0) {
        connections->next_loop = (connections->next_loop + 1) % connections->loop_count;
        loop_post(connections->loops[connections->next_loop], &arrival->errand);
        return;
    }
    if (errno != EAGAIN && errno != ECONNABORTED)
        usleep(RETRY_MS * 1000);
    free(arrival);
    give_up_place(connections);
}

// libmicrohttpd misses a hang-up that came together with part of a request. A shutdown makes it look again.
static void report_hang_ups(Connections *connections) {
    pthread_mutex_lock(&connections->lock);
    const Seat *seat;
    TAILQ_FOREACH(seat, &connections->waiting, link)
        if (poll(&(struct pollfd){seat->socket, POLLRDHUP, 0}, 1, 0) == 1)
            shutdown(seat->socket, SHUT_RD);
    pthread_mutex_unlock(&connections->lock);
}

static void *run(void *argument) {
    Connections *connections = argument;
    for (double swept_at = clock_ms(); !atomic_load(&connections->is_stopping);) {
        struct pollfd listener = {connections->listener, POLLIN, 0};
        if (poll(&listener, 1, SWEEP_MS) == 1 && listener.revents == POLLIN)
            accept_one(connections);
        if (clock_ms() - swept_at >= SWEEP_MS) {
            report_hang_ups(connections);
            swept_at = clock_ms();
        }
    }
    return NULL;
}

bool connections_start(Connections *connections, const Listener *listener, Loop *const *loops,
                       int loop_count) {
    *connections = (Connections){
        listener->socket, listener->most_connections,        loops,
        loop_count,       .lock = PTHREAD_MUTEX_INITIALIZER, .closed = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&connections->waiting);
    return pthread_create(&connections->thread, NULL, run, connections) == 0;
}

void connections_stop(Connections *connections) {
    atomic_store(&connections->is_stopping, true);
    shutdown(connections->listener, SHUT_RD);
    pthread_join(connections->thread, NULL);
    close(connections->listener);
}

void connections_notify(void *context, struct MHD_Connection *connection, void **state,
                        enum MHD_ConnectionNotificationCode what) {
    const bool is_new = what == MHD_CONNECTION_NOTIFY_STARTED;
    is_seated |= is_new;
    if (is_new && (*state = calloc(1, sizeof(Seat))))
        ((Seat *)*state)->socket =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    connections_touch(context, connection, !is_new);
    if (!is_new) {
        free(*state);
        give_up_place(context);
    }
}

void connections_touch(Connections *connections, struct MHD_Connection *connection, bool is_owed) {
    Seat *seat = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (!seat)
        return;
    pthread_mutex_lock(&connections->lock);
    set_waiting(connections, seat, !is_owed);
    pthread_mutex_unlock(&connections->lock);
}
