#include "pipeline/reply.h"

#include <math.h>

static bool add_detections(Region *region, const PipelineModel *model, const PipelineAnswer *answer,
                           ApiResult *result) {
    result->n_detections = (size_t)answer->count;
    result->detections = API_NEW_LIST(region, detection, answer->count);
    ApiBox **boxes = API_NEW_LIST(region, box, answer->count);
    if (!result->detections || !boxes)
        return false;
    for (int i = 0; i < answer->count; i++) {
        const OfframpDetection *found = &answer->detections[i];
        ApiDetection *detection = result->detections[i];
        detection->label = (char *)model->info->labels[found->class_id];
        detection->class_id = found->class_id;
        detection->score = found->score;
        detection->box = boxes[i];
        detection->box->x_min = found->x_min;
        detection->box->y_min = found->y_min;
        detection->box->x_max = found->x_max;
        detection->box->y_max = found->y_max;
    }
    return true;
}

ApiResult *reply_result(Region *region, const PipelineModel *model, const Frame *frame, int row,
                        const PipelineAnswer *answer, const char *reason) {
    ApiResult *result = API_NEW(region, result);
    ApiCost *cost = API_NEW(region, cost);
    if (!result || !cost || !add_detections(region, model, answer, result))
        return NULL;
    result->width = frame->whole_width;
    result->height = frame->whole_height;
    result->path = (char *)model->z.rows[row].id;
    if (answer->stage && !(result->stage = region_string(region, answer->stage)))
        return NULL;
    result->reason = (char *)reason;
    if (tradeoffs_know_accuracy(&model->z) && !isnan(model->z.rows[row].accuracy))
        API_SET(result, profiled_accuracy, (float)model->z.rows[row].accuracy);
    result->cost = cost;
    cost->ms = (float)(answer->decode_ms + answer->run_ms);
    cost->gmacs = (float)answer->gmacs;
    cost->joules = (float)(cost->ms * 1e-3 * DEFAULT_WATTS_PER_CORE);
    cost->energy_source = "estimated";
    return result;
}

static bool add_stages(Region *region, const Tradeoffs *z, int row, ApiPath *path) {
    const Cascade *cascade = tradeoffs_cascade(z, row);
    API_SET(path, worst_gmacs, (float)z->rows[row].worst_gmacs);
    path->n_stages = (size_t)cascade->count;
    path->stages = API_NEW_LIST(region, stage, cascade->count);
    for (int i = 0; path->stages && i < cascade->count; i++) {
        path->stages[i]->path = (char *)z->rows[cascade->stages[i].row].id;
        path->stages[i]->share = cascade->stages[i].share;
    }
    return path->stages != NULL;
}

ApiTradeoffs *reply_tradeoffs(Region *region, const Tradeoffs *z, double watts_per_core) {
    ApiTradeoffs *reply = API_NEW(region, tradeoffs);
    ApiPath **paths = API_NEW_LIST(region, path, z->count);
    if (!reply || !paths)
        return NULL;
    reply->paths = paths;
    reply->n_paths = (size_t)z->count;
    reply->energy_source = "estimated";
    if (tradeoffs_know_accuracy(z)) {
        reply->metric = (char *)z->metric;
        reply->data = (char *)z->data;
    }
    for (int i = 0; i < z->count; i++) {
        const TradeoffRow *row = &z->rows[i];
        ApiPath *path = paths[i];
        path->id = (char *)row->id;
        path->exit = row->path.exit;
        path->size = row->path.size;
        path->precision = (char *)row->path.precision;
        path->gmacs = (float)row->gmacs;
        path->parameters = row->parameters;
        if (row->cascade && !add_stages(region, z, i, path))
            return NULL;
        API_SET(path, frontier, tradeoffs_on_frontier(z, i));
        if (tradeoffs_know_accuracy(z))
            API_SET(path, accuracy, (float)row->accuracy);
        if (row->ms > 0) {
            API_SET(path, ms, (float)row->ms);
            API_SET(path, joules, (float)(row->ms * 1e-3 * watts_per_core));
        }
    }
    return reply;
}
