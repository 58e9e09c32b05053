#include "video/clip.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/fail.h"
#include "base/numbers.h"

enum { MOST_DECODING_THREADS = 4 };

struct Clip {
    const VideoLibrary *video;
    VideoInput *input;
    VideoDecoder *decoder;
    VideoPicture *picture;
    bool has_ended;
    OfframpStatus damage; // The first, with its message.
    char message[256];
};

static OfframpStatus start(Clip *clip, const char *path, int threads) {
    TRY(video_library(&clip->video));
    const VideoRequest request = {VIDEO_FILE, path, .decoding_threads = MIN(threads, MOST_DECODING_THREADS)};
    VideoInfo info;
    return clip->video->open(&request, &clip->input, &clip->decoder, &info);
}

OfframpStatus clip_open(const char *path, int threads, Clip **opened) {
    Clip *clip = calloc(1, sizeof *clip);
    const OfframpStatus status = clip ? start(clip, path, threads) : FAIL_NO_MEMORY();
    if (status == OFFRAMP_OK)
        *opened = clip;
    else
        free(clip);
    return status;
}

void clip_close(Clip *clip) {
    if (!clip)
        return;
    clip->video->free_picture(clip->picture);
    clip->video->close_decoder(clip->decoder);
    clip->video->close_input(clip->input);
    free(clip);
}

static bool went_well(Clip *clip, OfframpStatus status) {
    if (status != OFFRAMP_OK && clip->damage == OFFRAMP_OK) {
        clip->damage = status;
        snprintf(clip->message, sizeof clip->message, "%s", offramp_error());
    }
    return status == OFFRAMP_OK;
}

static void feed(Clip *clip) {
    VideoPacket *packet;
    went_well(clip, clip->video->read(clip->input, &packet));
    went_well(clip, clip->video->send(clip->decoder, packet));
    clip->has_ended = !packet;
    clip->video->free_packet(packet);
}

OfframpStatus clip_next(Clip *clip, const YuvImage **picture) {
    *picture = NULL;
    clip->video->free_picture(clip->picture);
    for (;;) {
        const OfframpStatus status = clip->video->receive(clip->decoder, &clip->picture);
        if (clip->picture) {
            *picture = &clip->picture->image;
            return OFFRAMP_OK;
        }
        if (status == OFFRAMP_NO_MEMORY)
            return status;
        if (!went_well(clip, status))
            continue;
        if (clip->has_ended)
            return clip->damage == OFFRAMP_OK ? OFFRAMP_OK : FAIL(clip->damage, "%s", clip->message);
        feed(clip);
    }
}

OfframpStatus clip_count_frames(const char *path, int *count) {
    Clip *clip;
    TRY(clip_open(path, 1, &clip));
    *count = 0;
    VideoPacket *packet;
    bool has_key = false;
    while (*count < INT_MAX && clip->video->read(clip->input, &packet) == OFFRAMP_OK && packet) {
        // A recorder's file may begin between key frames, with frames that cannot be decoded.
        *count = (packet->is_key && !has_key ? 0 : *count) + !packet->is_hidden;
        has_key |= packet->is_key;
        clip->video->free_packet(packet);
    }
    clip_close(clip);
    return OFFRAMP_OK;
}
