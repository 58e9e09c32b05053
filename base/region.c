#include "base/region.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

enum { LINE_BYTES = 64, SMALL_ALIGNMENT = 16, BLOCK_BYTES = 32 * 1024 };

// AddressSanitizer sees only whole blocks, so it is told of a gap after each allocation.
#ifdef REGION_HAS_GAPS
#include <sanitizer/asan_interface.h>
enum { GAP_BYTES = 16 };
#else
#define ASAN_POISON_MEMORY_REGION(memory, bytes) (void)0
enum { GAP_BYTES = 0 };
#endif

struct RegionBlock {
    struct RegionBlock *next;
};

static size_t padding_to(const char *address, size_t alignment) {
    return -(uintptr_t)address & (alignment - 1);
}

static char *add_block(Region *region, size_t bytes) {
    struct RegionBlock *block = calloc(1, sizeof *block + LINE_BYTES + bytes);
    if (!block)
        return NULL;
    block->next = region->blocks;
    region->blocks = block;
    char *start = (char *)(block + 1);
    return start + padding_to(start, LINE_BYTES);
}

static char *take(Region *region, size_t bytes) {
    if (bytes > BLOCK_BYTES / 4)
        return add_block(region, bytes);
    size_t padding = padding_to(region->spare, bytes < LINE_BYTES ? SMALL_ALIGNMENT : LINE_BYTES);
    if (!region->spare || padding + bytes > region->spare_bytes) {
        char *block = add_block(region, BLOCK_BYTES);
        if (!block)
            return NULL;
        region->spare = block;
        region->spare_bytes = BLOCK_BYTES;
        padding = 0;
    }
    char *memory = region->spare + padding;
    region->spare = memory + bytes;
    region->spare_bytes -= padding + bytes;
    return memory;
}

void *region_alloc(Region *region, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        return NULL;
    char *memory = take(region, bytes + GAP_BYTES);
    if (memory)
        ASAN_POISON_MEMORY_REGION(memory + bytes, GAP_BYTES);
    return memory;
}

void *region_copy(Region *region, const void *bytes, size_t size) {
    void *copy = region_alloc(region, size, 1);
    return copy && size ? memcpy(copy, bytes, size) : copy;
}

char *region_string(Region *region, const char *text) {
    return region_copy(region, text, strlen(text) + 1);
}

void region_free(Region *region) {
    while (region->blocks) {
        struct RegionBlock *next = region->blocks->next;
        free(region->blocks);
        region->blocks = next;
    }
    *region = (Region){0};
}
