#include <limits.h>
#include <math.h>
#include <stdio.h>

#include "cli/model.h"
#include "cli/output.h"
#include "profiler/survey.h"

typedef struct {
    const PipelineModel *model;
    const char *path;
    Tradeoffs names; // Only its metric and data.
    RowSummary summary;
    double *class_ap; // NULL unless the data has labelled boxes.
} Report;

static void print_text(const Report *report) {
    const OfframpModelInfo *info = report->model->info;
    const RowSummary *summary = &report->summary;
    for (int i = 0; report->class_ap && i < info->label_count; i++)
        if (!isnan(report->class_ap[i]))
            printf("%-20s %.4f\n", info->labels[i], report->class_ap[i]);
    printf("%s%s on %s\n%s: %.4f\n", report->class_ap ? "\n" : "", report->path, report->names.data,
           report->names.metric, summary->accuracy);
    if (report->class_ap)
        printf("COCO AP: %.4f, AP50: %.4f\n", summary->figures.coco_ap, summary->figures.coco_ap50);
    printf("Mean cost: %.3f GMAC and %.2f ms, of which decoding is %.2f\n", summary->gmacs, summary->ms,
           summary->decode_ms);
}

static json_t *report_to_json(const Report *report) {
    const RowSummary *summary = &report->summary;
    json_t *json = json_pack("{s:s, s:f, s:s, s:s, s:i, s:f, s:f, s:f}", "path", report->path, "accuracy",
                             summary->accuracy, "metric", report->names.metric, "data", report->names.data,
                             "images", summary->images, "mean_gmacs", summary->gmacs, "mean_ms", summary->ms,
                             "mean_decode_ms", summary->decode_ms);
    if (!report->class_ap)
        return json;
    json_t *classes = json_object();
    for (int i = 0; i < report->model->info->label_count; i++)
        if (!isnan(report->class_ap[i]))
            json_object_set_new(classes, report->model->info->labels[i], json_real(report->class_ap[i]));
    json_object_update_new(json, json_pack("{s:f, s:f, s:o}", "coco_ap", summary->figures.coco_ap,
                                           "coco_ap50", summary->figures.coco_ap50, "class_ap", classes));
    return json;
}

static OfframpStatus evaluate(const PipelineModel *model, Dataset *dataset, int row, int best, int threads,
                              bool json) {
    Report report = {model, .path = model->z.rows[row].id};
    if (dataset->labelled && model->info->task == OFFRAMP_DETECTOR &&
        !(report.class_ap = REGION_NEW(&dataset->region, double, model->info->label_count)))
        return FAIL_NO_MEMORY();
    const SurveyRequest request = {model, dataset, row, best, threads, &terminal_progress, "Measuring"};
    Survey *survey;
    TRY(survey_run(&request, &survey));
    survey_describe(survey, &report.names);
    const OfframpStatus status = survey_summarise(survey, row, &report.summary, report.class_ap);
    survey_free(survey);
    TRY(status);
    if (json)
        return print_json(report_to_json(&report));
    print_text(&report);
    return OFFRAMP_OK;
}

static OfframpStatus run(const Command *command, int argc, char **argv) {
    DatasetRequest data = {.use = DATASET_TO_TEST};
    const char *path = NULL;
    bool json = false;
    const Option options[] = {
        {"data", "DIR|VIDEO", "A VOC, COCO or YOLO data set, class folders, plain images or videos",
         .text = &data.path, .required = true},
        {"path", "ID", "The path to measure (default: the best)", .text = &path},
        {"limit", "N", "Use only N images, evenly spread (default: all, or 500 of videos)",
         .integer = &data.limit, .min = 1, .max = INT_MAX},
        {"unlabelled", NULL, "Ignore any labels, and measure agreement with the best path",
         .flag = &data.unlabelled},
        {"json", NULL, "Print JSON", .flag = &json},
        {0},
    };
    const CommonOptions common = options_parse(command, options, argc, argv);
    PipelineModel *model;
    TRY(cli_open_model(&common, NULL, &model));
    cli_print_assumptions(model);
    Dataset dataset = {0};
    const int best = tradeoffs_best(&model->z);
    int row = best;
    OfframpStatus status = path ? pipeline_model_provide_path(model, path, &row) : OFFRAMP_OK;
    if (status == OFFRAMP_OK)
        status = dataset_open(&data, model->info, &dataset);
    if (status == OFFRAMP_OK) {
        print_dataset_notes(&dataset);
        status = evaluate(model, &dataset, row, best, options_threads(&common), json);
    }
    dataset_free(&dataset);
    pipeline_model_close(model);
    return status;
}

const Command eval_command = {"eval", NULL, "Measure one path's accuracy and cost on a data set", run};
