// Passing a frame to a peer in place of the queue, and taking it back.
#ifndef OFFRAMP_SERVER_NODE_OFFLOAD_H
#define OFFRAMP_SERVER_NODE_OFFLOAD_H

#include "server/node/state.h"

// With the lock held: queues a frame, refuses it, or finds it a peer and sets `is_away`.
OfframpStatus offload_or_queue(Node *node, Job *job);

// For a frame that is away, once the lock is free.
void offload_send(Node *node, Job *job);

#endif
