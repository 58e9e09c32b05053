#include "server/grpc/framing.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/fail.h"
#include "base/numbers.h"

// A message this small is not counted, so that probes and budgets get through when frames fill the memory.
enum { UNCOUNTED_BYTES = 1024 };

size_t incoming_size(const Incoming *incoming) {
    uint32_t size;
    memcpy(&size, incoming->prefix + 1, sizeof size);
    return be32toh(size);
}

bool incoming_is_whole(const Incoming *incoming) {
    return incoming->received >= PREFIX_BYTES && incoming->received - PREFIX_BYTES == incoming_size(incoming);
}

static OfframpStatus begin_body(Incoming *incoming, size_t most_bytes) {
    const size_t size = incoming_size(incoming);
    if (incoming->prefix[0] != 0)
        return FAIL(OFFRAMP_UNSUPPORTED, "the message is compressed; send it plain");
    if (size > most_bytes)
        return FAIL(OFFRAMP_TOO_LARGE, "the message has %zu bytes, and the limit is %zu", size, most_bytes);
    // Its pages take no memory until bytes arrive.
    incoming->bytes = malloc(size + SPARE_BYTES);
    return incoming->bytes ? OFFRAMP_OK : FAIL_NO_MEMORY();
}

static void free_body(Incoming *incoming, Node *node) {
    free(incoming->bytes);
    node_release_bytes(node, incoming->reserved);
    incoming->bytes = NULL;
    incoming->reserved = 0;
}

static void add_to_body(Incoming *incoming, Node *node, const uint8_t *bytes, size_t size) {
    const size_t counted = incoming_size(incoming) > UNCOUNTED_BYTES ? size : 0;
    if (incoming->is_dropped || node_reserve_bytes(node, counted) != OFFRAMP_OK) {
        incoming->is_dropped = true;
        free_body(incoming, node);
        return;
    }
    incoming->reserved += counted;
    memcpy(incoming->bytes + incoming->received - PREFIX_BYTES, bytes, size);
}

OfframpStatus incoming_add(Incoming *incoming, Node *node, size_t most_bytes, const uint8_t *bytes,
                           size_t size, size_t *taken) {
    if (incoming->received == 0)
        incoming->began_at = clock_ms();
    if (incoming->received < PREFIX_BYTES) {
        *taken = MIN(size, PREFIX_BYTES - incoming->received);
        memcpy(incoming->prefix + incoming->received, bytes, *taken);
    } else {
        *taken = MIN(size, PREFIX_BYTES + incoming_size(incoming) - incoming->received);
        add_to_body(incoming, node, bytes, *taken);
    }
    incoming->received += *taken;
    return incoming->received == PREFIX_BYTES ? begin_body(incoming, most_bytes) : OFFRAMP_OK;
}

void incoming_clear(Incoming *incoming, Node *node) {
    free_body(incoming, node);
    *incoming = (Incoming){0};
}

bool framing_write(Fifo *to, const ProtobufCMessage *message) {
    const size_t size = protobuf_c_message_get_packed_size(message);
    const uint32_t stated = htobe32((uint32_t)size);
    uint8_t *bytes = fifo_extend(to, PREFIX_BYTES + size);
    if (!bytes)
        return false;
    bytes[0] = 0;
    memcpy(bytes + 1, &stated, sizeof stated);
    protobuf_c_message_pack(message, bytes + PREFIX_BYTES);
    return true;
}
