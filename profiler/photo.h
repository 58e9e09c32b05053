// Frames that come from files.
#ifndef OFFRAMP_PROFILER_PHOTO_H
#define OFFRAMP_PROFILER_PHOTO_H

#include "base/region.h"
#include "pipeline/worker.h"

// Reads and probes a file. Its bytes live in the region.
OfframpStatus photo_read(Region *region, const char *path, Frame *frame);

#endif
