// One connection to a camera, or one playing of a file.
#ifndef OFFRAMP_SERVER_STREAMS_CONNECTION_H
#define OFFRAMP_SERVER_STREAMS_CONNECTION_H

#include "server/streams/stream.h"

// Key frames may be further apart than frames, so packets may give no picture for this many stalls' time.
enum { STALLS_WITHOUT_PICTURE = 3 };

typedef struct {
    Stream *stream;
    VideoInput *input;     // The stream's thread alone uses it, and `give_up_at`.
    VideoDecoder *decoder; // The watcher alone uses it.
    VideoInfo info;
    double give_up_at;
    atomic_bool is_undecodable;
    char damage[160]; // Why a packet last failed to decode. The watcher writes it.

    // The stream's lock guards the rest.
    pthread_cond_t changed;
    Backlog backlog;
    double newest_at;          // When the newest packet came.
    double key_at, key_gap_ms; // The same for the newest key frame, and how long after the one before it.
    bool has_news;             // The watcher has not taken that one.
    bool is_over;
} Connection;

typedef struct {
    bool is_whole; // It was a recording, and no more of it can be played.
    double ms;     // For which frames came.
} Played;

// Returns when the connection has ended, with the reason.
OfframpStatus connection_play(Stream *stream, Played *played);

// The watcher's thread. It returns once the connection is over.
void *watcher_run(void *argument);

#endif
