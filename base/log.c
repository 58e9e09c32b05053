#include "base/log.h"

#include <ctype.h>
#include <math.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/timestamp.h"

// A burst has room for a line from every stream.
enum { BURST_LINES = 200, LINE_GAP_MS = 10000 };

void log_write(LogLevel level, const char *format, ...) {
    static const char *const names[] = {"info", "warning", "error"};
    char text[2048], now[TIMESTAMP_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (char *c = text; *c; c++)
        if (iscntrl((unsigned char)*c))
            *c = ' ';
    timestamp_format(clock_read_ms(CLOCK_REALTIME), now);
    fprintf(stderr, "%s %s: %s\n", now, names[level], text);
}

bool log_take_turn(LogPlace *place, LogLevel level) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    const double now = clock_ms(), paid_until = fmax(place->paid_until, now) + LINE_GAP_MS;
    const bool has_turn = paid_until - now <= BURST_LINES * LINE_GAP_MS;
    const long long left_out = place->left_out++;
    if (has_turn)
        *place = (LogPlace){.paid_until = paid_until};
    pthread_mutex_unlock(&lock);
    if (has_turn && left_out > 0)
        log_write(level, "%lld lines like the next were left out", left_out);
    return has_turn;
}
