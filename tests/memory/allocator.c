#include "tests/memory/allocator.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/region.h"

static long countdown = -1; // Below zero once the failure has come.
static int mappings;

void allocator_fail_after(long count) {
    json_set_alloc_funcs(malloc, free);
    countdown = count;
}

bool allocator_has_failed(void) {
    return countdown < 0;
}

int allocator_mappings(void) {
    return mappings;
}

static bool must_fail(void) {
    if (countdown-- != 0)
        return false;
    errno = ENOMEM;
    return true;
}

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses,cert-dcl37-c,cert-dcl51-cpp)
#define WRAP(function, parameters, arguments)                                                                \
    void *__real_##function parameters;                                                                      \
    void *__wrap_##function parameters {                                                                     \
        return must_fail() ? NULL : __real_##function arguments;                                             \
    }

WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t count, size_t size), (count, size))
WRAP(realloc, (void *old, size_t size), (old, size))
WRAP(reallocarray, (void *old, size_t count, size_t size), (old, count, size))
WRAP(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
WRAP(strdup, (const char *text), (text))
WRAP(region_alloc, (Region * region, size_t count, size_t size), (region, count, size))
WRAP(region_copy, (Region * region, const void *bytes, size_t size), (region, bytes, size))
WRAP(region_string, (Region * region, const char *text), (region, text))

__typeof__(mmap) __real_mmap;
__typeof__(munmap) __real_munmap;

void *__wrap_mmap(void *address, size_t size, int protection, int flags, int file, off_t offset) {
    void *mapping = must_fail() ? MAP_FAILED : __real_mmap(address, size, protection, flags, file, offset);
    mappings += mapping != MAP_FAILED;
    return mapping;
}

int __wrap_munmap(void *address, size_t size) {
    mappings--;
    return __real_munmap(address, size);
}
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses,cert-dcl37-c,cert-dcl51-cpp)
