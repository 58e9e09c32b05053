#include "clients/ctl/discovery.h"

#include <curl/curl.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "clients/ctl/memory.h"

static const char *host_of(const char *url, Region *region) {
    CURLU *parts = must(curl_url());
    char *host = NULL;
    curl_url_set(parts, CURLUPART_URL, url, 0);
    curl_url_get(parts, CURLUPART_HOST, &host, 0);
    const char *bare = (char *)must(host) + (*host == '[');
    bare = text_of(region, "%.*s", (int)strcspn(bare, "]"), bare);
    curl_free(host);
    curl_url_cleanup(parts);
    return bare;
}

static int compare_addresses(const void *a, const void *b) {
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

OfframpStatus discover_addresses(const char *url, Region *region, const char ***addresses, int *count) {
    const char *host = host_of(url, region);
    struct addrinfo *found;
    const int problem = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (problem)
        return FAIL(OFFRAMP_SYSTEM, "cannot look up %s: %s", host, gai_strerror(problem));
    int family = AF_INET6, listed = 0;
    for (const struct addrinfo *one = found; one; one = one->ai_next, listed++)
        family = one->ai_family == AF_INET ? AF_INET : family;
    const char **list = *addresses = NEW(region, const char *, listed);
    listed = 0;
    for (const struct addrinfo *one = found; one; one = one->ai_next) {
        char text[NI_MAXHOST];
        if (one->ai_family == family &&
            getnameinfo(one->ai_addr, one->ai_addrlen, text, sizeof text, NULL, 0, NI_NUMERICHOST) == 0)
            list[listed++] = text_of(region, "%s", text);
    }
    freeaddrinfo(found);
    qsort(list, (size_t)listed, sizeof *list, compare_addresses);
    *count = 0;
    for (int i = 0; i < listed; i++)
        if (i == 0 || strcmp(list[i], list[i - 1]) != 0)
            list[(*count)++] = list[i];
    return OFFRAMP_OK;
}
