// Who may call a node. docs/security.md has the rules.
#ifndef OFFRAMP_SERVER_ACCESS_ACCESS_H
#define OFFRAMP_SERVER_ACCESS_ACCESS_H

#include "server/access/keys.h"
#include "server/access/networks.h"

// It does not change while the node runs.
typedef struct {
    Keys *keys;
    bool requires_keys;
    Networks open_detection;
    const char *hosts; // The names that a proxy serves the node under, with commas between. It may be NULL.
} Access;

typedef struct {
    const char *key; // NULL or empty for none.
    const struct sockaddr *peer;
    bool is_forwarded; // A header shows that the peer is a proxy.
} Caller;

// The key in an Authorization header, or NULL. The header may be NULL.
const char *bearer_key(const char *authorization);

// Whether a request that has this header has come through a proxy.
bool header_shows_proxy(const char *name);

// It fails with OFFRAMP_UNAUTHENTICATED or OFFRAMP_FORBIDDEN.
OfframpStatus access_check(const Access *access, Role role, const Caller *caller, Grant *grant);

// Fails once the grant's key has been revoked.
OfframpStatus access_check_again(const Access *access, const Grant *grant);

// Whether `hosts` lists a name, given with or without a port.
bool access_lists_host(const Access *access, const char *host);

#endif
