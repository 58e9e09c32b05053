#include "pipeline/stored_profile.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/fail.h"
#include "pipeline/stored_cascades.h"

#define PROFILE_KEY "offramp.profile"
#define PROFILE_FIELDS "{s:i, s:s, s:s, s:o}"

// Nine digits bring a float back exactly, so a gate decides as it did when it was measured.
enum { PROFILE_VERSION = 1, WRITTEN_DIGITS = 9 };

static OfframpStatus read_row(json_t *json, PipelineModel *model) {
    int exit, size;
    const char *precision_name;
    double gmacs, accuracy;
    json_int_t parameters;
    ScoreMap map = SCORE_MAP_IDENTITY;
    json_error_t error;
    if (json_unpack_ex(json, &error, 0, "{s:i, s:i, s:s, s:F, s:I, s:F, s?F, s?F}", "exit", &exit, "size",
                       &size, "precision", &precision_name, "gmacs", &gmacs, "parameters", &parameters,
                       "accuracy", &accuracy, "score_slope", &map.slope, "score_offset", &map.offset) != 0)
        return FAIL(OFFRAMP_INVALID, "%s", error.text);
    OfframpPrecision precision;
    TRY(precision_parse(precision_name, &precision));
    if (exit < 1 || exit > model->info->exit_count)
        return FAIL(OFFRAMP_INVALID, "the model has no exit %d", exit);
    if (size < 1 || size > MAX_PATH_SIZE || gmacs < 0 || parameters < 0 || accuracy < 0 || accuracy > 1 ||
        map.slope <= 0)
        return FAIL(OFFRAMP_INVALID, "a figure for exit %d at size %d is out of range", exit, size);
    if (!model->info->precisions[precision])
        return OFFRAMP_OK;
    TradeoffRow *row;
    TRY(tradeoffs_add(&model->z, exit, size, precision_name, &row));
    if (tradeoffs_row_of(&model->z, &row->path) != model->z.count - 1)
        return FAIL(OFFRAMP_INVALID, "%s is listed twice", row->id);
    row->gmacs = gmacs;
    row->parameters = parameters;
    row->accuracy = accuracy;
    model->score_maps[model->z.count - 1] = map;
    return OFFRAMP_OK;
}

static OfframpStatus read_profile(json_t *json, PipelineModel *model) {
    int version = (int)json_integer_value(json_object_get(json, "version"));
    if (version > PROFILE_VERSION)
        return FAIL(OFFRAMP_UNSUPPORTED, "its version is %d, and this Offramp reads version %d", version,
                    PROFILE_VERSION);
    const char *metric, *data;
    json_t *paths;
    json_error_t error;
    if (json_unpack_ex(json, &error, 0, PROFILE_FIELDS, "version", &version, "metric", &metric, "data", &data,
                       "paths", &paths) != 0)
        return FAIL(OFFRAMP_INVALID, "%s", error.text);
    for (size_t i = 0; i < json_array_size(paths); i++)
        TRY(read_row(json_array_get(paths, i), model));
    TRY(stored_cascades_read(json_object_get(json, "cascades"), model));
    if (model->z.count > 0) {
        snprintf(model->z.metric, sizeof model->z.metric, "%s", metric);
        snprintf(model->z.data, sizeof model->z.data, "%s", data);
    }
    return OFFRAMP_OK;
}

OfframpStatus stored_profile_read(PipelineModel *model) {
    const char *text = offramp_model_metadata(model->engine, PROFILE_KEY);
    if (!text)
        return OFFRAMP_OK;
    json_error_t error;
    errno = 0;
    json_t *json = json_loads(text, 0, &error);
    OfframpStatus status = json ? read_profile(json, model) : FAIL(OFFRAMP_INVALID, "%s", error.text);
    status = UNLESS_OUT_OF_MEMORY(status);
    json_decref(json);
    if (status != OFFRAMP_OK)
        return FAIL(status, "the model's profile (metadata \"" PROFILE_KEY "\") cannot be read: %s",
                    offramp_error());
    return OFFRAMP_OK;
}

static json_t *rows_to_json(const PipelineModel *model) {
    json_t *paths = json_array();
    for (int i = 0; i < model->z.count; i++) {
        const TradeoffRow *row = &model->z.rows[i];
        if (row->cascade)
            continue;
        json_t *path =
            json_pack("{s:i, s:i, s:s, s:f, s:I, s:f, s:f, s:f}", "exit", row->path.exit, "size",
                      row->path.size, "precision", row->path.precision, "gmacs", row->gmacs, "parameters",
                      (json_int_t)row->parameters, "accuracy", row->accuracy, "score_slope",
                      model->score_maps[i].slope, "score_offset", model->score_maps[i].offset);
        if (json_array_append_new(paths, path) != 0) {
            json_decref(paths);
            return NULL;
        }
    }
    return paths;
}

OfframpStatus stored_profile_write(PipelineModel *model) {
    json_t *json = json_pack(PROFILE_FIELDS, "version", PROFILE_VERSION, "metric", model->z.metric, "data",
                             model->z.data, "paths", rows_to_json(model));
    const bool is_whole = json_object_set_new(json, "cascades", stored_cascades_write(&model->z)) == 0;
    char *text = is_whole ? json_dumps(json, JSON_COMPACT | JSON_REAL_PRECISION(WRITTEN_DIGITS)) : NULL;
    json_decref(json);
    const OfframpStatus status =
        text ? offramp_model_set_metadata(model->engine, PROFILE_KEY, text) : FAIL_NO_MEMORY();
    free(text);
    return status;
}
