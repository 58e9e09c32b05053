#include <stdio.h>

#include "cli/cascades.h"
#include "cli/model.h"
#include "cli/output.h"
#include "pipeline/reply.h"
#include "profiler/labels.h"
#include "proto/json.h"

static const char *task_name(OfframpTask task) {
    static const char *const names[] = {[OFFRAMP_DETECTOR] = "detector",
                                        [OFFRAMP_CLASSIFIER] = "classifier",
                                        [OFFRAMP_UNKNOWN_TASK] = "unknown"};
    return names[task];
}

// On the input that the file was exported for, which is how papers state costs.
static OfframpStatus exit_cost(const PipelineModel *model, int exit, OfframpCost *cost) {
    return offramp_model_cost(model->engine, &(OfframpInput){.stretch = true}, model->info->width,
                              model->info->height, exit, cost);
}

static OfframpStatus print_text(const PipelineModel *model) {
    const OfframpModelInfo *info = model->info;
    char labels[LIST_BYTES];
    printf("Task:       %s (%s)\n", task_name(info->task), info->family);
    printf("Labels:     %s\n", join_some(info->labels, info->label_count, labels));
    printf("Input:      %dx%d as exported\n", info->width, info->height);
    printf("Parameters: %lld\n\n", (long long)info->parameters);
    printf("%-20s %8s %12s\n", "exit, as exported", "GMAC", "parameters");
    for (int exit = 0; exit < info->exit_count; exit++) {
        OfframpCost cost;
        TRY(exit_cost(model, exit, &cost));
        printf("%-20d %8.3f %12lld\n", exit + 1, (double)cost.macs * 1e-9, (long long)cost.parameters);
    }
    putchar('\n');
    print_tradeoffs(&model->z);
    print_cascades(&model->z);
    return OFFRAMP_OK;
}

static OfframpStatus add_lists(const PipelineModel *model, json_t *json) {
    const OfframpModelInfo *info = model->info;
    for (int i = 0; i < info->label_count; i++)
        json_array_append_new(json_object_get(json, "labels"), json_string(info->labels[i]));
    for (int exit = 0; exit < info->exit_count; exit++) {
        OfframpCost cost;
        TRY(exit_cost(model, exit, &cost));
        json_array_append_new(json_object_get(json, "exits"),
                              json_pack("{s:i, s:f, s:I}", "exit", exit + 1, "gmacs",
                                        (double)cost.macs * 1e-9, "parameters", (json_int_t)cost.parameters));
    }
    Region region = {0};
    const ApiTradeoffs *tradeoffs = reply_tradeoffs(&region, &model->z, DEFAULT_WATTS_PER_CORE);
    const bool added = tradeoffs && json_object_update_new(json, message_to_json(&tradeoffs->base)) == 0;
    region_free(&region);
    return added ? OFFRAMP_OK : FAIL_NO_MEMORY();
}

static OfframpStatus print_as_json(const PipelineModel *model) {
    const OfframpModelInfo *info = model->info;
    json_t *json = json_pack("{s:s, s:s, s:i, s:i, s:I, s:[], s:[]}", "task", task_name(info->task), "family",
                             info->family, "width", info->width, "height", info->height, "parameters",
                             (json_int_t)info->parameters, "labels", "exits");
    const OfframpStatus status = add_lists(model, json);
    if (status == OFFRAMP_OK)
        return print_json(json);
    json_decref(json);
    return status;
}

static OfframpStatus run(const Command *command, int argc, char **argv) {
    bool json = false;
    const Option options[] = {{"json", NULL, "Print JSON", .flag = &json}, {0}};
    const CommonOptions common = options_parse(command, options, argc, argv);
    PipelineModel *model;
    TRY(cli_open_model(&common, &(OfframpModelOptions){.allow_unknown_head = true}, &model));
    cli_print_model_notes(model);
    const OfframpStatus status = json ? print_as_json(model) : print_text(model);
    pipeline_model_close(model);
    return status;
}

const Command inspect_command = {"inspect", NULL, "Show a model's exits, costs and Z", run};
