// From the newest packet to the node's answer, one frame at a time, so that none grows old in a queue.
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "server/streams/connection.h"

// A frame may come this share of a period early, so that jitter does not halve the rate of a camera at
// max_fps.
#define EARLY_SHARE 0.5
// Decoding waits until the budget has this many times its expected cost, so that the frame is then let in.
#define DECODE_MARGIN 1.5
#define KEY_JITTER 1.05
#define COST_GAIN 0.2
#define LONGEST_BACK_OFF_MS 1000.0

typedef struct {
    DetectCall call; // First, so that the node's callbacks can find the watcher.
    Connection *connection;
    Stream *stream;
    sem_t answered;

    VideoPicture *picture; // The newest that is decoded and has not gone to the node.
    int64_t number;        // Of the last picture that was decoded.
    double arrived_at;     // When the packet that completed it came.
    bool awaits_picture;   // None has come since decoding last started afresh.
    // A camera that refreshes its picture strip by strip marks key frames that cannot stand alone.
    bool needs_every_packet;
    double fruitless_since; // 0 while packets give pictures.
    bool has_asked;

    double packet_cpu_ms, unbilled_cpu_ms;
    double held_until;
} Watcher;

// Damage passes with the next key frame, and a decoder that gives nothing is noticed, so failures are let go.
static void decode_packet(Watcher *watcher, const VideoPacket *packet) {
    const VideoLibrary *video = watcher->stream->video;
    VideoDecoder *decoder = watcher->connection->decoder;
    if (video->send(decoder, packet) != OFFRAMP_OK)
        snprintf(watcher->connection->damage, sizeof watcher->connection->damage, "%s", offramp_error());
    for (VideoPicture *picture; video->receive(decoder, &picture) == OFFRAMP_OK && picture;) {
        watcher->needs_every_packet |= watcher->awaits_picture && !picture->is_intra;
        watcher->awaits_picture = false;
        video->free_picture(watcher->picture);
        watcher->picture = picture;
        watcher->number++;
    }
}

// Returns the CPU time that it took.
static double decode_batch(Watcher *watcher, const Batch *batch) {
    const VideoLibrary *video = watcher->stream->video;
    if (batch->count == 0)
        return 0;
    const double start = clock_read_ms(CLOCK_THREAD_CPUTIME_ID);
    if (batch->follows_gap) {
        video->reset(watcher->connection->decoder);
        video->free_picture(watcher->picture);
        watcher->picture = NULL;
        watcher->awaits_picture = true;
        watcher->number = batch->first_number - 1;
    }
    for (VideoPacket *packet = STAILQ_FIRST(&batch->packets), *next; packet; packet = next) {
        next = STAILQ_NEXT(packet, link);
        if (!atomic_load(&watcher->stream->is_stopping))
            decode_packet(watcher, packet);
        video->free_packet(packet);
    }
    const double cpu_ms = clock_read_ms(CLOCK_THREAD_CPUTIME_ID) - start;
    watcher->packet_cpu_ms += COST_GAIN * (cpu_ms / batch->count - watcher->packet_cpu_ms);
    watcher->unbilled_cpu_ms += cpu_ms;
    return cpu_ms;
}

// Packets come while others are decoded. It goes on for as long as it gains on them. The lock is held.
static void catch_up(Watcher *watcher) {
    Connection *connection = watcher->connection;
    Stream *stream = watcher->stream;
    Backlog *backlog = &connection->backlog;
    for (int before = INT_MAX; connection->has_news && backlog->batch.count < before;) {
        Batch batch;
        backlog_take(backlog, &batch);
        before = batch.count;
        watcher->arrived_at = connection->newest_at;
        connection->has_news = false;
        stream->health.undecided = 1;
        pthread_mutex_unlock(&stream->lock);
        const double cpu_ms = decode_batch(watcher, &batch);
        pthread_mutex_lock(&stream->lock);
        stream->health.decode_cpu_ms += cpu_ms;
        backlog->may_skip = watcher->number > 0 && !watcher->awaits_picture && !watcher->needs_every_packet;
    }
}

static void note_answer(DetectCall *call) {
    sem_post(&((Watcher *)call)->answered);
}

static bool is_abandoned(DetectCall *call) {
    return atomic_load(&((Watcher *)call)->stream->is_stopping);
}

static void ask_node(Watcher *watcher, Sighting *sighting) {
    const Plan *plan = &watcher->stream->plan;
    char number[24];
    snprintf(number, sizeof number, "%" PRId64, watcher->number);
    ApiDetectRequest request = OFFRAMP__V1__DETECT_REQUEST__INIT;
    request.source = (char *)plan->name;
    request.frame_id = region_string(&sighting->region, number);
    request.has_min_score = plan->stated->has_min_score;
    request.min_score = plan->stated->min_score;
    const Frame frame = plan_frame(plan, &sighting->picture->image);
    watcher->call = (DetectCall){
        .request = &request,
        .decoded = &frame,
        .period_ms = fmax(1e3 / plan->max_fps, stream_health(watcher->stream).arrivals.mean_gap_ms),
        .reuse = watcher->stream->reuse,
        .arrived_at = watcher->arrived_at,
        .region = &sighting->region,
        .done = note_answer,
        .is_abandoned = is_abandoned};
    if (node_detect(watcher->stream->node, &watcher->call))
        while (sem_wait(&watcher->answered) != 0)
            continue;
    sighting->result = watcher->call.status == OFFRAMP_OK ? watcher->call.result : NULL;
}

static void count_outcome(Watcher *watcher, const Sighting *sighting) {
    Stream *stream = watcher->stream;
    Health *health = &stream->health;
    const OfframpImageInfo info = yuv_info(&sighting->picture->image);
    const double period_ms = 1e3 / stream->plan.max_fps, now = clock_ms();
    pthread_mutex_lock(&stream->lock);
    health->width = info.width;
    health->height = info.height;
    health->undecided = watcher->connection->has_news;
    stream->due_at = fmax(stream->due_at, watcher->arrived_at - EARLY_SHARE * period_ms) + period_ms;
    if (sighting->result) {
        health->answered++;
        tempo_count(&health->answers, now);
    } else {
        stream->due_at = fmax(stream->due_at, now + fmin(watcher->call.retry_after_ms, LONGEST_BACK_OFF_MS));
    }
    stream_note_error(stream, sighting->result ? "" : watcher->call.message);
    pthread_mutex_unlock(&stream->lock);
}

static void detect(Watcher *watcher) {
    Stream *stream = watcher->stream;
    Sighting sighting = {.picture = watcher->picture};
    watcher->picture = NULL;
    watcher->has_asked = true;
    ask_node(watcher, &sighting);
    // The frame is there to be fetched before its answer is counted, and may be replaced only by this thread.
    Sighting spent = sighting;
    if (sighting.result) {
        pthread_mutex_lock(&stream->sighting_lock);
        spent = stream->sighting;
        stream->sighting = sighting;
        pthread_mutex_unlock(&stream->sighting_lock);
    }
    count_outcome(watcher, &sighting);
    stream->video->free_picture(spent.picture);
    region_free(&spent.region);
}

// A cost that is more than a budget can ever save up is paid after the wait that was first named.
static bool budget_has_room(Watcher *watcher, int packets) {
    const double wait_ms =
        node_charge_source(watcher->stream->node, watcher->stream->plan.name, watcher->unbilled_cpu_ms,
                           packets * watcher->packet_cpu_ms * DECODE_MARGIN);
    const double now = clock_ms();
    watcher->unbilled_cpu_ms = 0;
    watcher->held_until = fmin(watcher->held_until, now + wait_ms);
    if (now < watcher->held_until)
        return false;
    watcher->held_until = INFINITY;
    return true;
}

// Where key frames come as often as frames are wanted, it waits for one, and decodes none of the rest.
static bool is_due(const Connection *connection) {
    const Stream *stream = connection->stream;
    const double key_gap_ms = fmax(connection->key_gap_ms, connection->newest_at - connection->key_at);
    const bool keys_suffice =
        connection->backlog.may_skip && key_gap_ms * stream->plan.max_fps <= 1e3 * KEY_JITTER;
    return connection->has_news &&
           (keys_suffice ? connection->key_at : connection->newest_at) >= stream->due_at;
}

// Returns false once the connection is over. The lock is held.
static bool await_turn(Watcher *watcher) {
    Connection *connection = watcher->connection;
    Stream *stream = watcher->stream;
    for (;;) {
        while (!is_due(connection)) {
            if (connection->is_over)
                return false;
            pthread_cond_wait(&connection->changed, &stream->lock);
        }
        const int packets = connection->backlog.batch.count;
        pthread_mutex_unlock(&stream->lock);
        const bool has_room = budget_has_room(watcher, packets);
        pthread_mutex_lock(&stream->lock);
        if (has_room)
            return !atomic_load(&stream->is_stopping);
        // It asks again with the next frame, so that it goes on with a fresh one.
        connection->has_news = false;
        stream->health.undecided = 0;
        if (isinf(watcher->held_until))
            stream_note_error(stream, "the battery is empty; set another in the budget");
    }
}

static void note_no_picture(Watcher *watcher) {
    Connection *connection = watcher->connection;
    const double now = clock_ms();
    watcher->stream->health.undecided = connection->has_news;
    if (watcher->fruitless_since == 0)
        watcher->fruitless_since = now;
    if (now - watcher->fruitless_since > STALLS_WITHOUT_PICTURE * watcher->stream->plan.stall_ms)
        atomic_store(&connection->is_undecodable, true);
}

// A decoder that reorders frames holds the first few back, and they may be all that a recording has.
static void finish_short_recording(Watcher *watcher) {
    decode_packet(watcher, NULL);
    if (watcher->picture)
        detect(watcher);
    else
        atomic_store(&watcher->connection->is_undecodable, true);
}

void *watcher_run(void *argument) {
    Connection *connection = argument;
    Stream *stream = connection->stream;
    Watcher watcher = {.connection = connection, .stream = stream, .held_until = INFINITY};
    pthread_setname_np(pthread_self(), "camera-decode");
    sem_init(&watcher.answered, 0, 0);
    pthread_mutex_lock(&stream->lock);
    while (await_turn(&watcher)) {
        catch_up(&watcher);
        if (!watcher.picture) {
            note_no_picture(&watcher);
            continue;
        }
        watcher.fruitless_since = 0;
        pthread_mutex_unlock(&stream->lock);
        detect(&watcher);
        pthread_mutex_lock(&stream->lock);
    }
    pthread_mutex_unlock(&stream->lock);
    if (connection->info.is_recording && !watcher.has_asked && watcher.fruitless_since > 0)
        finish_short_recording(&watcher);
    sem_destroy(&watcher.answered);
    return NULL;
}
