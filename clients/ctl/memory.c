#include "clients/ctl/memory.h"

#include <stdarg.h>
#include <stdlib.h>

void *must(void *allocated) {
    if (!allocated) {
        fputs("offrampctl: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return allocated;
}

static char *adopt(Region *region, char *text) {
    char *copy = must(region_string(region, must(text)));
    free(text);
    return copy;
}

char *text_of(Region *region, const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    const int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    return adopt(region, size < 0 ? NULL : text);
}

char *text_of_json(Region *region, const json_t *json) {
    return adopt(region, json_dumps(json, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)));
}

char *text_of_message(Region *region, const ProtobufCMessage *message) {
    return adopt(region, message_to_text(message));
}
