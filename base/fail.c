#include "base/fail.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

// Room for a list of a model's labels or paths.
enum { MESSAGE_BYTES = 4096 };

static _Thread_local char message[MESSAGE_BYTES];

const char *offramp_error(void) {
    return message;
}

void fail_set_message(const char *format, ...) {
    char next[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(next, sizeof next, format, arguments);
    va_end(arguments);
    memcpy(message, next, strlen(next) + 1);
}
