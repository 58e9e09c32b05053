#include "server/grpc/fifo.h"

#include <stdlib.h>
#include <string.h>

uint8_t *fifo_extend(Fifo *fifo, size_t size) {
    const size_t needed = fifo->size + size;
    if (!fifo->memory || (size_t)(fifo->bytes - fifo->memory) + needed > fifo->capacity) {
        uint8_t *memory = malloc(2 * needed);
        if (!memory)
            return NULL;
        if (fifo->memory)
            memcpy(memory, fifo->bytes, fifo->size);
        free(fifo->memory);
        *fifo = (Fifo){memory, memory, fifo->size, 2 * needed};
    }
    fifo->size = needed;
    return fifo->bytes + needed - size;
}

void fifo_drop(Fifo *fifo, size_t size) {
    if (size < fifo->size) {
        fifo->bytes += size;
        fifo->size -= size;
        return;
    }
    free(fifo->memory);
    *fifo = (Fifo){0};
}
