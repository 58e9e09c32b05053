#include "server/node/names.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "base/fail.h"
#include "proto/check.h"

OfframpStatus check_source_name(const char *name) {
    if (!name)
        return OFFRAMP_OK;
    bool plain = is_utf8(name) && *name && strlen(name) <= SOURCE_NAME_BYTES;
    for (const char *c = name; plain && *c; c++)
        plain = !iscntrl((unsigned char)*c);
    if (!plain)
        return FAIL(OFFRAMP_INVALID,
                    "a source's name must have 1 to %d bytes of UTF-8, and no control characters",
                    SOURCE_NAME_BYTES);
    return OFFRAMP_OK;
}

OfframpStatus check_plain_name(const char *what, const char *name) {
    bool plain = name && isalnum((unsigned char)*name) && strlen(name) <= PLAIN_NAME_BYTES;
    for (const char *c = name; plain && *c; c++)
        plain = isalnum((unsigned char)*c) || strchr("._-", *c);
    if (!plain)
        return FAIL(
            OFFRAMP_INVALID,
            "the name of %s must have 1 to %d letters, digits, dots, dashes and underscores, and begin "
            "with a letter or digit",
            what, PLAIN_NAME_BYTES);
    return OFFRAMP_OK;
}
