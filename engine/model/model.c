// Opening, describing and saving a model.
#include "engine/model/model.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "base/numbers.h"

// For a file that names no size.
enum { USUAL_DETECTOR_SIDE = 640, USUAL_CLASSIFIER_SIDE = 224 };

void model_assume(OfframpModel *model, const char *format, ...) {
    size_t used = strlen(model->assumptions);
    if (used > 0 && used + 1 < sizeof model->assumptions)
        model->assumptions[used++] = ' ';
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(model->assumptions + used, sizeof model->assumptions - used, format, arguments);
    va_end(arguments);
}

static OfframpTask task_of(const Head *head) {
    if (head->kind == HEAD_UNKNOWN)
        return OFFRAMP_UNKNOWN_TASK;
    return head->kind == HEAD_SOFTMAX || head->kind == HEAD_SIGMOID ? OFFRAMP_CLASSIFIER : OFFRAMP_DETECTOR;
}

// Our own files name their size in the settings, and Ultralytics' as [height, width].
static bool find_named_size(const OfframpModel *model, int *width, int *height) {
    const json_int_t size = json_integer_value(settings_input(model, "size"));
    *width = *height = (int)CLAMP(size, 0, MODEL_MAX_SIDE + 1);
    const char *text = onnx_metadata(model->file, "imgsz");
    json_t *pair = *width == 0 && text ? json_loads(text, 0, NULL) : NULL;
    const bool is_named = pair ? !json_unpack(pair, "[ii]", height, width) : *width != 0;
    json_decref(pair);
    return is_named && MIN(*width, *height) > 0;
}

static OfframpStatus read_head(OfframpModel *model, int width, int height, bool *is_free, InputStage *stage) {
    graph_free(&model->graph);
    TRY(onnx_read_graph(model->file, &model->graph));
    TRY(input_prepare(&model->graph, width, height, is_free, stage));
    Graph *graph = &model->graph;
    // The model's own head is told as if no exits had been added.
    const int output_count = graph->output_count;
    graph->output_count = head_count_own_outputs(graph, model->settings);
    TRY(json_object_get(model->settings, "head")
            ? head_read(graph, model->settings, &model->head)
            : head_recognize(graph, onnx_metadata(model->file, "task"), &model->head));
    graph->output_count = output_count;
    return head_add_exits(graph, model->settings, &model->head);
}

static OfframpStatus find_head(OfframpModel *model, InputStage *stage) {
    int width, height;
    bool is_free;
    if (find_named_size(model, &width, &height))
        return read_head(model, width, height, &is_free, stage);
    if (errno == ENOMEM)
        return FAIL_NO_MEMORY();
    int side = USUAL_DETECTOR_SIDE;
    TRY(read_head(model, side, side, &is_free, stage));
    if (is_free && task_of(&model->head) != OFFRAMP_DETECTOR) {
        side = USUAL_CLASSIFIER_SIDE;
        TRY(read_head(model, side, side, &is_free, stage));
    }
    // A graph that resizes its input has named a size after all.
    if (is_free && model->graph.inputs[0]->tensor.shape.dims[3] == side)
        model_assume(model, "The file names no input size, so %d px is assumed.", side);
    return OFFRAMP_OK;
}

static OfframpStatus create_network(OfframpModel *model, const OfframpModelOptions *options) {
    const Head *head = &model->head;
    for (int i = 0; options->whole_graph && i < head->output_count; i++)
        head->outputs[i].is_lazy = false;
    NetworkSpec spec = {.takes_image = true,
                        .is_bgr = model->preprocessing.is_bgr,
                        .outputs = head->outputs,
                        .output_count = head->output_count};
    memcpy(spec.mean, model->preprocessing.mean, sizeof spec.mean);
    memcpy(spec.std, model->preprocessing.std, sizeof spec.std);
    return network_create(&model->graph, &spec, &model->network);
}

// A missing operator may be why the head could not be told, and then it is the cause to name.
static OfframpStatus refuse_unknown_head(OfframpModel *model, const OfframpModelOptions *options) {
    const char *reason = region_string(&model->graph.region, offramp_error());
    if (!reason)
        return FAIL_NO_MEMORY();
    model->preprocessing = model->head.preprocessing;
    const UnknownHead unknown = model->head.unknown;
    const OfframpStatus status = unknown == UNKNOWN_TASK ? OFFRAMP_OK : create_network(model, options);
    if (status == OFFRAMP_OK)
        return FAIL(OFFRAMP_UNSUPPORTED, "%s", reason);
    return unknown == UNKNOWN_DETECTOR ? FAIL(status, "%s. Besides, %s", reason, offramp_error()) : status;
}

static OfframpStatus describe(OfframpModel *model) {
    OfframpModelInfo *info = &model->info;
    info->task = task_of(&model->head);
    info->family = model->head.family;
    info->assumptions = model->assumptions;
    info->exit_count = model->head.exit_count;
    for (int i = 0; i < OFFRAMP_PRECISION_COUNT; i++)
        info->precisions[i] = network_supports(model->network, (OfframpPrecision)i);
    OfframpCost cost;
    TRY(network_cost(model->network, &(Shape){4, {1, 3, info->height, info->width}}, UINT32_MAX, &cost));
    info->parameters = cost.parameters;
    return placement_probe(model);
}

static OfframpStatus build(OfframpModel *model, const OfframpModelOptions *options) {
    InputStage stage;
    if (options->self_contained)
        onnx_forbid_external(model->file);
    TRY(settings_load(model, options));
    TRY(find_head(model, &stage));
    if (model->head.kind == HEAD_UNKNOWN && !options->allow_unknown_head)
        return refuse_unknown_head(model, options);
    model->info.height = (int)model->graph.inputs[0]->tensor.shape.dims[2];
    model->info.width = (int)model->graph.inputs[0]->tensor.shape.dims[3];
    const json_t *nms_iou = json_object_get(model->settings, "nms_iou");
    if (nms_iou)
        model->head.suppression.iou = model->head.added_iou = (float)json_number_value(nms_iou);
    model->head.suppression.votes = json_is_true(json_object_get(model->settings, "box_voting"));
    TRY(preprocessing_choose(model, &stage));
    TRY(labels_choose(model));
    TRY(taps_expose(model, options));
    TRY(create_network(model, options));
    const char *calibration = onnx_metadata(model->file, METADATA_CALIBRATION);
    if (calibration)
        TRY(network_calibrate(model->network, calibration));
    return describe(model);
}

OfframpStatus offramp_model_open(const char *path, const OfframpModelOptions *options, OfframpModel **model) {
    *model = NULL;
    const char *tier;
    TRY(offramp_isa(&tier));
    OfframpModel *opened = calloc(1, sizeof *opened);
    if (!opened)
        return FAIL_NO_MEMORY();
    errno = 0;
    OfframpStatus status = onnx_open(path, &opened->file);
    if (status == OFFRAMP_OK && (status = build(opened, options ? options : &(OfframpModelOptions){0})))
        fail_set_message("%s: %s", path, offramp_error());
    status = UNLESS_OUT_OF_MEMORY(status);
    if (status == OFFRAMP_OK)
        *model = opened;
    else
        offramp_model_close(opened);
    return status;
}

void offramp_model_close(OfframpModel *model) {
    if (!model)
        return;
    network_free(model->network);
    graph_free(&model->graph);
    json_decref(model->labels);
    json_decref(model->settings);
    onnx_close(model->file);
    free(model);
}

const OfframpModelInfo *offramp_model_info(const OfframpModel *model) {
    return &model->info;
}

const char *offramp_model_metadata(const OfframpModel *model, const char *key) {
    return onnx_metadata(model->file, key);
}

OfframpStatus offramp_model_set_metadata(OfframpModel *model, const char *key, const char *value) {
    return onnx_set_metadata(model->file, key, value);
}

OfframpStatus offramp_model_save(const OfframpModel *model, const char *path, OfframpSaveMode mode) {
    return onnx_save(model->file, path, mode);
}
