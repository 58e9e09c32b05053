// The node's one allowance for request bodies and decoding.
#include "base/clock.h"
#include "base/fail.h"
#include "server/node/state.h"

enum { SLOW_BODY_MS = 10000 };

OfframpStatus node_reserve_bytes(Node *node, size_t bytes) {
    size_t held = atomic_load(&node->frame_bytes);
    do {
        if (bytes > node->options.frame_bytes - held) {
            atomic_store(&node->starved_at, clock_ms());
            return FAIL(OFFRAMP_BUSY, "other frames are using the node's %zu MB of --frame-memory",
                        node->options.frame_bytes / 1000000);
        }
    } while (!atomic_compare_exchange_weak(&node->frame_bytes, &held, held + bytes));
    return OFFRAMP_OK;
}

void node_release_bytes(Node *node, size_t bytes) {
    atomic_fetch_sub(&node->frame_bytes, bytes);
}

OfframpStatus node_check_slow_body(const Node *node, double began_at) {
    if (atomic_load(&node->starved_at) - began_at > SLOW_BODY_MS)
        return FAIL(OFFRAMP_BUSY, "the frame has taken over %d s to arrive, and others need its memory",
                    SLOW_BODY_MS / 1000);
    return OFFRAMP_OK;
}
