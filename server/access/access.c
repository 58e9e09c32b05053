#include "server/access/access.h"

#include <string.h>
#include <strings.h>

#include "base/fail.h"
#include "base/numbers.h"

const char *bearer_key(const char *authorization) {
    static const char scheme[] = "Bearer ";
    if (!authorization || strncasecmp(authorization, scheme, sizeof scheme - 1) != 0)
        return NULL;
    const char *key = authorization + sizeof scheme - 1;
    return key + strspn(key, " ");
}

bool header_shows_proxy(const char *name) {
    static const char *const names[] = {"forwarded",         "x-forwarded-for", "x-forwarded-host",
                                        "x-forwarded-proto", "x-real-ip",       "via"};
    for (int i = 0; i < COUNT_OF(names); i++)
        if (strcasecmp(name, names[i]) == 0)
            return true;
    return false;
}

static OfframpStatus check_role(Role held, Role needed) {
    if (held == ROLE_ADMIN || held == needed || needed == ROLE_ANY_KEY)
        return OFFRAMP_OK;
    return FAIL(OFFRAMP_FORBIDDEN, "this needs a key with the role %s%s, and this key's role is %s",
                role_name(needed), needed == ROLE_ADMIN ? "" : " or admin", role_name(held));
}

// A proxy's own address says nothing of its clients'.
static bool is_open_to(const Access *access, Role role, const Caller *caller) {
    return (role == ROLE_DETECT || role == ROLE_ANY_KEY) && !caller->is_forwarded && caller->peer &&
           networks_contain(&access->open_detection, caller->peer);
}

OfframpStatus access_check(const Access *access, Role role, const Caller *caller, Grant *grant) {
    *grant = (Grant){0};
    if (role == ROLE_ANYONE)
        return OFFRAMP_OK;
    const bool has_key = caller->key && *caller->key;
    if (has_key && keys_find(access->keys, caller->key, grant))
        return check_role(grant->role, role);
    if (access->requires_keys && has_key)
        return FAIL(OFFRAMP_UNAUTHENTICATED, "the key is wrong or has been revoked");
    if (access->requires_keys && !is_open_to(access, role, caller))
        return FAIL(OFFRAMP_UNAUTHENTICATED,
                    "this node needs a key, in the header Authorization: Bearer KEY");
    if (caller->is_forwarded && !access->hosts)
        return FAIL(OFFRAMP_FORBIDDEN,
                    "this node has no keys, and a proxy may open it to anyone; start it with --require-keys, "
                    "or with --hosts if the proxy checks its clients");
    return OFFRAMP_OK;
}

OfframpStatus access_check_again(const Access *access, const Grant *grant) {
    if (grant->serial == 0 || keys_still_hold(access->keys, grant))
        return OFFRAMP_OK;
    return FAIL(OFFRAMP_UNAUTHENTICATED, "the key has been revoked");
}

bool access_lists_host(const Access *access, const char *host) {
    for (const char *name = access->hosts; name && *(name += strspn(name, ", "));) {
        const size_t length = strcspn(name, ", ");
        if (strncasecmp(host, name, length) == 0 && (host[length] == '\0' || host[length] == ':'))
            return true;
        name += length;
    }
    return false;
}
