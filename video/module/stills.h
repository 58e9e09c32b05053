// Image files over HTTP: the parts of an MJPEG stream, or a snapshot. FFmpeg's reader of parts gives up at
// the first header that is missing or misspelt, and cameras have many.
#ifndef OFFRAMP_VIDEO_MODULE_STILLS_H
#define OFFRAMP_VIDEO_MODULE_STILLS_H

#include "video/module/module.h"

enum { PART_LINE_BYTES = 128 };

// It starts zeroed, but for `is_multipart`.
typedef struct {
    bool is_multipart;
    char boundary[PART_LINE_BYTES]; // As the body spells it, which the reply's header may not.
    bool is_past_boundary;          // It has been read, to find the end of the last part.
} Stills;

// As av_read_frame.
int stills_read(Stills *stills, AVIOContext *body, AVPacket *packet);

#endif
