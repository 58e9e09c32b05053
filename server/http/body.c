#include "server/http/body.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "server/store/folder.h"

enum { MOST_DROPPED_BYTES = 128 << 20 };

// Bodies whose key is still to be read from them, over all connections.
static atomic_size_t unproven_bytes;

static size_t spool_limit(const Exchange *exchange) {
    return exchange->route.method ? exchange->route.method->most_spooled_bytes : 0;
}

static size_t stated_length(const Exchange *exchange) {
    const char *length = exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_LENGTH);
    return length ? strtoul(length, NULL, 10) : 0;
}

static OfframpStatus check_size(const Exchange *exchange, size_t size) {
    const size_t most = MAX(MAX(exchange->route.most_body_bytes, spool_limit(exchange)), API_PLAIN_BYTES);
    if (size <= most)
        return OFFRAMP_OK;
    return FAIL(OFFRAMP_TOO_LARGE, "the body is larger than the limit of %zu %s",
                most >> 20 ? most >> 20 : most >> 10, most >> 20 ? "MiB" : "KiB");
}

OfframpStatus body_check_headers(const Exchange *exchange) {
    const char *encoding = exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_ENCODING);
    if (encoding && strcasecmp(encoding, "identity") != 0)
        return FAIL(OFFRAMP_UNSUPPORTED, "the body has the Content-Encoding %.20s; send it plain", encoding);
    // libmicrohttpd would take the body of any other to last until the connection closes.
    const char *transfer = exchange_header(exchange, MHD_HTTP_HEADER_TRANSFER_ENCODING);
    if (transfer && strcasecmp(transfer, "chunked") != 0)
        return FAIL(OFFRAMP_UNSUPPORTED, "the Transfer-Encoding may be chunked, and not %.20s", transfer);
    return check_size(exchange, stated_length(exchange));
}

static OfframpStatus spool(Exchange *exchange, const char *bytes, size_t size) {
    if (!exchange->spool) {
        char path[PATH_MAX];
        int file;
        TRY(folder_new_file(node_options(exchange->node)->state_dir, "body.", path, &file));
        unlink(path);
        exchange->spool = file;
    }
    return file_write(exchange->spool, bytes, size);
}

// Whoever has shown no key must not be able to take the memory of those who have.
static OfframpStatus count_unproven(Exchange *exchange, size_t size) {
    exchange->unproven_size += size;
    if (atomic_fetch_add(&unproven_bytes, size) + size > node_options(exchange->node)->frame_bytes / 4)
        return FAIL(OFFRAMP_BUSY, "forms with their key inside are using their quarter of --frame-memory");
    return OFFRAMP_OK;
}

// Only bytes that have come are reserved, so clients that stall hold no more than they have sent. The rest of
// the buffer is untouched, and takes no memory.
static OfframpStatus keep(Exchange *exchange, const char *bytes, size_t size) {
    TRY(check_size(exchange, exchange->received));
    if (spool_limit(exchange))
        return spool(exchange, bytes, size);
    TRY(node_check_slow_body(exchange->node, exchange->call.frame.arrived_at));
    if (!exchange->is_authorized)
        TRY(count_unproven(exchange, size));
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
        return exchange->received < spool_limit(exchange) + MOST_DROPPED_BYTES;
    exchange->body_status = keep(exchange, bytes, size);
    if (exchange->body_status == OFFRAMP_OK)
        return true;
    body_free(exchange);
    exchange->body_message = region_string(&exchange->region, offramp_error());
    return exchange->body_message != NULL;
}

void body_finish(Exchange *exchange) {
    if (!exchange->spool)
        return;
    void *mapped = mmap(NULL, exchange->received, PROT_READ | PROT_WRITE, MAP_SHARED, exchange->spool, 0);
    if (mapped == MAP_FAILED) {
        exchange->body_status = OFFRAMP_NO_MEMORY;
        exchange->body_message = "out of memory";
        return;
    }
    exchange->body = mapped;
    exchange->size = exchange->received;
}

void body_free(Exchange *exchange) {
    if (exchange->spool) {
        if (exchange->body)
            munmap(exchange->body, exchange->size);
        close(exchange->spool);
    } else {
        free(exchange->body);
        node_release_bytes(exchange->node, exchange->size);
    }
    atomic_fetch_sub(&unproven_bytes, exchange->unproven_size);
    exchange->spool = 0;
    exchange->unproven_size = 0;
    exchange->body = NULL;
    exchange->size = exchange->capacity = 0;
}
