#include "base/log.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/timestamp.h"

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
