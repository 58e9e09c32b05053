#include "server/http/body.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/fail.h"
#include "base/numbers.h"

enum { MOST_DROPPED_BYTES = 128 << 20 };

static size_t stated_length(const Exchange *exchange) {
    const char *length = exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_LENGTH);
    return length ? strtoul(length, NULL, 10) : 0;
}

static OfframpStatus check_size(const Exchange *exchange, size_t size) {
    const size_t most = exchange->route.most_body_bytes ? exchange->route.most_body_bytes : API_PLAIN_BYTES;
    if (size <= most)
        return OFFRAMP_OK;
    return FAIL(OFFRAMP_TOO_LARGE, "the body is larger than the limit of %zu %s",
                most >> 20 ? most >> 20 : most >> 10, most >> 20 ? "MiB" : "KiB");
}

OfframpStatus body_check_headers(const Exchange *exchange) {
    const char *encoding = exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_ENCODING);
    if (encoding && strcasecmp(encoding, "identity") != 0)
        return FAIL(OFFRAMP_UNSUPPORTED, "the body has the Content-Encoding %.20s; send it plain", encoding);
    return check_size(exchange, stated_length(exchange));
}

// Only bytes that have come are reserved, so clients that stall hold no more than they have sent. The rest of
// the buffer is untouched, and takes no memory.
static OfframpStatus keep(Exchange *exchange, const char *bytes, size_t size) {
    TRY(check_size(exchange, exchange->received));
    if (exchange->received > exchange->capacity) {
        const size_t stated = stated_length(exchange);
        const size_t capacity = stated >= exchange->received ? stated : 2 * exchange->received;
        char *grown = realloc(exchange->body, capacity);
        if (!grown)
            return FAIL_NO_MEMORY();
        exchange->body = grown;
        exchange->capacity = capacity;
    }
    TRY(node_reserve_bytes(exchange->node, size));
    memcpy(exchange->body + exchange->size, bytes, size);
    exchange->size += size;
    return OFFRAMP_OK;
}

bool body_add(Exchange *exchange, const char *bytes, size_t size) {
    exchange->received += size;
    if (exchange->body_status != OFFRAMP_OK)
        return exchange->received < MOST_DROPPED_BYTES;
    exchange->body_status = keep(exchange, bytes, size);
    if (exchange->body_status == OFFRAMP_OK)
        return true;
    body_free(exchange);
    exchange->body_message = region_string(&exchange->region, offramp_error());
    return exchange->body_message != NULL;
}

void body_free(Exchange *exchange) {
    free(exchange->body);
    node_release_bytes(exchange->node, exchange->size);
    exchange->body = NULL;
    exchange->size = exchange->capacity = 0;
}
