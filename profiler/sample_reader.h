// A data set's samples as frames, whether they are image files or lie in videos.
#ifndef OFFRAMP_PROFILER_SAMPLE_READER_H
#define OFFRAMP_PROFILER_SAMPLE_READER_H

#include "pipeline/frame.h"
#include "profiler/dataset.h"
#include "video/clip.h"

// One thread's. It keeps its place in a video, so it is fastest in the data set's order. Zeroed, it is ready.
typedef struct {
    const char *path;
    Clip *clip;
    int frames_read;
    const YuvImage *picture;
} SampleReader;

// The frame lasts as long as the region, and until the reader's next use.
OfframpStatus sample_read(SampleReader *reader, Region *region, const Sample *sample, Frame *frame);
void sample_reader_close(SampleReader *reader);

#endif
