// gRPC's messages on a stream of bytes: each is a flag, a length of four bytes, and protobuf.
#ifndef OFFRAMP_SERVER_GRPC_FRAMING_H
#define OFFRAMP_SERVER_GRPC_FRAMING_H

#include "server/grpc/fifo.h"
#include "server/node/node.h"

enum { PREFIX_BYTES = 5 };
// After a message, so that bare pixels in it have room for a file's header.
enum { SPARE_BYTES = 64 };

// A message that is arriving. A zeroed one has not begun.
typedef struct {
    uint8_t prefix[PREFIX_BYTES];
    size_t received; // The prefix too.
    double began_at;
    uint8_t *bytes;
    size_t reserved; // Of the node's memory.
    bool is_dropped; // The node had no room for it, so the rest is only counted.
} Incoming;

// Takes bytes up to the end of the message, and says how many. It fails with OFFRAMP_TOO_LARGE, from the
// prefix alone, or with OFFRAMP_UNSUPPORTED for a message that is compressed.
OfframpStatus incoming_add(Incoming *incoming, Node *node, size_t most_bytes, const uint8_t *bytes,
                           size_t size, size_t *taken);
bool incoming_is_whole(const Incoming *incoming);

// As its prefix states it.
size_t incoming_size(const Incoming *incoming);

void incoming_clear(Incoming *incoming, Node *node);

// False if there is no memory.
bool framing_write(Fifo *to, const ProtobufCMessage *message);

#endif
