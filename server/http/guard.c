#include "server/http/guard.h"

#include <string.h>
#include <strings.h>

#include "base/fail.h"
#include "server/http/listener.h"

// Behind a proxy that rewrites Host, the browser's own verdict or the operator's list must vouch for a page.
static bool is_own_origin(const Exchange *exchange, const char *origin) {
    const char *host = exchange_header(exchange, MHD_HTTP_HEADER_HOST), *scheme_end = strstr(origin, "://");
    const char *verdict = exchange_header(exchange, "Sec-Fetch-Site");
    if (verdict)
        return strcmp(verdict, "same-origin") == 0;
    return scheme_end && ((host && strcasecmp(scheme_end + 3, host) == 0) ||
                          access_lists_host(node_access(exchange->node), scheme_end + 3));
}

// Another site can point its own name at this machine, and its page is then of the same origin. It has no
// key, though. Where detection is open, programs use any name, and browsers show themselves by Origin.
static OfframpStatus check_keyless_host(const Exchange *exchange) {
    const Access *access = node_access(exchange->node);
    const char *host = exchange_header(exchange, MHD_HTTP_HEADER_HOST);
    if (!host || host_is_loopback(host) || access_lists_host(access, host))
        return OFFRAMP_OK;
    if (access->requires_keys &&
        (host_is_address(host) || !exchange_header(exchange, MHD_HTTP_HEADER_ORIGIN)))
        return OFFRAMP_OK;
    return FAIL(OFFRAMP_FORBIDDEN, "with no key, the Host header must be localhost, %s address or in --hosts",
                access->requires_keys ? "an" : "a loopback");
}

static enum MHD_Result note_proxy(void *context, enum MHD_ValueKind kind, const char *name,
                                  const char *value) {
    (void)kind, (void)value;
    *(bool *)context |= header_shows_proxy(name);
    return MHD_YES;
}

static const char *key_in_header(const Exchange *exchange) {
    return bearer_key(exchange_header(exchange, MHD_HTTP_HEADER_AUTHORIZATION));
}

OfframpStatus exchange_authorize(Exchange *exchange, const char *key) {
    Caller caller = {
        .key = key && *key ? key : key_in_header(exchange),
        .peer =
            MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr};
    MHD_get_connection_values(exchange->connection, MHD_HEADER_KIND, note_proxy, &caller.is_forwarded);
    TRY(api_call_authorize(&exchange->call, exchange->route.role, &caller));
    if (exchange->call.grant.serial == 0 && exchange->route.role != ROLE_ANYONE)
        TRY(check_keyless_host(exchange));
    exchange->is_authorized = true;
    return OFFRAMP_OK;
}

OfframpStatus exchange_guard(Exchange *exchange) {
    const char *origin = exchange_header(exchange, MHD_HTTP_HEADER_ORIGIN);
    if (origin && !is_own_origin(exchange, origin))
        return FAIL(OFFRAMP_FORBIDDEN,
                    "the Origin header names another site, whose pages may not use this node");
    const OfframpStatus status = exchange_authorize(exchange, NULL);
    const bool may_follow = exchange->dialect && exchange->dialect->key_is_in_body &&
                            exchange->route.handle && !key_in_header(exchange);
    return may_follow && status == OFFRAMP_UNAUTHENTICATED ? OFFRAMP_OK : status;
}
