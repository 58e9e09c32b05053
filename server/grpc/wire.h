// A socket that never blocks, with or without TLS.
#ifndef OFFRAMP_SERVER_GRPC_WIRE_H
#define OFFRAMP_SERVER_GRPC_WIRE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "server/access/tls.h"

typedef struct {
    int socket;
    gnutls_session_t tls; // NULL for plain text.
    bool is_shaking_hands;
} Wire;

// `tls` may be NULL. Close it after a failure too.
bool wire_open(Wire *wire, int socket, const Tls *tls);
void wire_close(Wire *wire);

// Each gives the bytes that it moved, which may be none, or -1 if the connection is over. After a write of
// none, the next must begin with the same bytes.
ssize_t wire_read(Wire *wire, uint8_t *bytes, size_t room);
ssize_t wire_write(Wire *wire, const void *bytes, size_t size);

// Whether the socket should be watched for room to write.
bool wire_awaits_room(const Wire *wire, bool has_unsent);

#endif
