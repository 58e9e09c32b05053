// A thread that runs one of libmicrohttpd's daemons. The library's own thread asks epoll for 128 events, and
// if it gets that many, waits for more before it serves any. So 128 clients at once could hang a node.
#ifndef OFFRAMP_SERVER_HTTP_LOOP_H
#define OFFRAMP_SERVER_HTTP_LOOP_H

#include <microhttpd.h>

#include "server/api/mailbox.h"

typedef struct Loop Loop;

// It takes the daemon, which has no thread of its own. NULL on failure, or if the daemon is.
Loop *loop_start(struct MHD_Daemon *daemon);

// Waits until no connection sleeps, and closes them all.
void loop_stop(Loop *loop);

// Something for a loop to do on its own thread, which alone may use its daemon.
typedef struct Errand {
    Letter letter; // First, so that the letter is the errand.
    void (*run)(struct Errand *errand, struct MHD_Daemon *daemon);
} Errand;

void loop_post(Loop *loop, Errand *errand);

// A connection that may have to wait for another thread.
typedef struct {
    Errand errand; // First, so that the errand can find the sleeper.
    Loop *loop;
    struct MHD_Connection *connection;
    bool is_asleep;
} Sleeper;

// These are for libmicrohttpd's callbacks. No wake may follow the last.
Sleeper sleeper_of(struct MHD_Connection *connection);
void sleeper_sleep(Sleeper *sleeper);
void sleeper_end(Sleeper *sleeper);

// For any thread. It acts only after the loop's present callback, so it cannot overtake a sleep in that one.
void sleeper_wake(Sleeper *sleeper);

#endif
