// What the module's own files share. video.h describes each function.
#ifndef OFFRAMP_VIDEO_MODULE_MODULE_H
#define OFFRAMP_VIDEO_MODULE_MODULE_H

#include <libavformat/avformat.h>

#include "base/fail.h"
#include "video/video.h"

typedef struct {
    VideoPacket packet; // First, so that one can be cast to the other.
    AVPacket *data;
} Packet;

extern const VideoHost *host;

// The failure for one of FFmpeg's error codes.
OfframpStatus fail_with_code(int code);

OfframpStatus input_open(const VideoRequest *request, VideoInput **input, VideoDecoder **decoder,
                         VideoInfo *info);
void input_close(VideoInput *input);
OfframpStatus input_read(VideoInput *input, VideoPacket **packet);
void packet_free(VideoPacket *packet);

// With no stream, each packet is an image file.
OfframpStatus decoder_open(const AVStream *stream, const VideoRequest *request, VideoDecoder **decoder);
void decoder_close(VideoDecoder *decoder);
OfframpStatus decoder_send(VideoDecoder *decoder, const VideoPacket *packet);
OfframpStatus decoder_receive(VideoDecoder *decoder, VideoPicture **picture);
void decoder_reset(VideoDecoder *decoder);

struct SwsContext;
// It takes the frame. The converter is made on first need, and is kept for the next frame.
OfframpStatus picture_of_frame(AVFrame *frame, int orientation, struct SwsContext **converter,
                               VideoPicture **picture);
OfframpStatus picture_of_file(const AVPacket *file, VideoPicture **picture);
void picture_free(VideoPicture *picture);

#endif
