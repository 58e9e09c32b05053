#include "server/streams/report.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/fail.h"
#include "base/numbers.h"
#include "engine/vision/draw.h"
#include "engine/vision/jpeg.h"
#include "pipeline/worker.h"
#include "proto/json.h"

static OfframpStatus report_settings(const Plan *plan, Region *region, ApiStream *report) {
    ApiStreamSettings *stated = API_NEW(region, stream_settings);
    report->name = region_string(region, plan->name);
    report->url = region_string(region, plan->url.shown);
    if (!stated || !report->name || !report->url)
        return FAIL_NO_MEMORY();
    TRY(message_from_text(&stated->base, plan->json, strlen(plan->json), region));
    report->max_fps = plan->max_fps;
    report->labels = stated->labels;
    report->n_labels = stated->n_labels;
    report->region = stated->region;
    report->tag = stated->tag;
    report->min_score = API_GET(stated, min_score, DEFAULT_MIN_SCORE);
    report->loop = API_GET(stated, loop, false);
    report->stall_seconds = plan->stall_ms * 1e-3;
    report->every_frame = API_GET(stated, every_frame, false);
    report->refresh_frames = plan->refresh_frames;
    report->skip_deblocking = API_GET(stated, skip_deblocking, false);
    report->trust_any_certificate = API_GET(stated, trust_any_certificate, false);
    return OFFRAMP_OK;
}

static void report_health(const Health *health, Region *region, ApiStream *report) {
    static const char *const states[] = {"connecting", "playing", "retrying", "ended"};
    const double now = clock_ms();
    report->state = (char *)states[health->state];
    report->error = *health->error ? region_string(region, health->error) : NULL;
    if (health->state == STREAM_RETRYING)
        API_SET(report, retry_in_seconds, (float)(MAX(health->retry_at - now, 0) * 1e-3));
    report->codec = (char *)health->codec;
    if (health->width) {
        API_SET(report, width, health->width);
        API_SET(report, height, health->height);
    }
    report->camera_fps = (float)tempo_per_second(&health->arrivals, now);
    report->answered_per_second = (float)tempo_per_second(&health->answers, now);
    report->frames = health->frames;
    report->answered = health->answered;
    report->dropped = health->frames - health->answered - health->undecided;
    report->reconnects = health->reconnects;
    report->decode_cpu_seconds = health->decode_cpu_ms * 1e-3;
}

OfframpStatus report_stream(Stream *stream, Region *region, ApiStream *report) {
    const Health health = stream_health(stream);
    report_health(&health, region, report);
    pthread_mutex_lock(&stream->sighting_lock);
    const ApiResult *last = stream->sighting.result;
    if (last) {
        API_SET(report, last_result_id, last->id);
        report->last_result_at = region_string(region, last->received_at);
    }
    pthread_mutex_unlock(&stream->sighting_lock);
    if (!(report->etag = settings_store_etag(node_store(stream->node), stream->plan.json, region)))
        return FAIL_NO_MEMORY();
    return report_settings(&stream->plan, region, report);
}

static OfframpStatus copy_sighting(const Sighting *sighting, int long_side, Region *region,
                                   OfframpImage *image, ApiResult **result) {
    json_t *json = message_to_json(&sighting->result->base);
    *result = API_NEW(region, result);
    const OfframpStatus status =
        json && *result ? message_from_json(&(*result)->base, json, region) : FAIL_NO_MEMORY();
    json_decref(json);
    return status == OFFRAMP_OK ? yuv_to_image(&sighting->picture->image, long_side, region, image) : status;
}

OfframpStatus report_sighting(Stream *stream, int long_side, Region *region, OfframpImage *image,
                              ApiResult **result) {
    pthread_mutex_lock(&stream->sighting_lock);
    const OfframpStatus status =
        stream->sighting.result ? copy_sighting(&stream->sighting, long_side, region, image, result)
                                : FAIL(OFFRAMP_NOT_FOUND, "no frame of this stream has been answered yet");
    pthread_mutex_unlock(&stream->sighting_lock);
    return status;
}

// The best detection goes on last, so that it lies on top.
static void draw_result(const OfframpImage *image, const ApiResult *result) {
    const Canvas canvas = {(uint8_t *)image->pixels, image->width, image->height};
    const float across = (float)image->width / (float)result->width;
    const float down = (float)image->height / (float)result->height;
    for (size_t i = result->n_detections; i-- > 0;) {
        const ApiDetection *found = result->detections[i];
        const ApiBox *box = found->box;
        draw_detection(&canvas,
                       &(OfframpDetection){box->x_min * across, box->y_min * down, box->x_max * across,
                                           box->y_max * down, found->score, found->class_id},
                       found->label);
    }
}

OfframpStatus report_jpeg(const OfframpImage *image, const ApiResult *result, Region *region,
                          ProtobufCBinaryData *jpeg) {
    if (result)
        draw_result(image, result);
    char *bytes;
    FILE *file = open_memstream(&bytes, &jpeg->len);
    if (!file)
        return FAIL_NO_MEMORY();
    const OfframpStatus status = image_write_jpeg(image, file);
    jpeg->data = fclose(file) == 0 ? region_copy(region, bytes, jpeg->len) : NULL;
    free(bytes);
    return jpeg->data ? status : FAIL_NO_MEMORY();
}
