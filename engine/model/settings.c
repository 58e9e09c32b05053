// The "offramp.model" entry of a file's metadata. docs/models.md describes it.
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "engine/model/model.h"

#define METADATA_FORMAT "offramp.format"
#define METADATA_SETTINGS "offramp.model"
#define FORMAT_VERSION "1"

json_t *settings_input(const OfframpModel *model, const char *key) {
    return json_object_get(json_object_get(model->settings, "input"), key);
}

static OfframpStatus check_nms_iou(double iou) {
    return iou > 0 && iou <= 1 ? OFFRAMP_OK
                               : FAIL(OFFRAMP_INVALID, "the NMS IoU must be above 0 and at most 1");
}

static OfframpStatus parse(OfframpModel *model) {
    const char *format = onnx_metadata(model->file, METADATA_FORMAT);
    if (format && strcmp(format, FORMAT_VERSION) != 0)
        return FAIL(OFFRAMP_UNSUPPORTED,
                    "it is in Offramp's format %s, and this version reads format %s; "
                    "upgrade Offramp",
                    format, FORMAT_VERSION);
    const char *text = onnx_metadata(model->file, METADATA_SETTINGS);
    json_error_t error;
    model->settings = json_loads(text ? text : "{}", 0, &error);
    if (!model->settings ||
        json_unpack_ex(model->settings, &error, JSON_VALIDATE_ONLY,
                       "{s?[] s?{s?s s?i s?i} s?[] s?F s?[] s?b}", "labels", "input", "channels", "size",
                       "multiple", "sizes", "nms_iou", "added_exits", "box_voting"))
        return FAIL(OFFRAMP_INVALID, "its " METADATA_SETTINGS " entry is damaged: %s", error.text);
    const json_t *iou = json_object_get(model->settings, "nms_iou");
    return iou ? check_nms_iou(json_number_value(iou)) : OFFRAMP_OK;
}

static OfframpStatus set_labels(json_t *settings, const OfframpModelOptions *options) {
    json_t *labels = json_array();
    if (json_object_set_new(settings, "labels", labels))
        return FAIL_NO_MEMORY();
    for (int i = 0; i < options->label_count; i++)
        if (json_array_append_new(labels, json_string(options->labels[i])))
            return FAIL(OFFRAMP_INVALID, "label %d is not UTF-8 text", i + 1);
    return OFFRAMP_OK;
}

static OfframpStatus set_triple(json_t *input, const char *key, const float *numbers) {
    if (numbers && json_object_set_new(input, key, json_pack("[fff]", numbers[0], numbers[1], numbers[2])))
        return FAIL(OFFRAMP_INVALID, "the %s must be three finite numbers", key);
    return OFFRAMP_OK;
}

static OfframpStatus set_input(json_t *settings, const OfframpModelOptions *options) {
    if (!json_object_get(settings, "input") && json_object_set_new(settings, "input", json_object()))
        return FAIL_NO_MEMORY();
    json_t *input = json_object_get(settings, "input");
    if (options->channels && json_object_set_new(input, "channels", json_string(options->channels)))
        return FAIL(OFFRAMP_INVALID, "the channels must be rgb or bgr");
    TRY(set_triple(input, "mean", options->mean));
    return set_triple(input, "std", options->std);
}

static OfframpStatus set_nms_iou(json_t *settings, float iou) {
    TRY(check_nms_iou(iou));
    return json_object_set_new(settings, "nms_iou", json_real(iou)) ? FAIL_NO_MEMORY() : OFFRAMP_OK;
}

static OfframpStatus store(OfframpModel *model) {
    enum { FLOAT_DIGITS = 9 };
    char *text = json_dumps(model->settings, JSON_COMPACT | JSON_REAL_PRECISION(FLOAT_DIGITS));
    const OfframpStatus status =
        text ? onnx_set_metadata(model->file, METADATA_SETTINGS, text) : FAIL_NO_MEMORY();
    free(text);
    return status;
}

OfframpStatus settings_load(OfframpModel *model, const OfframpModelOptions *options) {
    TRY(parse(model));
    const bool has_input = options->channels || options->mean || options->std;
    if (options->labels)
        TRY(set_labels(model->settings, options));
    if (has_input)
        TRY(set_input(model->settings, options));
    if (options->nms_iou != 0)
        TRY(set_nms_iou(model->settings, options->nms_iou));
    if (options->labels || has_input || options->nms_iou != 0)
        TRY(store(model));
    return onnx_set_metadata(model->file, METADATA_FORMAT, FORMAT_VERSION);
}
