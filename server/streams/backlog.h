// The packets that lead to a camera's newest frame. Nothing is decoded until a frame is wanted, and a key
// frame makes all before it needless. So MJPEG is decoded only at the rate of detection.
#ifndef OFFRAMP_SERVER_STREAMS_BACKLOG_H
#define OFFRAMP_SERVER_STREAMS_BACKLOG_H

#include "video/video.h"

typedef struct {
    STAILQ_HEAD(, VideoPacket) packets;
    int count;
    size_t bytes;
    int64_t first_number; // Of the first packet's frame. They count from 1.
    bool follows_gap;     // The packet before the first was never decoded.
} Batch;

typedef struct {
    const VideoLibrary *video;
    Batch batch;
    int64_t frames;
    int patience;  // How many more packets to drop while a key frame is awaited.
    bool may_skip; // Whether decoding can start afresh at the next key frame. The decoder's owner sets it.
} Backlog;

// Neither a backlog nor a batch can be moved.
void backlog_init(Backlog *backlog, const VideoLibrary *video);
void backlog_clear(Backlog *backlog);

// It takes the packet.
void backlog_add(Backlog *backlog, VideoPacket *packet);

// Hands over every packet, for the caller to free.
void backlog_take(Backlog *backlog, Batch *batch);

#endif
