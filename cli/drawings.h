// The folder that `detect --draw` fills.
#ifndef OFFRAMP_CLI_DRAWINGS_H
#define OFFRAMP_CLI_DRAWINGS_H

#include "pipeline/worker.h"
#include "profiler/files.h"

typedef struct Drawings Drawings;

// Makes the folder if it is missing. No drawing will replace one of the `inputs`, or another drawing.
OfframpStatus drawings_open(const char *folder, const Strings *inputs, Drawings **drawings);
void drawings_close(Drawings *drawings);

// A JPEG file. It starts zeroed, and may be made again and again.
typedef struct {
    char *bytes;
    size_t size;
    OfframpDecoder *decoder;
} Drawing;

void drawing_free(Drawing *drawing);

// The frame at its full size, with its boxes. Any number of threads may draw at once.
OfframpStatus drawing_make(const Frame *frame, const PipelineAnswer *answer, const char *const *labels,
                           Drawing *drawing);

// Names the file after `input` and, unless it is 0, `frame_number`.
OfframpStatus drawings_add(Drawings *drawings, const char *input, int frame_number, const Drawing *drawing);

#endif
