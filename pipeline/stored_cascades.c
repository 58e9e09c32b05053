#include "pipeline/stored_cascades.h"

#include <stdio.h>

#include "base/fail.h"

static OfframpStatus read_gate(json_t *stage, OfframpTask task, Gate *gate) {
    gate->reads_confidence = task == OFFRAMP_CLASSIFIER;
    const json_t *threshold = json_object_get(stage, gate->reads_confidence ? "min_confidence" : "max_gain");
    const json_t *weights = json_object_get(stage, "weights");
    bool is_whole =
        json_is_number(threshold) && json_array_size(weights) == (gate->reads_confidence ? 0 : SIGN_COUNT);
    gate->threshold = (float)json_number_value(threshold);
    for (size_t i = 0; is_whole && i < json_array_size(weights); i++) {
        is_whole = json_is_number(json_array_get(weights, i));
        gate->weights[i] = (float)json_number_value(json_array_get(weights, i));
    }
    if (is_whole)
        return OFFRAMP_OK;
    return gate->reads_confidence
               ? FAIL(OFFRAMP_INVALID, "a classifier's gate is a min_confidence")
               : FAIL(OFFRAMP_INVALID, "a detector's gate is a max_gain and %d weights", SIGN_COUNT);
}

static OfframpStatus read_stages(json_t *list, const PipelineModel *model, Path path, Cascade *cascade) {
    if (json_array_size(list) < 2 || json_array_size(list) > MAX_STAGES)
        return FAIL(OFFRAMP_INVALID, "a cascade has 2 to %d stages", MAX_STAGES);
    cascade->count = (int)json_array_size(list);
    for (int i = 0; i < cascade->count; i++) {
        json_t *json = json_array_get(list, i);
        double share;
        json_error_t error;
        if (json_unpack_ex(json, &error, 0, "{s:i, s:i, s:F}", "exit", &path.exit, "size", &path.size,
                           "share", &share) != 0)
            return FAIL(OFFRAMP_INVALID, "in a cascade's stage, %s", error.text);
        Stage *stage = &cascade->stages[i];
        *stage = (Stage){tradeoffs_row_of(&model->z, &path), .share = (float)share};
        if (stage->row == NO_ROW)
            return FAIL(OFFRAMP_INVALID, "a cascade uses exit %d at size %d, which is not among the paths",
                        path.exit, path.size);
        if (share < 0 || share > 1)
            return FAIL(OFFRAMP_INVALID, "a stage's share is out of range");
        if (i < cascade->count - 1)
            TRY(read_gate(json, model->info->task, &stage->gate));
    }
    return OFFRAMP_OK;
}

static OfframpStatus read_cascade(json_t *json, PipelineModel *model) {
    Cascade cascade = {0};
    const char *precision_name;
    double gmacs, worst_gmacs, accuracy;
    json_int_t parameters;
    json_t *stages;
    json_error_t error;
    if (json_unpack_ex(json, &error, 0, "{s:s, s:F, s:F, s:F, s:I, s:F, s:o}", "precision", &precision_name,
                       "stated_loss", &cascade.stated_loss, "gmacs", &gmacs, "worst_gmacs", &worst_gmacs,
                       "parameters", &parameters, "accuracy", &accuracy, "stages", &stages) != 0)
        return FAIL(OFFRAMP_INVALID, "in a cascade, %s", error.text);
    if (gmacs <= 0 || worst_gmacs < gmacs || parameters < 0 || accuracy < 0 || accuracy > 1)
        return FAIL(OFFRAMP_INVALID, "a figure of a cascade is out of range");
    OfframpPrecision precision;
    TRY(precision_parse(precision_name, &precision));
    if (!model->info->precisions[precision])
        return OFFRAMP_OK;
    Path path = {0};
    snprintf(path.precision, sizeof path.precision, "%s", precision_name);
    TRY(read_stages(stages, model, path, &cascade));
    TradeoffRow *row;
    TRY(pipeline_model_add_cascade(model, &cascade, &row));
    row->gmacs = gmacs;
    row->worst_gmacs = worst_gmacs;
    row->parameters = parameters;
    row->accuracy = accuracy;
    return OFFRAMP_OK;
}

OfframpStatus stored_cascades_read(json_t *list, PipelineModel *model) {
    for (size_t i = 0; i < json_array_size(list); i++)
        TRY(read_cascade(json_array_get(list, i), model));
    return OFFRAMP_OK;
}

// Takes both over. It gives NULL if either is, so that a shortage of memory shows at the end.
static json_t *appended(json_t *list, json_t *item) {
    if (json_array_append_new(list, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}

static json_t *stage_to_json(const Path *path, const Stage *stage, bool is_last) {
    const Gate *gate = &stage->gate;
    json_t *weights = is_last || gate->reads_confidence ? NULL : json_array();
    for (int i = 0; weights && i < SIGN_COUNT; i++)
        weights = appended(weights, json_real(gate->weights[i]));
    return json_pack("{s:i, s:i, s:f, s:o*, s:o*}", "exit", path->exit, "size", path->size, "share",
                     (double)stage->share, gate->reads_confidence ? "min_confidence" : "max_gain",
                     is_last ? NULL : json_real(gate->threshold), "weights", weights);
}

json_t *stored_cascades_write(const Tradeoffs *z) {
    json_t *list = json_array();
    for (int i = 0; i < z->count; i++) {
        const TradeoffRow *row = &z->rows[i];
        const Cascade *cascade = tradeoffs_cascade(z, i);
        if (!cascade)
            continue;
        json_t *stages = json_array();
        for (int place = 0; place < cascade->count; place++) {
            const Stage *stage = &cascade->stages[place];
            stages = appended(stages,
                              stage_to_json(&z->rows[stage->row].path, stage, place == cascade->count - 1));
        }
        list =
            appended(list, json_pack("{s:s, s:f, s:f, s:f, s:I, s:f, s:o}", "precision", row->path.precision,
                                     "stated_loss", cascade->stated_loss, "gmacs", row->gmacs, "worst_gmacs",
                                     row->worst_gmacs, "parameters", (json_int_t)row->parameters, "accuracy",
                                     row->accuracy, "stages", stages));
    }
    return list;
}
