#include "server/node/served_model.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/fail.h"
#include "base/numbers.h"
#include "base/timestamp.h"

static OfframpStatus equip(ServedModel *model, int workers) {
    model->costs = cost_table_create(model->pipeline);
    model->places = calloc((size_t)workers + 1, sizeof(PipelineWorker *));
    if (!model->costs || !model->places)
        return FAIL_NO_MEMORY();
    for (int i = 0; i < workers; i++)
        TRY(pipeline_worker_create(model->pipeline, &model->places[i]));
    return OFFRAMP_OK;
}

OfframpStatus served_model_create(const char *name, PipelineModel *pipeline, int workers, Pace *pace,
                                  ServedModel **created) {
    ServedModel *model = calloc(1, sizeof *model);
    if (!model) {
        pipeline_model_close(pipeline);
        return FAIL_NO_MEMORY();
    }
    snprintf(model->name, sizeof model->name, "%s", name);
    model->loaded_unix_ms = clock_read_ms(CLOCK_REALTIME);
    model->pipeline = pipeline;
    model->rows_left_to_time = pipeline->z.count;
    for (int row = 0; row < pipeline->z.count; row++)
        model->largest_size = MAX(model->largest_size, pipeline->z.rows[row].path.size);
    repertoire_init(&model->repertoire, &pipeline->z, pace);
    const OfframpStatus status = equip(model, workers);
    if (status == OFFRAMP_OK)
        *created = model;
    else
        served_model_free(model);
    return status;
}

void served_model_free(ServedModel *model) {
    if (!model)
        return;
    for (PipelineWorker **place = model->places; place && *place; place++)
        pipeline_worker_free(*place);
    free(model->places);
    cost_table_free(model->costs);
    pipeline_model_close(model->pipeline);
    free(model);
}

bool keep_text(Region *region, char **text) {
    return !*text || (*text = region_string(region, *text)) != NULL;
}

OfframpStatus served_model_describe(const ServedModel *model, Region *region, ApiModel **described) {
    const OfframpModelInfo *info = model->pipeline->info;
    const char *const notes[] = {pipeline_model_caveat(model->pipeline), info->assumptions};
    ApiModel *reply = *described = API_NEW(region, model);
    if (!reply)
        return FAIL_NO_MEMORY();
    reply->name = region_string(region, model->name);
    reply->task = info->task == OFFRAMP_DETECTOR ? "detector" : "classifier";
    reply->family = region_string(region, info->family);
    reply->parameters = info->parameters;
    reply->paths = model->pipeline->z.count;
    reply->profiled = tradeoffs_know_accuracy(&model->pipeline->z);
    reply->uploaded = *model->upload != '\0';
    reply->loaded_at = REGION_NEW(region, char, TIMESTAMP_BYTES);
    reply->labels = REGION_NEW(region, char *, info->label_count);
    reply->notes = REGION_NEW(region, char *, COUNT_OF(notes));
    bool is_whole = reply->name && reply->family && reply->loaded_at && reply->labels && reply->notes;
    for (int i = 0; is_whole && i < info->label_count; i++)
        is_whole = (reply->labels[reply->n_labels++] = region_string(region, info->labels[i])) != NULL;
    for (int i = 0; is_whole && i < COUNT_OF(notes); i++)
        if (notes[i] && *notes[i])
            is_whole = (reply->notes[reply->n_notes++] = region_string(region, notes[i])) != NULL;
    if (!is_whole)
        return FAIL_NO_MEMORY();
    timestamp_format(model->loaded_unix_ms, reply->loaded_at);
    return OFFRAMP_OK;
}
