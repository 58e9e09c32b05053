// Bytes that wait their turn. A zeroed Fifo is empty.
#ifndef OFFRAMP_SERVER_GRPC_FIFO_H
#define OFFRAMP_SERVER_GRPC_FIFO_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint8_t *memory, *bytes;
    size_t size, capacity;
} Fifo;

// Adds room for the caller to fill, or gives NULL if there is no memory.
uint8_t *fifo_extend(Fifo *fifo, size_t size);

// Takes bytes from the front. An empty Fifo holds no memory.
void fifo_drop(Fifo *fifo, size_t size);

#endif
