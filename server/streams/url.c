#include "server/streams/url.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/escapes.h"
#include "base/fail.h"
#include "base/numbers.h"

#define HIDDEN "***"

// FFmpeg cuts longer ones short.
enum { MOST_URL_BYTES = 1000, MOST_LOGIN_BYTES = 127 };

static const struct {
    const char *prefix;
    VideoProtocol protocol;
} schemes[] = {{"rtsp://", VIDEO_RTSP},
               {"rtsps://", VIDEO_RTSP},
               {"http://", VIDEO_HTTP},
               {"https://", VIDEO_HTTP},
               {"file://", VIDEO_FILE}};

static char *trimmed_copy(Region *region, const char *text) {
    while (isspace((unsigned char)*text))
        text++;
    char *copy = region_string(region, text);
    for (size_t length = strlen(text); copy && length > 0 && isspace((unsigned char)copy[length - 1]);)
        copy[--length] = '\0';
    return copy;
}

static OfframpStatus read_file_path(const char *path, Region *region, StreamUrl *url) {
    if (strncasecmp(path, "localhost/", strlen("localhost/")) == 0)
        path += strlen("localhost");
    if (*path != '/')
        return FAIL(OFFRAMP_INVALID, "a file's url needs its whole path, as in file:///videos/yard.mp4");
    char *to = region_string(region, path);
    if (!(url->location = to))
        return FAIL_NO_MEMORY();
    return percent_decode(to) ? OFFRAMP_OK : FAIL(OFFRAMP_INVALID, "a file's url cannot hold %%00");
}

static bool is_host_and_port(const char *host, const char *end) {
    const char *bracket = *host == '[' ? memchr(host, ']', end - host) : NULL;
    const char *port = bracket ? bracket + 1 : host + strcspn(host, ":/?# ");
    if (port == host || port == end)
        return port != host;
    char *after;
    const long number = strtol(port + 1, &after, 10);
    return *port == ':' && isdigit((unsigned char)port[1]) && after == end && number > 0 &&
           number <= UINT16_MAX;
}

// Some cameras take their password in the path, as in /user=admin_password=secret_channel=1. Others take it
// in the query, under names of their own. So nothing after the first "=" is shown, nor a query that has none.
static size_t open_length(const char *path) {
    const size_t until_query = strcspn(path, "?#"), until_value = strcspn(path, "=");
    if (path[until_value])
        return until_value + 1;
    return path[until_query] ? until_query + 1 : until_query;
}

static OfframpStatus read_address(const char *text, const char *authority, Region *region, StreamUrl *url) {
    const char *path = authority + strcspn(authority, "/?#"), *at = memrchr(authority, '@', path - authority);
    const char *host = at ? at + 1 : authority;
    // A password with a slash in it would be taken for the path, and shown.
    if (strchr(path, '@'))
        return FAIL(OFFRAMP_INVALID, "in a url's password write / ? and # as %%2F %%3F and %%23, and after "
                                     "its host write @ as %%40");
    if (!is_host_and_port(host, path))
        return FAIL(OFFRAMP_INVALID, "url must have the form rtsp://user:password@host:port/path, in which "
                                     "only the host is needed");
    if (at && at - authority > MOST_LOGIN_BYTES)
        return FAIL(OFFRAMP_INVALID, "url's user and password are longer than %d bytes", MOST_LOGIN_BYTES);
    // With no password, the user's name may be a token.
    const char *colon = at ? memchr(authority, ':', at - authority) : NULL;
    const char *secret = colon ? colon + 1 : authority, *after = at ? at : authority;
    const char *rest = path + open_length(path);
    const size_t size = strlen(text) + 2 * sizeof HIDDEN;
    char *shown = region_alloc(region, size, 1);
    if (!shown)
        return FAIL_NO_MEMORY();
    snprintf(shown, size, "%.*s%s%.*s%s", (int)(secret - text), text, at ? HIDDEN : "", (int)(rest - after),
             after, *rest ? HIDDEN : "");
    if (strcmp(shown, text) == 0 && strstr(text, HIDDEN))
        return FAIL(OFFRAMP_INVALID, "url has " HIDDEN " where a secret was hidden; write the secret there");
    url->shown = shown;
    return OFFRAMP_OK;
}

OfframpStatus url_read(const char *text, bool trusts_any_certificate, Region *region, StreamUrl *url) {
    char *clean = trimmed_copy(region, text);
    if (!clean)
        return FAIL_NO_MEMORY();
    if (strlen(clean) > MOST_URL_BYTES)
        return FAIL(OFFRAMP_INVALID, "url is longer than %d bytes", MOST_URL_BYTES);
    for (const char *c = clean; *c; c++)
        if (iscntrl((unsigned char)*c))
            return FAIL(OFFRAMP_INVALID, "url has a control character");
    for (int i = 0; i < COUNT_OF(schemes); i++) {
        const size_t length = strlen(schemes[i].prefix);
        if (strncasecmp(clean, schemes[i].prefix, length) != 0)
            continue;
        memcpy(clean, schemes[i].prefix, length);
        *url = (StreamUrl){schemes[i].protocol, clean, clean};
        if (strcmp(schemes[i].prefix, "rtsps://") == 0 && !trusts_any_certificate)
            return FAIL(
                OFFRAMP_INVALID,
                "FFmpeg cannot check an RTSP server's certificate, so rtsps needs trust_any_certificate");
        return url->protocol == VIDEO_FILE ? read_file_path(clean + length, region, url)
                                           : read_address(clean, clean + length, region, url);
    }
    return FAIL(OFFRAMP_INVALID, "url must begin with rtsp://, rtsps://, http://, https:// or file://");
}
