// The folder that `detect --draw` fills.
#ifndef OFFRAMP_CLI_DRAWINGS_H
#define OFFRAMP_CLI_DRAWINGS_H

#include "pipeline/worker.h"
#include "profiler/files.h"

typedef struct Drawings Drawings;

// Makes the folder if it is missing. No drawing will replace one of the `inputs`, or another drawing.
OfframpStatus drawings_open(const char *folder, const Strings *inputs, Drawings **drawings);
void drawings_close(Drawings *drawings);

// Writes the frame at its full size as a JPEG, named after `input` and, unless it is 0, `frame_number`.
OfframpStatus drawings_add(Drawings *drawings, const char *input, int frame_number, const Frame *frame,
                           const PipelineAnswer *answer, const char *const *labels);

#endif
