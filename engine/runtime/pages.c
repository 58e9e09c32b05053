#include "engine/runtime/pages.h"

#include <stdint.h>
#include <sys/mman.h>

#include "base/fail.h"
#include "base/numbers.h"

#define HUGE_PAGE_BYTES ((size_t)2 << 20)

OfframpStatus pages_reserve(Pages *pages, size_t bytes) {
    if (bytes <= pages->bytes)
        return OFFRAMP_OK;
    bytes = ROUND_UP(bytes, HUGE_PAGE_BYTES);
    char *mapping =
        mmap(NULL, bytes + HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return FAIL(OFFRAMP_NO_MEMORY, "out of memory for %zu MiB", bytes >> 20);
    pages_free(pages);
    *pages = (Pages){mapping + (-(uintptr_t)mapping & (HUGE_PAGE_BYTES - 1)), bytes, mapping};
    madvise(pages->memory, bytes, MADV_HUGEPAGE);
    return OFFRAMP_OK;
}

void pages_free(Pages *pages) {
    if (pages->mapping)
        munmap(pages->mapping, pages->bytes + HUGE_PAGE_BYTES);
    *pages = (Pages){0};
}
