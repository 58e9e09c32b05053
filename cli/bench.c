#include <stdio.h>

#include "base/fail.h"
#include "cli/model.h"
#include "cli/output.h"
#include "pipeline/worker.h"
#include "profiler/timing.h"

enum { MAX_RUNS = 1000000 };

typedef struct {
    TimingRequest request;
    const char *precision; // NULL for the default.
    int exit;              // From 1. 0 for the last.
    bool json;
} Settings;

typedef struct {
    const TimingRequest *request;
    Timing timing;
    const char *isa;
    int size;
    double peak; // GMAC/s, of all the threads.
} Report;

static double gmacs_per_second(double gmacs, double ms) {
    return gmacs / ms * 1e3;
}

static void print_speed(const Report *report, double gmacs, double ms) {
    const double speed = gmacs_per_second(gmacs, ms);
    if (gmacs > 0)
        printf("%9.3f %9.1f %8.1f %5.0f%%", ms, gmacs * 1e3, speed,
               report->peak > 0 ? 100 * speed / report->peak : 0);
    else
        printf("%9.3f %9s %8s %6s", ms, "-", "-", "-");
}

static void print_layers(const Report *report) {
    printf("%9s %9s %8s %6s  %-40s %s\n", "ms", "MMAC", "GMAC/s", "peak", "step", "name");
    double gmacs = 0, ms = 0;
    for (int i = 0; i < report->timing.layer_count; i++) {
        const LayerTiming *layer = &report->timing.layers[i];
        print_speed(report, layer->gmacs, layer->ms);
        printf("  %-40s %s\n", layer->kind, layer->name);
        gmacs += layer->gmacs;
        ms += layer->ms;
    }
    print_speed(report, gmacs, ms);
    printf("  all %d steps; the peak is %.0f GMAC/s\n\n", report->timing.layer_count, report->peak);
}

static void print_text(const Report *report) {
    const TimingRequest *request = report->request;
    const Timing *timing = &report->timing;
    if (request->layers)
        print_layers(report);
    printf("exit%d-%d-%s on %s, %d thread%s: median %.3f ms, min %.3f ms, p90 %.3f ms\n", request->exit + 1,
           report->size, offramp_precision_name(request->input.precision), report->isa, request->threads,
           request->threads == 1 ? "" : "s", timing->median_ms, timing->min_ms, timing->p90_ms);
    printf("%d runs on %d photo%s; each is %.3f GMAC and finds %.1f objects\n", timing->runs, timing->photos,
           timing->photos == 1 ? "" : "s", timing->gmacs, timing->detections);
}

static json_t *report_to_json(const Report *report) {
    const TimingRequest *request = report->request;
    const Timing *timing = &report->timing;
    json_t *json = json_pack("{s:f, s:f, s:f, s:i, s:i, s:i, s:i, s:s, s:i, s:s, s:f, s:f, s:b}", "median_ms",
                             timing->median_ms, "min_ms", timing->min_ms, "p90_ms", timing->p90_ms, "runs",
                             timing->runs, "photos", timing->photos, "exit", request->exit + 1, "size",
                             report->size, "precision", offramp_precision_name(request->input.precision),
                             "threads", request->threads, "isa", report->isa, "gmacs", timing->gmacs,
                             "detections", timing->detections, "calibrated_here", timing->calibrated_here);
    if (!request->layers)
        return json;
    json_t *layers = json_array();
    for (const LayerTiming *layer = timing->layers; layer < timing->layers + timing->layer_count; layer++)
        json_array_append_new(layers, json_pack("{s:s, s:s, s:f, s:f}", "name", layer->name, "kind",
                                                layer->kind, "ms", layer->ms, "gmacs", layer->gmacs));
    json_object_set_new(json, "peak_gmacs_per_second", json_real(report->peak));
    json_object_set_new(json, "layers", layers);
    return json;
}

static OfframpStatus bench(Region *region, PipelineModel *model, Settings *settings) {
    TimingRequest *request = &settings->request;
    request->input.precision = model->info->precisions[OFFRAMP_INT8] ? OFFRAMP_INT8 : OFFRAMP_FP32;
    if (settings->precision)
        TRY(precision_parse(settings->precision, &request->input.precision));
    if (settings->exit > model->info->exit_count)
        return FAIL(OFFRAMP_IMPOSSIBLE, "the model has no exit %d; its last is %d", settings->exit,
                    model->info->exit_count);
    request->exit = (settings->exit ? settings->exit : model->info->exit_count) - 1;

    Report report = {request, .size = request->input.size ? request->input.size : model->z.exported_size};
    TRY(offramp_isa(&report.isa));
    TRY(timing_measure(region, model, request, &report.timing));
    if (report.timing.calibrated_here)
        fputs("offramp: the model has no calibration, so int8 was calibrated on the photos being timed\n",
              stderr);
    if (request->layers)
        report.peak = offramp_peak_gmacs(request->input.precision) * request->threads;
    if (settings->json)
        return print_json(report_to_json(&report));
    print_text(&report);
    return OFFRAMP_OK;
}

static OfframpStatus run(const Command *command, int argc, char **argv) {
    Settings settings = {0};
    TimingRequest *request = &settings.request;
    OfframpModelOptions model_options = {.allow_unknown_head = true};
    double min_score = DEFAULT_MIN_SCORE;
    bool keep_shape = false;
    const Option options[] = {
        {"precision", "NAME", "fp32, bf16 or int8 (default: int8 if calibrated, else fp32)",
         .text = &settings.precision},
        {"size", "N", "The side of the input (default: as exported)", .integer = &request->input.size,
         .min = 1, .max = MAX_PATH_SIZE},
        {"exit", "N", "The exit to run to (default: the last)", .integer = &settings.exit, .min = 1,
         .max = TRADEOFFS_MAX_ROWS},
        {"runs", "N", "Timed runs (default: about a second of them)", .integer = &request->runs, .min = 1,
         .max = MAX_RUNS},
        {"images", "DIR", "Take turns with these photos, not the built-in one", .text = &request->photos},
        {"keep-shape", NULL, "Keep each photo's shape, as a node does", .flag = &keep_shape},
        {"min-score", "X", "The score threshold (default: 0.25)", .number = &min_score, .max = 1},
        {"whole-graph", NULL, "Turn off the savings that rely on the threshold",
         .flag = &model_options.whole_graph},
        {"layers", NULL, "Also time each step against the core's peak", .flag = &request->layers},
        {"json", NULL, "Print JSON", .flag = &settings.json},
        {0},
    };
    const CommonOptions common = options_parse(command, options, argc, argv);
    request->threads = common.threads ? common.threads : 1;
    request->min_score = (float)min_score;
    request->input.stretch = !keep_shape;

    PipelineModel *model;
    TRY(cli_open_model(&common, &model_options, &model));
    Region region = {0};
    const OfframpStatus status = bench(&region, model, &settings);
    region_free(&region);
    pipeline_model_close(model);
    return status;
}

const Command bench_command = {"bench", NULL,
                               "Time a model from pixels to boxes, on one core unless told more", run};
