#ifndef OFFRAMP_BASE_CLOCK_H
#define OFFRAMP_BASE_CLOCK_H

#include <time.h>

// Milliseconds on one of POSIX's clocks, such as CLOCK_THREAD_CPUTIME_ID.
static inline double clock_read_ms(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

// Milliseconds on a clock that never jumps.
static inline double clock_ms(void) {
    return clock_read_ms(CLOCK_MONOTONIC);
}

static inline struct timespec timespec_of_ms(double ms) {
    const long long ns = (long long)(ms * 1e6);
    return (struct timespec){.tv_sec = ns / 1000000000, .tv_nsec = ns % 1000000000};
}

#endif
