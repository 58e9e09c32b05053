#include "server/streams/plan.h"

#include <math.h>
#include <string.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "controller/budget.h"
#include "proto/json.h"
#include "server/node/names.h"
#include "video/clip.h"

#define DEFAULT_MAX_FPS 5.0
#define DEFAULT_STALL_SECONDS 5.0

static OfframpStatus check_region(const ApiArea *area) {
    if (area->x_min >= 0 && area->x_min < area->x_max && area->x_max <= 1 && area->y_min >= 0 &&
        area->y_min < area->y_max && area->y_max <= 1)
        return OFFRAMP_OK;
    return FAIL(
        OFFRAMP_INVALID,
        "region is in shares of the frame from 0 to 1, not in pixels, with each minimum below its maximum");
}

OfframpStatus plan_read(const char *name, const char *json, Plan *plan) {
    *plan = (Plan){0};
    TRY(check_source_name(name));
    const char *last_slash = strrchr(name, '/');
    if (last_slash && strcmp(last_slash, "/frame") == 0)
        return FAIL(OFFRAMP_INVALID,
                    "a stream's name cannot end in /frame, which is the path of its picture");
    ApiStreamSettings *stated = plan->stated = API_NEW(&plan->region, stream_settings);
    plan->name = region_string(&plan->region, name);
    plan->json = region_string(&plan->region, json);
    if (!stated || !plan->name || !plan->json)
        return FAIL_NO_MEMORY();
    TRY(message_from_text(&stated->base, json, strlen(json), &plan->region));
    TRY(url_read(stated->url, API_GET(stated, trust_any_certificate, false), &plan->region, &plan->url));
    plan->max_fps = API_GET(stated, max_fps, DEFAULT_MAX_FPS);
    plan->stall_ms = API_GET(stated, stall_seconds, DEFAULT_STALL_SECONDS) * 1e3;
    plan->refresh_frames = API_GET(stated, refresh_frames, DEFAULT_REFRESH_FRAMES);
    TRY(check_range("refresh_frames", plan->refresh_frames, 1, MAX_REFRESH_FRAMES));
    TRY(check_range("max_fps", plan->max_fps, 0.001, 1000));
    TRY(check_range("stall_seconds", plan->stall_ms * 1e-3, 0.5, 3600));
    TRY(check_range("min_score", API_GET(stated, min_score, NAN), 0, 1));
    return stated->region ? check_region(stated->region) : OFFRAMP_OK;
}

static OfframpStatus check_labels(const Plan *plan, Node *node, Region *region) {
    ApiBudget *budget;
    ApiModel *model;
    TRY(node_get_budget(node, plan->name, region, &budget));
    TRY(node_get_model(node, budget->model, region, &model));
    for (size_t i = 0; i < plan->stated->n_labels; i++)
        TRY(check_label((const char *const *)model->labels, (int)model->n_labels, plan->stated->labels[i]));
    return OFFRAMP_OK;
}

OfframpStatus plan_check_labels(const Plan *plan, Node *node) {
    Region region = {0};
    const OfframpStatus status = check_labels(plan, node, &region);
    region_free(&region);
    return status;
}

OfframpStatus plan_check_file(const Plan *plan) {
    if (plan->url.protocol != VIDEO_FILE)
        return OFFRAMP_OK;
    Clip *clip;
    if (clip_open(plan->url.location, 1, &clip) != OFFRAMP_OK)
        return FAIL(OFFRAMP_IMPOSSIBLE, "%s: %s", plan->url.location, offramp_error());
    clip_close(clip);
    return OFFRAMP_OK;
}

VideoRequest plan_request(const Plan *plan) {
    return (VideoRequest){plan->url.protocol, plan->url.location,
                          API_GET(plan->stated, trust_any_certificate, false),
                          API_GET(plan->stated, skip_deblocking, false), .decoding_threads = 1};
}

// At least one pixel.
static void to_pixels(double from, double to, int side, int *first, int *count) {
    *first = MIN((int)lround(from * side), side - 1);
    *count = MAX((int)lround(to * side) - *first, 1);
}

Frame plan_frame(const Plan *plan, const YuvImage *picture) {
    Frame frame = frame_of_picture(picture);
    frame.labels = plan->stated->labels;
    frame.label_count = (int)plan->stated->n_labels;
    const ApiArea *area = plan->stated->region;
    if (area) {
        int x, y, width, height;
        to_pixels(area->x_min, area->x_max, frame.whole_width, &x, &width);
        to_pixels(area->y_min, area->y_max, frame.whole_height, &y, &height);
        frame_narrow(&frame, x, y, width, height);
    }
    return frame;
}
