#include "server/grpc/metadata.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "server/access/access.h"

static double read_timeout_ms(const char *text) {
    static const char units[] = "HMSmun";
    static const double unit_ms[] = {3.6e6, 6e4, 1e3, 1, 1e-3, 1e-6};
    const size_t digits = strspn(text, "0123456789");
    const char *unit = digits >= 1 && digits <= 8 && text[digits] ? strchr(units, text[digits]) : NULL;
    if (!unit || text[digits + 1])
        return -1;
    // A timeout of zero has passed, which is not the same as having none.
    return MAX(strtod(text, NULL) * unit_ms[unit - units], 1e-3);
}

// An empty value is a list of no ETags, which is not the same as no condition.
static void keep_condition(char condition[CONDITION_BYTES], const char *value) {
    snprintf(condition, CONDITION_BYTES, "%s", *value ? value : ",");
}

void metadata_add(Metadata *metadata, const char *name, const char *value) {
    static const char grpc_type[] = "application/grpc";
    if (strcmp(name, ":path") == 0)
        snprintf(metadata->path, sizeof metadata->path, "%s", value);
    else if (strcmp(name, ":method") == 0)
        metadata->is_post = strcmp(value, "POST") == 0;
    else if (strcmp(name, "content-type") == 0)
        metadata->is_grpc = strncmp(value, grpc_type, sizeof grpc_type - 1) == 0;
    else if (strcmp(name, "grpc-timeout") == 0)
        metadata->timeout_ms = read_timeout_ms(value);
    else if (strcmp(name, "origin") == 0)
        metadata->has_origin = true;
    else if (strcmp(name, "authorization") == 0)
        snprintf(metadata->authorization, sizeof metadata->authorization, "%s", value);
    else if (strcmp(name, "if-match") == 0)
        keep_condition(metadata->if_match, value);
    else if (strcmp(name, "if-none-match") == 0)
        keep_condition(metadata->if_none_match, value);
    else
        metadata->is_forwarded |= header_shows_proxy(name);
}

void call_status_set(CallStatus *status, GrpcCode code, const char *message) {
    snprintf(status->code, sizeof status->code, "%d", (int)code);
    char *to = status->message, *end = to + sizeof status->message - sizeof "%FF";
    for (const unsigned char *c = (const unsigned char *)message; *c && to <= end; c++) {
        // HTTP/2 allows no space at the end of a value.
        if (*c < ' ' || *c > '~' || *c == '%' || (*c == ' ' && (!c[1] || to == end)))
            to += snprintf(to, sizeof "%FF", "%%%02X", *c);
        else
            *to++ = (char)*c;
    }
    *to = '\0';
}

static nghttp2_nv header(const char *name, const char *value) {
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), NGHTTP2_NV_FLAG_NONE};
}

size_t metadata_headers(const char *http_status, nghttp2_nv *headers) {
    headers[0] = header(":status", http_status);
    headers[1] = header("content-type", "application/grpc");
    headers[2] = header("grpc-accept-encoding", "identity");
    return 3;
}

size_t metadata_trailers(const CallStatus *status, nghttp2_nv *headers) {
    size_t count = 0;
    headers[count++] = header("grpc-status", status->code);
    if (*status->message)
        headers[count++] = header("grpc-message", status->message);
    if (*status->etag)
        headers[count++] = header("etag", status->etag);
    return count;
}
