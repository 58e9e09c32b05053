#include "server/peers/answer.h"

#include <string.h>
#include <strings.h>

#include "base/fail.h"
#include "base/numbers.h"

int label_place(const char *const *labels, int count, const char *label, int likely) {
    if (likely >= 0 && likely < count && strcasecmp(labels[likely], label) == 0)
        return likely;
    for (int i = 0; i < count; i++)
        if (strcasecmp(labels[i], label) == 0)
            return i;
    return -1;
}

static bool is_within(double value, double low, double high) {
    return value >= low && value <= high;
}

static bool is_sound(const ApiResult *result, const Parcel *parcel) {
    bool sound = result->width == parcel->width && result->height == parcel->height &&
                 strlen(result->path) < PATH_ID_BYTES && strlen(result->reason) < PATH_ID_BYTES &&
                 is_within(API_GET(result, profiled_accuracy, 0), 0, 1);
    for (size_t i = 0; sound && i < result->n_detections; i++) {
        const ApiBox *box = result->detections[i]->box;
        sound = is_within(result->detections[i]->score, 0, 1) && is_within(box->x_min, 0, box->x_max) &&
                is_within(box->y_min, 0, box->y_max) && box->x_max <= (float)result->width &&
                box->y_max <= (float)result->height;
    }
    return sound;
}

OfframpStatus answer_read(const Parcel *parcel, const ClientReply *reply, ApiResult **read) {
    ApiResult *result;
    TRY(client_reply_read(reply, API_TYPE(result), parcel->region, &result));
    if (!is_sound(result, parcel))
        return FAIL(OFFRAMP_SYSTEM, "its result does not fit the frame");
    const OfframpModelInfo *info = parcel->model->info;
    size_t kept = 0;
    for (size_t i = 0; i < result->n_detections; i++) {
        ApiDetection *found = result->detections[i];
        found->class_id = label_place(info->labels, info->label_count, found->label, found->class_id);
        if (found->class_id < 0)
            continue;
        if (!(found->label = region_string(parcel->region, info->labels[found->class_id])))
            return FAIL_NO_MEMORY();
        result->detections[kept++] = found;
    }
    result->n_detections = kept;
    *read = result;
    return OFFRAMP_OK;
}
