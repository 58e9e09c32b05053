#include "server/http/linger.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"

enum { MOST_LINGERING = 16, LINGER_MS = 3000, DROPPED_BYTES = 1 << 20 };

static atomic_int lingering;

static void *drain(void *argument) {
    struct pollfd *peer = argument;
    const double end = clock_ms() + LINGER_MS;
    for (int left = LINGER_MS; left > 0; left = (int)(end - clock_ms())) {
        // On TCP, MSG_TRUNC drops the bytes without copying them.
        if (poll(peer, 1, left) != 1 || recv(peer->fd, NULL, DROPPED_BYTES, MSG_TRUNC) <= 0)
            break;
    }
    close(peer->fd);
    free(peer);
    atomic_fetch_sub(&lingering, 1);
    return NULL;
}

void linger_on(int socket) {
    struct pollfd *peer = atomic_fetch_add(&lingering, 1) < MOST_LINGERING ? malloc(sizeof *peer) : NULL;
    pthread_t thread;
    if (peer) {
        *peer = (struct pollfd){fcntl(socket, F_DUPFD_CLOEXEC, 0), POLLIN, 0};
        if (peer->fd >= 0 && pthread_create(&thread, NULL, drain, peer) == 0) {
            pthread_detach(thread);
            return;
        }
        if (peer->fd >= 0)
            close(peer->fd);
    }
    free(peer);
    atomic_fetch_sub(&lingering, 1);
}
