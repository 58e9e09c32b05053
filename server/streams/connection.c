// Draining the camera. Nothing here waits for decoding or detection.
#include "server/streams/connection.h"

#include <string.h>

#include "base/clock.h"
#include "base/fail.h"
#include "base/log.h"

// A longer step in a recording's times, or one backwards, is a splice and not a pause.
#define LONGEST_STEP_MS 60000.0

// Plays a recording at its own rate.
typedef struct {
    double at, time_ms, step_ms;
} Pace;

static bool should_stop(void *context) {
    const Connection *connection = context;
    return atomic_load(&connection->stream->is_stopping) || atomic_load(&connection->is_undecodable) ||
           clock_ms() > connection->give_up_at;
}

static double pace_advance(Pace *pace, const VideoPacket *packet) {
    const double step_ms = packet->time_ms - pace->time_ms;
    if (pace->at > 0 && step_ms > 0 && step_ms < LONGEST_STEP_MS)
        pace->step_ms = step_ms;
    pace->at = pace->at > 0 ? pace->at + pace->step_ms : clock_ms();
    pace->time_ms = packet->time_ms;
    return pace->at;
}

static void deliver(Connection *connection, VideoPacket *packet) {
    Stream *stream = connection->stream;
    Health *health = &stream->health;
    const double now = clock_ms();
    const bool shows = !packet->is_hidden;
    pthread_mutex_lock(&stream->lock);
    const StreamState before = health->state;
    health->state = STREAM_PLAYING;
    health->codec = connection->info.codec;
    health->reconnects += before == STREAM_RETRYING && health->frames > 0;
    if (packet->is_key) {
        connection->key_gap_ms = now - connection->key_at;
        connection->key_at = now;
    }
    backlog_add(&connection->backlog, packet);
    if (shows) {
        health->frames++;
        health->undecided += !connection->has_news;
        tempo_count(&health->arrivals, now);
        connection->newest_at = now;
        connection->has_news = true;
    }
    const bool is_due = now >= stream->due_at;
    pthread_mutex_unlock(&stream->lock);
    if (is_due)
        pthread_cond_signal(&connection->changed);
    if (before != STREAM_PLAYING)
        LOG_INFO("stream %s is playing %s", stream->plan.name, stream->plan.url.shown);
}

static OfframpStatus drain(Connection *connection, Played *played) {
    Stream *stream = connection->stream;
    const bool is_recording = connection->info.is_recording;
    Pace pace = {0};
    for (double first_at = 0;;) {
        VideoPacket *packet;
        connection->give_up_at = clock_ms() + stream->plan.stall_ms;
        const OfframpStatus status = stream->video->read(connection->input, &packet);
        if (!packet) {
            // A file that is cut off has no more to give, but a download may be tried again.
            const bool is_cut_off = status == OFFRAMP_INVALID && stream->plan.url.protocol == VIDEO_FILE;
            played->is_whole = is_recording && (status == OFFRAMP_OK || is_cut_off);
            if (played->is_whole)
                stream_sleep_until(stream, pace.at + pace.step_ms);
            return status;
        }
        if (is_recording && !packet->is_hidden)
            stream_sleep_until(stream, pace_advance(&pace, packet));
        deliver(connection, packet);
        first_at = first_at > 0 ? first_at : clock_ms();
        played->ms = clock_ms() - first_at;
    }
}

static OfframpStatus play_watched(Connection *connection, Played *played) {
    Stream *stream = connection->stream;
    pthread_t watcher;
    const int error = pthread_create(&watcher, NULL, watcher_run, connection);
    if (error)
        return FAIL(OFFRAMP_SYSTEM, "cannot start a thread: %s", strerror(error));
    const OfframpStatus status = drain(connection, played);

    pthread_mutex_lock(&stream->lock);
    connection->is_over = true;
    pthread_cond_signal(&connection->changed);
    pthread_mutex_unlock(&stream->lock);
    pthread_join(watcher, NULL);
    pthread_mutex_lock(&stream->lock);
    stream->health.undecided = 0;
    pthread_mutex_unlock(&stream->lock);

    if (atomic_load(&connection->is_undecodable) || (connection->backlog.frames == 0 && played->is_whole)) {
        played->is_whole = false;
        return FAIL(OFFRAMP_INVALID, "no frame can be decoded%s%s", *connection->damage ? ": " : "",
                    connection->damage);
    }
    if (status == OFFRAMP_CANCELLED)
        return FAIL(status, "no frame came for %g s", stream->plan.stall_ms * 1e-3);
    return status == OFFRAMP_OK && !played->is_whole ? FAIL(OFFRAMP_SYSTEM, "the camera ended the stream")
                                                     : status;
}

OfframpStatus connection_play(Stream *stream, Played *played) {
    *played = (Played){0};
    const VideoLibrary *video = stream->video;
    Connection connection = {stream, .give_up_at = clock_ms() + stream->plan.stall_ms,
                             .changed = PTHREAD_COND_INITIALIZER};
    VideoRequest request = plan_request(&stream->plan);
    request.should_stop = should_stop;
    request.context = &connection;
    OfframpStatus status = video->open(&request, &connection.input, &connection.decoder, &connection.info);
    if (status != OFFRAMP_OK)
        return should_stop(&connection)
                   ? FAIL(OFFRAMP_CANCELLED, "no answer came within %g s", stream->plan.stall_ms * 1e-3)
                   : status;
    backlog_init(&connection.backlog, video);
    status = play_watched(&connection, played);
    backlog_clear(&connection.backlog);
    video->close_decoder(connection.decoder);
    video->close_input(connection.input);
    return status;
}
