#include "server/streams/stream.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/fail.h"
#include "base/log.h"
#include "base/numbers.h"
#include "server/streams/connection.h"

// The longest wait is short, so that a camera that comes back is soon seen.
#define FIRST_RETRY_MS 250.0
#define LONGEST_RETRY_MS 2000.0
// Cameras lock an account that fails often.
#define LOGIN_RETRY_MS 30000.0
// A connection that lasts this long was sound, and the waits start over.
#define SOUND_MS 5000.0

bool stream_sleep_until(Stream *stream, double at) {
    const struct timespec limit = timespec_of_ms(at);
    pthread_mutex_lock(&stream->lock);
    while (!atomic_load(&stream->is_stopping) &&
           pthread_cond_clockwait(&stream->stopped, &stream->lock, CLOCK_MONOTONIC, &limit) != ETIMEDOUT)
        continue;
    pthread_mutex_unlock(&stream->lock);
    return !atomic_load(&stream->is_stopping);
}

bool stream_note_error(Stream *stream, const char *message) {
    char *error = stream->health.error;
    const bool is_new = strncmp(error, message, sizeof stream->health.error - 1) != 0;
    snprintf(error, sizeof stream->health.error, "%s", message);
    return is_new;
}

// An outage is logged once, however many tries fail in the same way.
static void enter(Stream *stream, StreamState state, OfframpStatus status, double retry_at) {
    pthread_mutex_lock(&stream->lock);
    stream->health.state = state;
    stream->health.retry_at = retry_at;
    stream->health.arrivals = stream->health.answers = (Tempo){0};
    const bool is_news = status != OFFRAMP_OK && stream_note_error(stream, offramp_error());
    pthread_mutex_unlock(&stream->lock);
    if (is_news)
        LOG_WARNING("stream %s (%s): %s", stream->plan.name, stream->plan.url.shown, offramp_error());
    if (state == STREAM_ENDED)
        LOG_INFO("stream %s has ended", stream->plan.name);
}

static void *run(void *argument) {
    Stream *stream = argument;
    pthread_setname_np(pthread_self(), "camera-receive");
    for (double wait_ms = 0;;) {
        const double started_at = clock_ms();
        Played played;
        const OfframpStatus status = connection_play(stream, &played);
        if (atomic_load(&stream->is_stopping))
            return NULL;
        if (played.is_whole && !API_GET(stream->plan.stated, loop, false)) {
            enter(stream, STREAM_ENDED, status, 0);
            return NULL;
        }
        // A loop of one frame is a camera's snapshot, which is fetched no more often than it is wanted.
        double next_at = started_at + 1e3 / stream->plan.max_fps;
        if (!played.is_whole) {
            const double longest = status == OFFRAMP_FORBIDDEN ? LOGIN_RETRY_MS : LONGEST_RETRY_MS;
            wait_ms = played.ms > SOUND_MS ? FIRST_RETRY_MS : CLAMP(2 * wait_ms, FIRST_RETRY_MS, longest);
            enter(stream, STREAM_RETRYING, status, next_at = clock_ms() + wait_ms);
        }
        if (!stream_sleep_until(stream, next_at))
            return NULL;
    }
}

OfframpStatus stream_create(Node *node, Plan *plan, Stream **created) {
    const VideoLibrary *video;
    Reuse *reuse = NULL;
    OfframpStatus status = video_library(&video);
    if (status == OFFRAMP_OK && !API_GET(plan->stated, every_frame, false))
        status = reuse_create(plan->refresh_frames, &reuse);
    Stream *stream = status == OFFRAMP_OK ? malloc(sizeof *stream) : NULL;
    if (!stream) {
        reuse_free(reuse);
        region_free(&plan->region);
        return status == OFFRAMP_OK ? FAIL_NO_MEMORY() : status;
    }
    *stream = (Stream){node,
                       video,
                       *plan,
                       reuse,
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .stopped = PTHREAD_COND_INITIALIZER,
                       .sighting_lock = PTHREAD_MUTEX_INITIALIZER};
    *created = stream;
    return OFFRAMP_OK;
}

OfframpStatus stream_start(Stream *stream) {
    const int error = pthread_create(&stream->thread, NULL, run, stream);
    stream->has_thread = error == 0;
    if (!error)
        return OFFRAMP_OK;
    enter(stream, STREAM_ENDED, FAIL(OFFRAMP_SYSTEM, "cannot start a thread: %s", strerror(error)), 0);
    return OFFRAMP_SYSTEM;
}

void stream_ask_to_stop(Stream *stream) {
    pthread_mutex_lock(&stream->lock);
    atomic_store(&stream->is_stopping, true);
    pthread_cond_signal(&stream->stopped);
    pthread_mutex_unlock(&stream->lock);
}

void stream_join(Stream *stream) {
    if (stream->has_thread)
        pthread_join(stream->thread, NULL);
    stream->has_thread = false;
}

void stream_free(Stream *stream) {
    if (!stream)
        return;
    stream_ask_to_stop(stream);
    stream_join(stream);
    stream->video->free_picture(stream->sighting.picture);
    region_free(&stream->sighting.region);
    region_free(&stream->plan.region);
    reuse_free(stream->reuse);
    free(stream);
}

Health stream_health(Stream *stream) {
    pthread_mutex_lock(&stream->lock);
    const Health health = stream->health;
    pthread_mutex_unlock(&stream->lock);
    return health;
}
