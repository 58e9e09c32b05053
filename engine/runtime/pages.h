// Large memory on huge pages: weights and maps are swept too fast for the TLB to cover them in small ones.
#ifndef OFFRAMP_ENGINE_RUNTIME_PAGES_H
#define OFFRAMP_ENGINE_RUNTIME_PAGES_H

#include <stddef.h>

#include "base/status.h"

// Zeroed Pages are empty and ready.
typedef struct {
    void *memory;
    size_t bytes;
    void *mapping;
} Pages;

// Makes room for at least this many bytes. If that takes new memory, it is zeroed and the old is lost.
OfframpStatus pages_reserve(Pages *pages, size_t bytes);
void pages_free(Pages *pages);

#endif
