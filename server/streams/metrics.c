#include <string.h>

#include "server/node/prometheus.h"
#include "server/streams/streams.h"

static double is_up(const ApiStream *stream) {
    return strcmp(stream->state, "playing") == 0;
}

static double frames_of(const ApiStream *stream) {
    return (double)stream->frames;
}

static double answers_of(const ApiStream *stream) {
    return (double)stream->answered;
}

static double drops_of(const ApiStream *stream) {
    return (double)stream->dropped;
}

static double reconnects_of(const ApiStream *stream) {
    return (double)stream->reconnects;
}

static double decoding_of(const ApiStream *stream) {
    return stream->decode_cpu_seconds;
}

static void write_each(const ApiStreams *list, Family of, double (*value_of)(const ApiStream *stream)) {
    for (size_t i = 0; i < list->n_streams; i++)
        labelled(of, "stream", list->streams[i]->name, value_of(list->streams[i]));
}

void streams_write_metrics(Streams *streams, FILE *to) {
    Region region = {0};
    ApiStreams *list;
    if (streams_list(streams, &region, &list) == OFFRAMP_OK && list->n_streams > 0) {
        write_each(list, family(to, "stream_up", "gauge", "1 while frames come."), is_up);
        write_each(list, family(to, "stream_frames_total", "counter", "Frames that came."), frames_of);
        write_each(list, family(to, "stream_answers_total", "counter", "Frames answered."), answers_of);
        write_each(list, family(to, "stream_drops_total", "counter", "Frames passed over, shed or late."),
                   drops_of);
        write_each(list, family(to, "stream_reconnects_total", "counter", "Outages that ended."),
                   reconnects_of);
        write_each(list, family(to, "stream_decode_cpu_seconds_total", "counter", "CPU time of decoding."),
                   decoding_of);
    }
    region_free(&region);
}
