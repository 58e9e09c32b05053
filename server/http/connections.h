// Takes connections for libmicrohttpd, whose own loop spins or stops for good when descriptors run out. When
// there are too many, the one that has been silent longest makes room, so idle clients cannot keep others
// out.
#ifndef OFFRAMP_SERVER_HTTP_CONNECTIONS_H
#define OFFRAMP_SERVER_HTTP_CONNECTIONS_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "server/http/listener.h"
#include "server/http/loop.h"

typedef struct {
    int listener, most;
    Loop *const *loops; // They take new connections in turn.
    int loop_count, next_loop;
    pthread_t thread;
    atomic_bool is_stopping;

    pthread_mutex_t lock;
    pthread_cond_t closed;
    int count;
    TAILQ_HEAD(, Seat) waiting; // For a request or the rest of one. The first has waited longest.
} Connections;

// It takes the listener's socket. False if its thread cannot start.
bool connections_start(Connections *connections, const Listener *listener, Loop *const *loops,
                       int loop_count);

// Takes no more. It must outlast the loops.
void connections_stop(Connections *connections);

// For MHD_OPTION_NOTIFY_CONNECTION, with the Connections as its context.
void connections_notify(void *context, struct MHD_Connection *connection, void **state,
                        enum MHD_ConnectionNotificationCode what);

// Call it whenever a client has sent something. One that `is_owed` a reply is not closed.
void connections_touch(Connections *connections, struct MHD_Connection *connection, bool is_owed);

#endif
