#include "server/api/conditions.h"

#include <stdbool.h>
#include <string.h>

#include "base/fail.h"

// A shell drops an ETag's quotes, and a proxy that compresses marks it as weak. Neither changes what it says.
static bool lists(const char *list, const char *etag) {
    static const char between[] = " \t,\"";
    if (!etag || strcmp(list, "*") == 0)
        return etag != NULL;
    const size_t length = strlen(etag) - 2;
    for (; *(list += strspn(list, between)); list += strcspn(list, between))
        if (strcspn(list, between) == length && memcmp(list, etag + 1, length) == 0)
            return true;
    return false;
}

OfframpStatus conditions_check(const Conditions *conditions, const char *etag) {
    if (conditions->if_match && !lists(conditions->if_match, etag))
        return FAIL(OFFRAMP_STALE, "the setting has %s since the ETag in If-Match was given; read it again",
                    etag ? "changed" : "gone");
    if (conditions->if_none_match && lists(conditions->if_none_match, etag))
        return FAIL(OFFRAMP_STALE, "the setting is there already, and If-None-Match rules that out");
    return OFFRAMP_OK;
}
