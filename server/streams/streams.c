#include "server/streams/streams.h"

#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "base/log.h"
#include "controller/budget.h"
#include "proto/json.h"
#include "server/streams/report.h"

enum { MOST_STREAMS = 128, LONGEST_SIDE = 8192 };

struct Streams {
    Node *node;
    // Taken before `table_lock`, and held while a change is checked, stored and applied, which may be long.
    pthread_mutex_t change_lock;
    bool is_stopped;
    pthread_rwlock_t table_lock; // A stream is not freed while this is held.
    Stream *table[MOST_STREAMS]; // By name.
    int count;
};

OfframpStatus streams_create(Streams **created) {
    *created = malloc(sizeof **created);
    if (!*created)
        return FAIL_NO_MEMORY();
    **created = (Streams){.change_lock = PTHREAD_MUTEX_INITIALIZER,
                          .table_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
    return OFFRAMP_OK;
}

// Where the name is, or would go.
static int place_of(const Streams *streams, const char *name) {
    int place = 0;
    while (place < streams->count && strcmp(streams->table[place]->plan.name, name) < 0)
        place++;
    return place;
}

static Stream *look_up(const Streams *streams, const char *name) {
    const int place = place_of(streams, name);
    return place < streams->count && strcmp(streams->table[place]->plan.name, name) == 0
               ? streams->table[place]
               : NULL;
}

static OfframpStatus find(const Streams *streams, const char *name, Stream **stream) {
    *stream = name ? look_up(streams, name) : NULL;
    return *stream ? OFFRAMP_OK : FAIL(OFFRAMP_NOT_FOUND, "there is no stream \"%.128s\"", name ? name : "");
}

// Puts a stream, or nothing, in the place of the one that has this name. That one has stopped on return.
static void replace(Streams *streams, const char *name, Stream *stream) {
    Stream *old = look_up(streams, name), **place = &streams->table[place_of(streams, name)];
    const int leaving = old != NULL, coming = stream != NULL;
    pthread_rwlock_wrlock(&streams->table_lock);
    memmove(place + coming, place + leaving,
            (streams->table + streams->count - place - leaving) * sizeof(Stream *));
    if (stream)
        *place = stream;
    streams->count += coming - leaving;
    pthread_rwlock_unlock(&streams->table_lock);
    stream_free(old);
}

static OfframpStatus create(Streams *streams, const char *name, const char *json, Stream **stream) {
    if (streams->count == MOST_STREAMS && !look_up(streams, name))
        return FAIL(OFFRAMP_IMPOSSIBLE, "the node has %d streams, which is the limit", MOST_STREAMS);
    Plan plan;
    const OfframpStatus status = plan_read(name, json, &plan);
    if (status == OFFRAMP_OK)
        return stream_create(streams->node, &plan, stream);
    region_free(&plan.region);
    return status;
}

// A file may be missing and a model may have changed, and the node must come back all the same.
static OfframpStatus restore(void *context, const char *name, const char *json) {
    Streams *streams = context;
    Stream *stream;
    const OfframpStatus status = create(streams, name, json, &stream);
    if (status != OFFRAMP_OK)
        return FAIL(status, "stream %s: %s", name, offramp_error());
    if (plan_check_labels(&stream->plan, streams->node) != OFFRAMP_OK)
        LOG_WARNING("stream %s: %s", name, offramp_error());
    replace(streams, name, stream);
    return stream_start(stream);
}

OfframpStatus streams_start(Streams *streams, Node *node) {
    streams->node = node;
    return settings_store_each(node_store(node), STREAM_KIND, restore, streams);
}

void streams_stop(Streams *streams) {
    if (!streams)
        return;
    pthread_mutex_lock(&streams->change_lock);
    streams->is_stopped = true;
    for (int i = 0; i < streams->count; i++)
        stream_ask_to_stop(streams->table[i]);
    for (int i = 0; i < streams->count; i++)
        stream_join(streams->table[i]);
    pthread_mutex_unlock(&streams->change_lock);
}

void streams_free(Streams *streams) {
    for (int i = 0; streams && i < streams->count; i++)
        stream_free(streams->table[i]);
    free(streams);
}

static OfframpStatus check_and_store(Streams *streams, const Plan *plan) {
    TRY(plan_check_labels(plan, streams->node));
    TRY(plan_check_file(plan));
    return settings_store_put(node_store(streams->node), STREAM_KIND, plan->name, plan->json);
}

static OfframpStatus put_text(Streams *streams, const char *name, const char *json) {
    Stream *old = look_up(streams, name), *stream;
    if (old && strcmp(old->plan.json, json) == 0 && stream_health(old).state == STREAM_PLAYING)
        return OFFRAMP_OK;
    TRY(create(streams, name, json, &stream));
    const OfframpStatus status = check_and_store(streams, &stream->plan);
    if (status != OFFRAMP_OK) {
        stream_free(stream);
        return status;
    }
    // A camera may take only one connection, so the old one ends first.
    replace(streams, name, stream);
    return stream_start(stream);
}

static OfframpStatus put(Streams *streams, const ApiStreamUpdate *update) {
    if (streams->is_stopped)
        return FAIL(OFFRAMP_BUSY, "the node is stopping");
    if (!update->name || !update->settings)
        return FAIL(OFFRAMP_INVALID, "a stream needs a name and settings");
    // The url as it is shown stands for the real one, so that other settings can be changed without its
    // secrets.
    ApiStreamSettings settings = *update->settings;
    const Stream *old = look_up(streams, update->name);
    if (old && strcmp(settings.url, old->plan.url.shown) == 0)
        settings.url = old->plan.stated->url;
    char *json = message_to_text(&settings.base);
    const OfframpStatus status = json ? put_text(streams, update->name, json) : FAIL_NO_MEMORY();
    free(json);
    return status;
}

OfframpStatus streams_put(Streams *streams, const ApiStreamUpdate *update, Region *region,
                          ApiStream **reply) {
    pthread_mutex_lock(&streams->change_lock);
    OfframpStatus status = put(streams, update);
    if (status == OFFRAMP_OK)
        status = streams_get(streams, update->name, region, reply);
    pthread_mutex_unlock(&streams->change_lock);
    return status;
}

OfframpStatus streams_delete(Streams *streams, const char *name, Region *region, ApiStream **reply) {
    pthread_mutex_lock(&streams->change_lock);
    OfframpStatus status = streams_get(streams, name, region, reply);
    if (status == OFFRAMP_OK)
        status = settings_store_put(node_store(streams->node), STREAM_KIND, name, NULL);
    if (status == OFFRAMP_OK)
        replace(streams, name, NULL);
    pthread_mutex_unlock(&streams->change_lock);
    return status;
}

OfframpStatus streams_get(Streams *streams, const char *name, Region *region, ApiStream **reply) {
    if (!(*reply = API_NEW(region, stream)))
        return FAIL_NO_MEMORY();
    Stream *stream;
    pthread_rwlock_rdlock(&streams->table_lock);
    OfframpStatus status = find(streams, name, &stream);
    if (status == OFFRAMP_OK)
        status = report_stream(stream, region, *reply);
    pthread_rwlock_unlock(&streams->table_lock);
    return status;
}

static OfframpStatus list(const Streams *streams, Region *region, ApiStreams *reply) {
    reply->n_streams = (size_t)streams->count;
    if (!(reply->streams = API_NEW_LIST(region, stream, streams->count)))
        return FAIL_NO_MEMORY();
    for (int i = 0; i < streams->count; i++)
        TRY(report_stream(streams->table[i], region, reply->streams[i]));
    return OFFRAMP_OK;
}

OfframpStatus streams_list(Streams *streams, Region *region, ApiStreams **reply) {
    if (!(*reply = API_NEW(region, streams)))
        return FAIL_NO_MEMORY();
    pthread_rwlock_rdlock(&streams->table_lock);
    const OfframpStatus status = list(streams, region, *reply);
    pthread_rwlock_unlock(&streams->table_lock);
    return status;
}

OfframpStatus streams_get_frame(Streams *streams, const ApiStreamFrameRequest *request, Region *region,
                                ApiStreamFrame **reply) {
    const int size = API_GET(request, size, LONGEST_SIDE);
    TRY(check_range("size", size, 16, LONGEST_SIDE));
    ApiStreamFrame *frame = *reply = API_NEW(region, stream_frame);
    if (!frame)
        return FAIL_NO_MEMORY();
    Stream *stream;
    OfframpImage image;
    pthread_rwlock_rdlock(&streams->table_lock);
    OfframpStatus status = find(streams, request->name, &stream);
    if (status == OFFRAMP_OK)
        status = report_sighting(stream, size, region, &image, &frame->result);
    pthread_rwlock_unlock(&streams->table_lock);
    TRY(status);
    return report_jpeg(&image, API_GET(request, boxes, true) ? frame->result : NULL, region, &frame->jpeg);
}
