// Stands between our code, with jansson, and every way that it has of getting memory.
#ifndef OFFRAMP_TESTS_MEMORY_ALLOCATOR_H
#define OFFRAMP_TESTS_MEMORY_ALLOCATOR_H

#include <stdbool.h>

// Lets this many allocations pass, fails one, and lets the rest pass.
void allocator_fail_after(long count);
bool allocator_has_failed(void);

// Those that are still mapped, which LeakSanitizer cannot see.
int allocator_mappings(void);

#endif
