#include "pipeline/model.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/fail.h"
#include "base/nearest.h"
#include "base/numbers.h"
#include "pipeline/stored_profile.h"

OfframpStatus precision_parse(const char *name, OfframpPrecision *precision) {
    for (*precision = 0; (int)*precision < OFFRAMP_PRECISION_COUNT; ++*precision)
        if (strcasecmp(name, offramp_precision_name(*precision)) == 0)
            return OFFRAMP_OK;
    return FAIL(OFFRAMP_INVALID, "\"%s\" is not a precision; there are fp32, bf16 and int8", name);
}

OfframpStatus check_label(const char *const *labels, int count, const char *label) {
    for (int i = 0; i < count; i++)
        if (strcasecmp(labels[i], label) == 0)
            return OFFRAMP_OK;
    fail_set_message("the model has no label \"%.64s\"; its labels are", label);
    fail_list_names(label, labels, count);
    return OFFRAMP_IMPOSSIBLE;
}

OfframpStatus pipeline_model_check_precision(const PipelineModel *model, OfframpPrecision precision) {
    if (model->info->precisions[precision])
        return OFFRAMP_OK;
    return FAIL(OFFRAMP_IMPOSSIBLE, "%s",
                precision == OFFRAMP_INT8 ? "int8 needs a calibration, which `offramp profile` makes"
                                          : "bf16 needs a CPU with AVX-512 BF16; use fp32 or int8");
}

OfframpInput pipeline_model_input(const PipelineModel *model, int row) {
    const Path *path = &model->z.rows[row].path;
    OfframpInput input = {.size = path->size};
    precision_parse(path->precision, &input.precision);
    return input;
}

OfframpStatus pipeline_model_cost_of_stages(const PipelineModel *model, const Stage *stages, int count,
                                            int width, int height, OfframpCost *cost) {
    *cost = (OfframpCost){0};
    for (int i = 0; i < count;) {
        const OfframpInput input = pipeline_model_input(model, stages[i].row);
        uint32_t exits = 0;
        for (; i < count && model->z.rows[stages[i].row].path.size == input.size; i++)
            exits |= 1U << (model->z.rows[stages[i].row].path.exit - 1);
        OfframpCost part;
        TRY(offramp_model_cost_of_exits(model->engine, &input, width, height, exits, &part));
        cost->macs += part.macs;
        cost->parameters = MAX(cost->parameters, part.parameters);
    }
    return OFFRAMP_OK;
}

OfframpStatus pipeline_model_cost(const PipelineModel *model, int row, int width, int height,
                                  OfframpCost *cost) {
    const Cascade *cascade = tradeoffs_cascade(&model->z, row);
    if (cascade)
        return pipeline_model_cost_of_stages(model, cascade->stages, cascade->count, width, height, cost);
    const OfframpInput input = pipeline_model_input(model, row);
    return offramp_model_cost(model->engine, &input, width, height, model->z.rows[row].path.exit - 1, cost);
}

static OfframpStatus add_paths(PipelineModel *model, int exit, int size,
                               const bool precisions[OFFRAMP_PRECISION_COUNT]) {
    const OfframpInput input = {.precision = OFFRAMP_FP32, .size = size};
    OfframpCost cost;
    TRY(offramp_model_cost(model->engine, &input, model->info->width, model->info->height, exit - 1, &cost));
    for (int precision = 0; precision < OFFRAMP_PRECISION_COUNT; precision++) {
        if (!precisions[precision])
            continue;
        TradeoffRow *row;
        TRY(tradeoffs_add(&model->z, exit, size, offramp_precision_name(precision), &row));
        row->gmacs = (double)cost.macs * 1e-9;
        row->parameters = cost.parameters;
        model->score_maps[model->z.count - 1] = SCORE_MAP_IDENTITY;
    }
    return OFFRAMP_OK;
}

OfframpStatus pipeline_model_list_paths(PipelineModel *model, const int *sizes, int size_count,
                                        const bool precisions[OFFRAMP_PRECISION_COUNT]) {
    model->z.count = model->z.cascade_count = 0;
    model->z.metric[0] = model->z.data[0] = '\0';
    for (int exit = 1; exit <= model->info->exit_count; exit++)
        for (int i = 0; i < size_count; i++)
            TRY(add_paths(model, exit, sizes[i], precisions));
    return OFFRAMP_OK;
}

OfframpStatus pipeline_model_add_cascade(PipelineModel *model, const Cascade *cascade, TradeoffRow **row) {
    TRY(tradeoffs_add_cascade(&model->z, cascade, row));
    model->score_maps[model->z.count - 1] = SCORE_MAP_IDENTITY;
    return OFFRAMP_OK;
}

// Reads a prefix and a number from 1 to `most`. 0 if they are not there.
static int read_count(const char **text, const char *prefix, int most) {
    const size_t length = strlen(prefix);
    if (strncmp(*text, prefix, length) != 0 || (*text)[length] < '1' || (*text)[length] > '9')
        return 0;
    const long count = strtol(*text + length, (char **)text, 10);
    return count <= most ? (int)count : 0;
}

OfframpStatus pipeline_model_provide_path(PipelineModel *model, const char *id, int *row) {
    const OfframpStatus status = tradeoffs_find(&model->z, id, row);
    const char *rest = id;
    const int exit = read_count(&rest, "exit", model->info->exit_count);
    const int size = read_count(&rest, "-", MAX_PATH_SIZE);
    if (status == OFFRAMP_OK || !exit || !size || *rest != '-')
        return status;
    OfframpPrecision precision;
    TRY(precision_parse(rest + 1, &precision));
    TRY(pipeline_model_check_precision(model, precision));
    bool precisions[OFFRAMP_PRECISION_COUNT] = {false};
    precisions[precision] = true;
    TRY(add_paths(model, exit, size, precisions));
    *row = model->z.count - 1;
    model->z.rows[*row].accuracy = NAN;
    return OFFRAMP_OK;
}

static OfframpStatus load(const char *path, const OfframpModelOptions *options, PipelineModel *model) {
    TRY(offramp_model_open(path, options, &model->engine));
    const OfframpModelInfo *info = model->info = offramp_model_info(model->engine);
    model->z.exported_size = MAX(info->width, info->height);
    TRY(stored_profile_read(model));
    if (model->z.count > 0)
        return OFFRAMP_OK;
    // A model with very many exits gives up its largest sizes to fit in Z.
    const int room = TRADEOFFS_MAX_ROWS / (info->exit_count * OFFRAMP_PRECISION_COUNT);
    return pipeline_model_list_paths(model, info->sizes, CLAMP(room, 1, info->size_count), info->precisions);
}

OfframpStatus pipeline_model_open(const char *path, const OfframpModelOptions *options,
                                  PipelineModel **model) {
    PipelineModel *opened = calloc(1, sizeof *opened);
    if (!opened)
        return FAIL_NO_MEMORY();
    const OfframpStatus status = load(path, options, opened);
    if (status != OFFRAMP_OK) {
        pipeline_model_close(opened);
        return status;
    }
    *model = opened;
    return OFFRAMP_OK;
}

void pipeline_model_close(PipelineModel *model) {
    if (model)
        offramp_model_close(model->engine);
    free(model);
}

const char *pipeline_model_caveat(const PipelineModel *model) {
    if (tradeoffs_know_accuracy(&model->z))
        return NULL;
    if (model->info->precisions[OFFRAMP_INT8])
        return "the model has no profile, so its paths' accuracy is unknown; `offramp profile` measures it";
    return "the model has no profile, so it runs in float and its paths' accuracy is unknown; "
           "`offramp profile` on a folder of frames adds int8 and measures it";
}
