// Many allocations with one owner, freed together.
#ifndef OFFRAMP_BASE_REGION_H
#define OFFRAMP_BASE_REGION_H

#include <stddef.h>

// A zeroed Region is empty and ready. It is not thread-safe.
typedef struct {
    struct RegionBlock *blocks;
    char *spare;
    size_t spare_bytes;
} Region;

// Zeroed memory, aligned to a cache line if it fills one and to 16 bytes otherwise. NULL if there is none.
void *region_alloc(Region *region, size_t count, size_t size);
void *region_copy(Region *region, const void *bytes, size_t size);
char *region_string(Region *region, const char *text);
void region_free(Region *region);

#define REGION_NEW(region, type, count) ((type *)region_alloc(region, (size_t)(count), sizeof(type)))

#endif
