// The photo that is built into the program, for timing.
#ifndef OFFRAMP_PIPELINE_SAMPLE_H
#define OFFRAMP_PIPELINE_SAMPLE_H

#include <stddef.h>

// The bytes of pipeline/sample.jpg.
const void *sample_photo(size_t *size);

#endif
