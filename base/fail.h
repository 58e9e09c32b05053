// Raising and passing on failures.
#ifndef OFFRAMP_BASE_FAIL_H
#define OFFRAMP_BASE_FAIL_H

#include <errno.h>

#include "base/status.h"

// Sets this thread's message. An argument may be offramp_error(), to put context around a cause.
__attribute__((format(printf, 1, 2))) void fail_set_message(const char *format, ...);

// A macro, so that static analysis sees which status comes back.
#define FAIL(status, ...) (fail_set_message(__VA_ARGS__), (status))
#define FAIL_NO_MEMORY() FAIL(OFFRAMP_NO_MEMORY, "out of memory")

// jansson and protobuf-c report a failed allocation as damage in their input. Clear errno before such work,
// and pass its status through this.
#define UNLESS_OUT_OF_MEMORY(status) ((status) != OFFRAMP_OK && errno == ENOMEM ? FAIL_NO_MEMORY() : (status))

#define TRY(call)                                                                                            \
    do {                                                                                                     \
        const OfframpStatus try_status = (call);                                                             \
        if (try_status != OFFRAMP_OK)                                                                        \
            return try_status;                                                                               \
    } while (0)

#endif
