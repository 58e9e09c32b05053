// One stream. Its own thread connects and drains the camera. Each connection has a second thread, the
// watcher, which decodes the newest frame and waits for the node's answer.
#ifndef OFFRAMP_SERVER_STREAMS_STREAM_H
#define OFFRAMP_SERVER_STREAMS_STREAM_H

#include <pthread.h>
#include <stdatomic.h>

#include "server/streams/backlog.h"
#include "server/streams/plan.h"
#include "server/streams/tempo.h"

typedef enum { STREAM_CONNECTING, STREAM_PLAYING, STREAM_RETRYING, STREAM_ENDED } StreamState;

typedef struct {
    StreamState state;
    char error[256]; // Why the last connection ended, or the last frame had no answer. An answer empties it.
    double retry_at;
    const char *codec;
    int width, height;
    int64_t frames, answered, reconnects;
    int undecided; // Frames that may yet be answered: the newest, and the one that the node has.
    double decode_cpu_ms;
    Tempo arrivals, answers;
} Health;

// The last frame that was answered.
typedef struct {
    VideoPicture *picture;
    ApiResult *result;
    Region region;
} Sighting;

typedef struct {
    // These do not change.
    Node *node;
    const VideoLibrary *video;
    Plan plan;

    Reuse *reuse; // The watcher's, which outlasts a connection. NULL with every_frame.

    pthread_t thread;
    bool has_thread;
    atomic_bool is_stopping;

    pthread_mutex_t lock; // Guards `health`, and what a connection's threads share.
    pthread_cond_t stopped;
    Health health;
    double due_at; // The watcher takes no frame that came before this. It outlasts a connection.

    pthread_mutex_t sighting_lock; // Apart, since drawing a frame must not hold up the camera.
    Sighting sighting;
} Stream;

// It takes the plan, whatever the outcome.
OfframpStatus stream_create(Node *node, Plan *plan, Stream **created);
OfframpStatus stream_start(Stream *stream);
// Returns at once, so that many can be stopping together.
void stream_ask_to_stop(Stream *stream);
void stream_join(Stream *stream);
void stream_free(Stream *stream);

Health stream_health(Stream *stream);

// ---- For the stream's threads

// Returns false, perhaps early, if the stream is stopping.
bool stream_sleep_until(Stream *stream, double at);

// With the lock held. Returns whether the message differs from the last.
bool stream_note_error(Stream *stream, const char *message);

#endif
