#include "base/fail.h"
#include "cli/model.h"
#include "cli/output.h"
#include "profiler/labels.h"
#include "proto/check.h"

static json_t *describe_sample(const Sample *sample) {
    json_t *objects = json_array();
    for (int i = 0; i < sample->truth_count; i++) {
        const Truth *truth = &sample->truths[i];
        const OfframpDetection *box = &truth->object;
        json_array_append_new(objects, json_pack("{si s[ffff] sb sb}", "class_id", box->class_id, "box",
                                                 box->x_min, box->y_min, box->x_max, box->y_max, "difficult",
                                                 truth->ignored && !truth->crowd, "crowd", truth->crowd));
    }
    return json_pack("{ss si si so}", "image", sample->path, "width", sample->width, "height", sample->height,
                     "objects", objects);
}

static OfframpStatus print_samples(const Dataset *dataset, const OfframpModelInfo *model) {
    if (dataset->samples[0].frame_number > 0)
        return FAIL(OFFRAMP_INVALID, "a video has no files to list; save its frames as images first");
    json_t *labels = json_array();
    for (int i = 0; i < model->label_count; i++)
        json_array_append_new(labels, json_string(model->labels[i]));
    TRY(print_json(json_pack("{ss so sb sb}", "name", dataset->name, "labels", labels, "labelled",
                             dataset->labelled, "relative", dataset->relative)));
    for (int i = 0; i < dataset->count; i++) {
        if (!is_utf8(dataset->samples[i].path))
            return FAIL(OFFRAMP_INVALID, "the name %s is not UTF-8", dataset->samples[i].path);
        TRY(print_json(describe_sample(&dataset->samples[i])));
    }
    return OFFRAMP_OK;
}

static OfframpStatus list(const DatasetRequest *request, const OfframpModelInfo *model) {
    Dataset dataset;
    TRY(dataset_open(request, model, &dataset));
    if (dataset.labelled)
        print_dataset_notes(&dataset);
    const OfframpStatus status = print_samples(&dataset, model);
    dataset_free(&dataset);
    return status;
}

static OfframpStatus list_for_model(const DatasetRequest *request, const CommonOptions *common) {
    PipelineModel *model;
    TRY(cli_open_model(common, &(OfframpModelOptions){0}, &model));
    const OfframpStatus status = list(request, model->info);
    pipeline_model_close(model);
    return status;
}

static OfframpStatus run(const Command *command, int argc, char **argv) {
    DatasetRequest request = {.use = DATASET_TO_FIT};
    const Option options[] = {
        {"data", "DIR", "A VOC, COCO or YOLO data set, or a folder of images", .text = &request.path,
         .required = true},
        {"unlabelled", NULL, "Ignore the labels", .flag = &request.unlabelled},
        {0},
    };
    const CommonOptions common = options_parse(command, options, argc, argv);
    if (common.model)
        return list_for_model(&request, &common);

    // To a model with no labels, all of the data set's are foreign.
    OfframpModelInfo model = {.task = OFFRAMP_DETECTOR};
    Dataset first = {0};
    OfframpStatus status = common.labels ? labels_read(&first.region, common.labels, &first.foreign)
                                         : dataset_open(&request, &model, &first);
    model.labels = first.foreign.items;
    model.label_count = first.foreign.count;
    if (status == OFFRAMP_OK)
        status = list(&request, &model);
    dataset_free(&first);
    return status;
}

const Command dataset_command = {"dataset", NULL,
                                 "List a data set's training images and boxes, as JSON Lines", run};
