// What opening an input and reading it share.
#ifndef OFFRAMP_VIDEO_MODULE_INPUT_H
#define OFFRAMP_VIDEO_MODULE_INPUT_H

#include "video/module/stills.h"

struct VideoInput {
    VideoRequest request;
    bool is_recording;
    AVIOContext *body;       // NULL for RTSP.
    AVFormatContext *format; // NULL if the body is of `stills`.
    AVStream *stream;
    Stills stills;
    double frame_ms, next_time_ms;
    int64_t packets;
    int64_t closed_by; // 0 until it is closing.
};

// For FFmpeg to ask. `context` is the input.
int input_is_interrupted(void *context);

#endif
