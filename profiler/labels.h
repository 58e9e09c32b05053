// Class names: reading them from a file, and telling when two mean the same.
#ifndef OFFRAMP_PROFILER_LABELS_H
#define OFFRAMP_PROFILER_LABELS_H

#include "profiler/files.h"

// One label a line. Lines that are all numbered ("0 person") lose their numbers, and a class that they skip
// is named by its own.
OfframpStatus labels_read(Region *region, const char *path, Strings *labels);

// The index of the label that means `name`, or -1. Case, spaces and punctuation do not count, and VOC's
// spellings match COCO's.
int labels_find(const char *const *labels, int count, const char *name);

// The first few labels, for a message.
enum { LIST_BYTES = 256 };
const char *join_some(const char *const *labels, int count, char list[LIST_BYTES]);

#endif
