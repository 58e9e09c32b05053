// What the fuzz targets share.
#ifndef OFFRAMP_TESTS_FUZZ_HARNESS_H
#define OFFRAMP_TESTS_FUZZ_HARNESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "base/region.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

_Noreturn void report_broken(const char *file, int line, const char *property);
#define REQUIRE(property) ((property) ? (void)0 : report_broken(__FILE__, __LINE__, #property))

// Whether a call worked. One that fails must leave a message of its own.
#define ACCEPTS(call) (fail_set_message("%s", ""), judge(__FILE__, __LINE__, (call)))
bool judge(const char *file, int line, OfframpStatus status);

// A copy that ends at the first NUL, with nothing readable after it. The caller frees it.
char *text_of(const uint8_t *data, size_t size);

// Writes a file in a folder of this process's own, and gives its path, which lasts until the next call.
const char *scratch_file(const char *name, const void *data, size_t size);
const char *scratch_folder(void);

// From 0 to `count` - 1.
size_t pick(unsigned *seed, size_t count);

// Numbers that lie at an edge of some range.
int64_t pick_integer(unsigned *seed);
double pick_real(unsigned *seed);

// Changes one value if `data` is JSON, and otherwise some bytes. It gives the new size.
size_t mutate_json(uint8_t *data, size_t size, size_t room, unsigned *seed);

// The same for what follows the first byte, with which targets choose a parser.
size_t mutate_chosen(uint8_t *data, size_t size, size_t room, unsigned *seed);

#endif
