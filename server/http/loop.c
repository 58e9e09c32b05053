#include "server/http/loop.h"

#include <limits.h>
#include <poll.h>
#include <stdlib.h>

#include "base/numbers.h"

struct Loop {
    struct MHD_Daemon *daemon;
    pthread_t thread;
    Mailbox mailbox;
    Errand stop;
    bool is_stopping;
    int sleeper_count; // A daemon that is stopped while one sleeps aborts the process.
};

static _Thread_local Loop *this_loop;

static int longest_wait_ms(struct MHD_Daemon *daemon) {
    MHD_UNSIGNED_LONG_LONG ms;
    return MHD_get_timeout(daemon, &ms) == MHD_YES ? (int)MIN(ms, INT_MAX) : -1;
}

static void *run(void *argument) {
    Loop *loop = this_loop = argument;
    pthread_setname_np(pthread_self(), "http");
    struct pollfd waits[] = {
        {loop->mailbox.bell, POLLIN, 0},
        {MHD_get_daemon_info(loop->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, POLLIN, 0}};
    while (!loop->is_stopping || loop->sleeper_count > 0) {
        poll(waits, COUNT_OF(waits), longest_wait_ms(loop->daemon));
        for (Letter *letter; waits[0].revents && (letter = mailbox_take(&loop->mailbox, &(bool){0}));)
            ((Errand *)letter)->run((Errand *)letter, loop->daemon);
        MHD_run(loop->daemon);
    }
    return NULL;
}

static void loop_free(Loop *loop) {
    MHD_stop_daemon(loop->daemon);
    mailbox_close(&loop->mailbox);
    free(loop);
}

Loop *loop_start(struct MHD_Daemon *daemon) {
    Loop *loop = daemon ? calloc(1, sizeof *loop) : NULL;
    if (!loop) {
        MHD_stop_daemon(daemon);
        return NULL;
    }
    loop->daemon = daemon;
    mailbox_open(&loop->mailbox);
    if (loop->mailbox.bell >= 0 && pthread_create(&loop->thread, NULL, run, loop) == 0)
        return loop;
    loop_free(loop);
    return NULL;
}

static void begin_stopping(Errand *errand, struct MHD_Daemon *daemon) {
    (void)errand, (void)daemon;
    this_loop->is_stopping = true;
}

void loop_stop(Loop *loop) {
    loop->stop.run = begin_stopping;
    loop_post(loop, &loop->stop);
    pthread_join(loop->thread, NULL);
    loop_free(loop);
}

void loop_post(Loop *loop, Errand *errand) {
    mailbox_post(&loop->mailbox, &errand->letter, false);
}

static void resume(Errand *errand, struct MHD_Daemon *daemon) {
    (void)daemon;
    Sleeper *sleeper = (Sleeper *)errand;
    if (!sleeper->is_asleep)
        return;
    sleeper->is_asleep = false;
    sleeper->loop->sleeper_count--;
    MHD_resume_connection(sleeper->connection);
}

Sleeper sleeper_of(struct MHD_Connection *connection) {
    return (Sleeper){.errand.run = resume, .loop = this_loop, .connection = connection};
}

void sleeper_sleep(Sleeper *sleeper) {
    MHD_suspend_connection(sleeper->connection);
    sleeper->is_asleep = true;
    sleeper->loop->sleeper_count++;
}

void sleeper_end(Sleeper *sleeper) {
    mailbox_withdraw(&sleeper->loop->mailbox, &sleeper->errand.letter);
}

void sleeper_wake(Sleeper *sleeper) {
    loop_post(sleeper->loop, &sleeper->errand);
}
