// Every picture of a video file, in order.
#ifndef OFFRAMP_VIDEO_CLIP_H
#define OFFRAMP_VIDEO_CLIP_H

#include "video/video.h"

// It belongs to one thread at a time. Failures do not name the file.
typedef struct Clip Clip;

OfframpStatus clip_open(const char *path, int threads, Clip **opened);
void clip_close(Clip *clip);

// The picture lasts until the next call, and is NULL at the end. Damage is a failure only then, after every
// picture that could be decoded.
OfframpStatus clip_next(Clip *clip, const YuvImage **picture);

// It decodes nothing, so a damaged video may give fewer pictures than this.
OfframpStatus clip_count_frames(const char *path, int *count);

#endif
