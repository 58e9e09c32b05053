#include "server/access/networks.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"

enum { ADDRESS_BITS = 128, MAPPING_BITS = 96 };

static struct in6_addr mapped(struct in_addr address) {
    struct in6_addr wide = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    wide.s6_addr32[3] = address.s_addr;
    return wide;
}

static bool parse_network(char *text, struct in6_addr *prefix, int *bits) {
    const char *address = strsep(&text, "/");
    struct in_addr narrow;
    const bool is_v4 = inet_pton(AF_INET, address, &narrow) == 1;
    if (is_v4)
        *prefix = mapped(narrow);
    else if (inet_pton(AF_INET6, address, prefix) != 1)
        return false;
    if (text && (!*text || strlen(text) > 3 || text[strspn(text, "0123456789")]))
        return false;
    *bits = text ? (int)strtol(text, NULL, 10) + (is_v4 ? MAPPING_BITS : 0) : ADDRESS_BITS;
    return *bits <= ADDRESS_BITS;
}

OfframpStatus networks_parse(const char *text, Networks *networks) {
    networks->count = 0;
    while (text && *(text += strspn(text, ", "))) {
        char one[INET6_ADDRSTRLEN + 8];
        const int length = (int)strcspn(text, ", "), place = networks->count++;
        if (place == MOST_NETWORKS)
            return FAIL(OFFRAMP_TOO_LARGE, "there are more than %d networks", MOST_NETWORKS);
        snprintf(one, sizeof one, "%.*s", length, text);
        if (!parse_network(one, &networks->prefixes[place], &networks->bits[place]))
            return FAIL(OFFRAMP_INVALID, "\"%.*s\" is not a network, such as 192.168.1.0/24 or fd00::/8",
                        length, text);
        text += length;
    }
    return OFFRAMP_OK;
}

static bool begins_with(const struct in6_addr *address, const struct in6_addr *prefix, int bits) {
    for (int bit = 0; bit < bits; bit++)
        if ((address->s6_addr[bit / 8] ^ prefix->s6_addr[bit / 8]) & (0x80 >> bit % 8))
            return false;
    return true;
}

bool networks_contain(const Networks *networks, const struct sockaddr *address) {
    const struct in6_addr wide = address->sa_family == AF_INET
                                     ? mapped(((const struct sockaddr_in *)address)->sin_addr)
                                     : ((const struct sockaddr_in6 *)address)->sin6_addr;
    for (int i = 0; i < networks->count; i++)
        if (begins_with(&wide, &networks->prefixes[i], networks->bits[i]))
            return true;
    return false;
}
