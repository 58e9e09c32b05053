#include "cli/model.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/numbers.h"
#include "profiler/labels.h"

// The tiny model stands in where the build could not download the default's trunk.
static OfframpStatus open_from(const char *folder, const OfframpModelOptions *settings,
                               PipelineModel **model) {
    char path[PATH_MAX + 16];
    snprintf(path, sizeof path, "%s/default.onnx", folder);
    const OfframpStatus status = pipeline_model_open(path, settings, model);
    snprintf(path, sizeof path, "%s/tiny.onnx", folder);
    if (status != OFFRAMP_NOT_FOUND || !path_exists(path))
        return status;
    fputs("offramp: this is the tiny model, which is far less accurate, because the default model's trunk "
          "was not "
          "downloaded. Run scripts/get-model in the source folder, and install again if you installed.\n",
          stderr);
    return pipeline_model_open(path, settings, model);
}

static OfframpStatus open_default(Region *region, const OfframpModelOptions *settings,
                                  PipelineModel **model) {
    // From the program's folder: an install's bin/, then build/bin/ in the source tree.
    static const char *const places[] = {"../share/offramp/models", "../../models"};
    char program[PATH_MAX] = {0}, candidate[PATH_MAX];
    const char *folder =
        readlink("/proc/self/exe", program, sizeof program - 1) > 0 ? path_parent(region, program) : NULL;
    for (int i = 0; folder && i < COUNT_OF(places); i++) {
        snprintf(candidate, sizeof candidate, "%s/%s", folder, places[i]);
        if (path_exists(candidate))
            return open_from(candidate, settings, model);
    }
    return FAIL(OFFRAMP_NOT_FOUND, "the default model is not beside %s; name a model with --model", program);
}

static OfframpStatus read_channel_values(const char *name, const char *text, float values[3]) {
    int count;
    TRY(options_numbers(name, text, 3, values, &count));
    if (count == 2)
        return FAIL(OFFRAMP_INVALID, "--%s takes one number or three, not \"%s\"", name, text);
    if (count == 1)
        values[1] = values[2] = values[0];
    return OFFRAMP_OK;
}

static OfframpStatus open_with(Region *region, const CommonOptions *options, OfframpModelOptions settings,
                               PipelineModel **model) {
    if (options->labels) {
        Strings labels = {0};
        TRY(labels_read(region, options->labels, &labels));
        settings.labels = labels.items;
        settings.label_count = labels.count;
    }
    float mean[3], std[3];
    if (options->mean) {
        TRY(read_channel_values("mean", options->mean, mean));
        settings.mean = mean;
    }
    if (options->std) {
        TRY(read_channel_values("std", options->std, std));
        settings.std = std;
    }
    settings.channels = options->channels;
    settings.nms_iou = (float)options->nms_iou;
    return options->model ? pipeline_model_open(options->model, &settings, model)
                          : open_default(region, &settings, model);
}

OfframpStatus cli_open_model(const CommonOptions *options, const OfframpModelOptions *base,
                             PipelineModel **model) {
    Region region = {0};
    const OfframpStatus status = open_with(&region, options, base ? *base : (OfframpModelOptions){0}, model);
    region_free(&region);
    return status;
}

void cli_print_assumptions(const PipelineModel *model) {
    if (*model->info->assumptions)
        fprintf(stderr, "offramp: %s\n", model->info->assumptions);
}

void cli_print_model_notes(const PipelineModel *model) {
    cli_print_assumptions(model);
    const char *caveat = pipeline_model_caveat(model);
    if (caveat)
        fprintf(stderr, "offramp: %s\n", caveat);
}
