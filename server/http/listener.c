#include "server/http/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/fail.h"

enum { HOST_BYTES = INET6_ADDRSTRLEN + 2, NO_PORT = -1 };

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} SocketAddress;

static bool split_address(const char *address, char host[HOST_BYTES], int *port) {
    const char *bracket = *address == '[' ? strchr(address, ']') : NULL;
    const char *rest = bracket ? bracket + 1 : strchrnul(address, ':');
    snprintf(host, HOST_BYTES, "%.*s", (int)(rest - address), address);
    *port = NO_PORT;
    if (rest - address >= HOST_BYTES || (*rest && *rest != ':'))
        return false;
    if (!*rest)
        return true;
    const size_t digits = strspn(rest + 1, "0123456789");
    if (digits < 1 || digits > 5 || rest[1 + digits])
        return false;
    *port = (int)strtol(rest + 1, NULL, 10);
    return *port <= UINT16_MAX;
}

static bool parse_address(const char *host, int port, SocketAddress *address) {
    char inside[HOST_BYTES];
    if (*host == '[') {
        snprintf(inside, sizeof inside, "%.*s", (int)strcspn(host + 1, "]"), host + 1);
        address->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
        return inet_pton(AF_INET6, inside, &address->v6.sin6_addr) == 1;
    }
    address->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
    return inet_pton(AF_INET, strcasecmp(host, "localhost") ? host : "127.0.0.1", &address->v4.sin_addr) == 1;
}

static bool is_loopback(const SocketAddress *address) {
    if (address->any.sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
    return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static bool parse_host(const char *host, SocketAddress *address) {
    char name[HOST_BYTES];
    int port;
    return split_address(host, name, &port) && parse_address(name, 0, address);
}

bool host_is_loopback(const char *host) {
    SocketAddress address;
    return parse_host(host, &address) && is_loopback(&address);
}

bool host_is_address(const char *host) {
    SocketAddress address;
    return parse_host(host, &address);
}

OfframpStatus listener_open(const char *text, Listener *listener) {
    char host[HOST_BYTES];
    int port;
    SocketAddress address = {0};
    if (!split_address(text, host, &port) || port == NO_PORT)
        return FAIL(OFFRAMP_INVALID, "\"%s\" is not HOST:PORT, such as 127.0.0.1:8640 or [::1]:8640", text);
    if (!parse_address(host, port, &address))
        return FAIL(OFFRAMP_INVALID,
                    "cannot listen on %s: the host must be localhost or an IP address, such as 0.0.0.0 for "
                    "every network",
                    text);
    const int on = 1, made = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    socklen_t length = sizeof address;
    if (made < 0 || setsockopt(made, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        bind(made, &address.any, length) != 0 || listen(made, SOMAXCONN) != 0 ||
        getsockname(made, &address.any, &length) != 0) {
        fail_set_message("cannot listen on %s: %s", text, strerror(errno));
        if (made >= 0)
            close(made);
        return OFFRAMP_SYSTEM;
    }
    *listener = (Listener){.socket = made, .is_loopback = is_loopback(&address)};
    snprintf(listener->address, sizeof listener->address, "%s:%d", host,
             ntohs(address.any.sa_family == AF_INET ? address.v4.sin_port : address.v6.sin6_port));
    return OFFRAMP_OK;
}
