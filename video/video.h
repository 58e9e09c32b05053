// Reading videos and cameras. FFmpeg's libraries are large, so they are in a module that is loaded on first
// use.
#ifndef OFFRAMP_VIDEO_VIDEO_H
#define OFFRAMP_VIDEO_VIDEO_H

#include <sys/queue.h>

#include "engine/vision/decode.h"

enum { VIDEO_MAX_PIXELS = 8192 * 4352 };

// An input and a decoder each belong to one thread at a time. Neither needs the other to stay open.
typedef struct VideoInput VideoInput;
typedef struct VideoDecoder VideoDecoder;

typedef enum { VIDEO_FILE, VIDEO_HTTP, VIDEO_RTSP } VideoProtocol;

// An input can open nothing but its own protocol, wherever it is redirected, and playlists are refused.
typedef struct {
    VideoProtocol protocol;
    const char *location; // A path or a URL. No message repeats it.
    bool trusts_any_certificate;
    bool skips_deblocking; // Faster, but errors build up until the next key frame.
    int decoding_threads;  // Each past the first delays the pictures by a frame.
    // NULL, or asked about ten times a second while a call waits. True ends it with OFFRAMP_CANCELLED.
    bool (*should_stop)(void *context);
    void *context;
} VideoRequest;

typedef struct {
    const char *codec; // It lasts for ever.
    bool is_recording; // It comes as fast as it is read, where a camera sets its own pace.
} VideoInfo;

// One compressed frame.
typedef struct VideoPacket {
    size_t bytes;
    double time_ms;                 // When it is to be decoded, on the video's own clock.
    bool is_key;                    // Decoding can start here.
    bool is_hidden;                 // It gives no picture, because an edit has cut it out.
    STAILQ_ENTRY(VideoPacket) link; // For its owner.
} VideoPacket;

typedef struct {
    YuvImage image;
    bool is_intra; // It was coded with no other picture.
} VideoPicture;

// Each close and free accepts NULL.
typedef struct {
    OfframpStatus (*open)(const VideoRequest *request, VideoInput **input, VideoDecoder **decoder,
                          VideoInfo *info);
    void (*close_input)(VideoInput *input);
    void (*close_decoder)(VideoDecoder *decoder);

    // The packet is NULL at the end.
    OfframpStatus (*read)(VideoInput *input, VideoPacket **packet);
    void (*free_packet)(VideoPacket *packet);

    // NULL says that no packet follows. A damaged packet fails, but later ones may still be sent.
    OfframpStatus (*send)(VideoDecoder *decoder, const VideoPacket *packet);
    // The picture is NULL when the decoder needs another packet. It outlasts the decoder.
    OfframpStatus (*receive)(VideoDecoder *decoder, VideoPicture **picture);
    // Forgets every packet, so that decoding can go on from another key frame.
    void (*reset)(VideoDecoder *decoder);
    void (*free_picture)(VideoPicture *picture);
} VideoLibrary;

// Any thread may call it.
OfframpStatus video_library(const VideoLibrary **library);

// What the module uses of the program. Images are read by the engine, so that a camera's are read as any are.
typedef struct {
    void (*set_message)(const char *format, ...);
    __typeof__(decode_recognise) *recognise;
    __typeof__(decode_planes) *decode_planes;
} VideoHost;

// The module's one export, named VIDEO_ENTRY.
typedef const VideoLibrary *VideoEntry(const VideoHost *program);
#define VIDEO_ENTRY "offramp_video_entry"

#endif
