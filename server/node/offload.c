#include "server/node/offload.h"

#include <string.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "controller/forecast.h"
#include "server/peers/answer.h"
#include "server/streams/report.h"

// A frame that this node could answer keeps the larger of these for that: a share of its time, and so many
// runs of its fastest path.
#define HOME_SHARE 0.5
#define HOME_RUNS 2
// A frame that only makes room for others goes to a peer that is within this of what it wants.
#define NEARLY_AS_GOOD 0.005
// Under the time that a stopping node gives its frames.
#define LONGEST_PATIENCE_MS 4000.0

static void take_back(Parcel *parcel, ApiResult *result);

static void set_if_stated(protobuf_c_boolean *has, double *field, double value) {
    *has = is_set(value);
    *field = *has ? value : 0;
}

// The ceilings of this node and its sources are about work done here, so only the request's own go along.
static void fill_parcel(Node *node, Job *job, const Forecast *forecast) {
    const Terms *terms = &forecast->terms;
    Parcel *parcel = &job->parcel;
    *parcel = (Parcel){.request = *job->call->request,
                       .model = job->model->pipeline,
                       .expected_bytes = job->frame.bytes ? job->frame.size : 0,
                       .states_accuracy = is_set(terms->target_accuracy) || terms->min_accuracy > 0,
                       .width = job->frame.info.width,
                       .height = job->frame.info.height,
                       .region = job->call->region,
                       .done = take_back,
                       .context = job};
    ApiDetectRequest *request = &parcel->request;
    request->source = request->frame_id = request->captured_at = NULL;
    request->offloaded_by = (char *)node->options.name;
    request->model = job->model->name;
    set_if_stated(&request->has_target_accuracy, &request->target_accuracy, terms->target_accuracy);
    set_if_stated(&request->has_min_object_px, &request->min_object_px, terms->min_object_px);
}

static bool find_peer(Node *node, Job *job, const Forecast *forecast, double local_quality) {
    const double now = node->scheduler.moment.now;
    const bool has_aim = job->call->aim_ms > 0 && !terms_have_aim(&forecast->terms);
    const double due_at =
        has_aim ? MIN(job->call->arrived_at + job->call->aim_ms, forecast->due_at) : forecast->due_at;
    const double home_ms = is_set(local_quality)
                               ? MAX(HOME_SHARE * (forecast->due_at - now), HOME_RUNS * forecast->least_ms)
                               : 0;
    job->parcel.local_quality = local_quality;
    // A busy peer then refuses the frame, and never gives it less than it would get here.
    API_SET(&job->parcel.request, min_accuracy, fmax(forecast->floor, local_quality));
    job->parcel.give_up_at = MIN(MIN(forecast->due_at - home_ms, due_at), now + LONGEST_PATIENCE_MS);
    job->is_away = peers_address(node->options.peers, &job->parcel, now);
    node->away_count += job->is_away;
    return job->is_away;
}

// A target that only a peer can reach is no mistake, so at home the frame gets the best that there is. False
// if no node reaches it.
static bool lower_target(Node *node, Job *job) {
    const Ranking *ranking = &job->model->repertoire.ranking;
    const double best = ranking->quality[ranking->order[0]];
    if (!(job->ticket.request.target_accuracy > best + ACCURACY_TOLERANCE))
        return true;
    if (!peers_reach_target(node->options.peers, &job->parcel))
        return false;
    job->ticket.request.target_accuracy = best;
    return true;
}

static OfframpStatus queue(Node *node, Job *job) {
    return scheduler_admit(&node->scheduler, &job->ticket, &job->call->retry_after_ms);
}

// A path's id means nothing at another node, so a pinned frame stays.
OfframpStatus offload_or_queue(Node *node, Job *job) {
    Forecast forecast;
    if (!peers_are_listed(node->options.peers) || job->call->request->offloaded_by ||
        scheduler_forecast(&node->scheduler, &job->ticket, &forecast) != OFFRAMP_OK ||
        forecast.terms.pin != NO_ROW)
        return queue(node, job);
    fill_parcel(node, job, &forecast);
    if (!lower_target(node, job))
        return queue(node, job);
    if (forecast.falls_short &&
        find_peer(node, job, &forecast, MIN(forecast.quality, forecast.wanted - NEARLY_AS_GOOD)))
        return OFFRAMP_OK;
    const OfframpStatus status = queue(node, job);
    return status != OFFRAMP_OK && find_peer(node, job, &forecast, NAN) ? OFFRAMP_OK : status;
}

// A camera's picture goes as a JPEG that is no larger than the peer has use for.
static OfframpStatus encode_picture(const Frame *frame, Parcel *parcel, Region *pixels) {
    OfframpImage image;
    const double tiled_side = ceil(FINDABLE_PX * MAX(parcel->width, parcel->height) /
                                   API_GET(&parcel->request, min_object_px, INFINITY));
    const int side = MAX(frame_side_for_square(frame, parcel->size), (int)tiled_side);
    TRY(frame_to_image(frame, side, NULL, pixels, &image));
    parcel->request.min_object_px = MAX(parcel->request.min_object_px * image.height / parcel->height, 1);
    parcel->width = image.width;
    parcel->height = image.height;
    return report_jpeg(&image, NULL, parcel->region, &parcel->request.image);
}

void offload_send(Node *node, Job *job) {
    Region pixels = {0};
    if (!job->frame.bytes && encode_picture(&job->frame, &job->parcel, &pixels) != OFFRAMP_OK)
        job->parcel.request.image.data = NULL;
    region_free(&pixels);
    job->node = node;
    peers_send(node->options.peers, &job->parcel);
}

// Keeps the objects that the frame asks for, and moves them from the image that was sent to the whole frame.
static OfframpStatus place_detections(const Job *job, ApiResult *result, PipelineAnswer *answer) {
    const Frame *frame = &job->frame;
    OfframpDetection *placed = REGION_NEW(job->call->region, OfframpDetection, result->n_detections);
    if (!placed)
        return FAIL_NO_MEMORY();
    *answer = (PipelineAnswer){.detections = placed};
    const double across = (double)frame->info.width / result->width,
                 down = (double)frame->info.height / result->height;
    for (size_t i = 0; i < result->n_detections; i++) {
        ApiDetection *found = result->detections[i];
        if (frame->label_count &&
            label_place((const char *const *)frame->labels, frame->label_count, found->label, 0) < 0)
            continue;
        ApiBox *box = found->box;
        box->x_min = (float)(frame->x + box->x_min * across);
        box->x_max = (float)(frame->x + box->x_max * across);
        box->y_min = (float)(frame->y + box->y_min * down);
        box->y_max = (float)(frame->y + box->y_max * down);
        placed[answer->count] =
            (OfframpDetection){box->x_min, box->y_min, box->x_max, box->y_max, found->score, found->class_id};
        result->detections[answer->count++] = found;
    }
    result->n_detections = (size_t)answer->count;
    result->width = frame->whole_width;
    result->height = frame->whole_height;
    return OFFRAMP_OK;
}

static OfframpStatus adopt(Job *job, ApiResult *result, PipelineAnswer *answer) {
    TRY(place_detections(job, result, answer));
    TRY(job_address_result(job->node, job, result));
    return (result->answered_by = region_string(job->call->region, job->parcel.peer_name)) ? OFFRAMP_OK
                                                                                           : FAIL_NO_MEMORY();
}

static void take_back(Parcel *parcel, ApiResult *result) {
    Job *job = parcel->context;
    Node *node = job->node;
    PipelineAnswer answer;
    const bool is_answered = result && adopt(job, result, &answer) == OFFRAMP_OK;
    node_lock(node);
    node->away_count--;
    job->is_away = false;
    if (is_answered) {
        job_answer_from_peer(node, job, &answer, result);
    } else {
        const OfframpStatus status = queue(node, job);
        if (status != OFFRAMP_OK)
            job_fail(node, job, status, drop_cause_of(status));
    }
    node_unlock(node);
}
