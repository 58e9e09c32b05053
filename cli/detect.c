#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "cli/drawings.h"
#include "cli/model.h"
#include "cli/output.h"
#include "pipeline/reply.h"
#include "profiler/labels.h"
#include "profiler/photo.h"
#include "proto/json.h"

typedef struct {
    const char *path, *draw;
    bool json;
    Region region;
    Strings inputs;
    PipelineModel *model;
    PipelineWorker *worker;
    Drawings *drawings;
    PipelineRun run;
} Job;

static void print_text(const Job *job, const char *input, const Frame *frame, const PipelineAnswer *answer) {
    printf("%s: %dx%d, %s, %.1f ms:", input, frame->info.width, frame->info.height,
           job->model->z.rows[job->run.row].id, answer->decode_ms + answer->run_ms);
    for (int i = 0; i < answer->count; i++) {
        const OfframpDetection *found = &answer->detections[i];
        printf("%s %s %.2f", i ? "," : "", job->model->info->labels[found->class_id], found->score);
        if (job->model->info->task == OFFRAMP_DETECTOR)
            printf(" [%.0f %.0f %.0f %.0f]", found->x_min, found->y_min, found->x_max, found->y_max);
    }
    puts(answer->count ? "" : " nothing");
}

static OfframpStatus print_reply(const Job *job, Region *scratch, int index, const Frame *frame,
                                 const PipelineAnswer *answer) {
    ApiResult *result =
        reply_result(scratch, job->model, frame, job->run.row, answer, job->path ? "path" : "best");
    if (!result)
        return FAIL_NO_MEMORY();
    const char *input = job->inputs.items[index];
    result->id = index + 1;
    result->frame_id = is_utf8(input) ? (char *)input : NULL;
    return print_json(message_to_json(&result->base));
}

static OfframpStatus detect_one(Job *job, Region *scratch, int index) {
    const char *input = job->inputs.items[index];
    Frame frame;
    PipelineAnswer answer;
    TRY(photo_read(scratch, strcmp(input, "-") == 0 ? "/dev/stdin" : input, &frame));
    TRY(in_file(input, pipeline_run(job->worker, &frame, &job->run, &answer)));
    if (job->json)
        TRY(print_reply(job, scratch, index, &frame, &answer));
    else
        print_text(job, input, &frame, &answer);
    fflush(stdout);
    return job->drawings ? drawings_add(job->drawings, input, &frame, &answer, job->model->info->labels)
                         : OFFRAMP_OK;
}

// One bad file does not stop the rest.
static OfframpStatus detect_all(Job *job) {
    int failures = 0;
    for (int i = 0; i < job->inputs.count; i++) {
        Region scratch = {0};
        const OfframpStatus status = detect_one(job, &scratch, i);
        region_free(&scratch);
        if (status == OFFRAMP_OK)
            continue;
        if (job->inputs.count == 1)
            return status;
        fprintf(stderr, "offramp: %s\n", offramp_error());
        failures++;
    }
    return failures ? FAIL(OFFRAMP_INVALID, "%d of %d images failed", failures, job->inputs.count)
                    : OFFRAMP_OK;
}

static OfframpStatus detect(Job *job, const CommonOptions *common) {
    for (int i = 0; i < common->operand_count; i++)
        TRY(list_images(&job->region, common->operands[i], &job->inputs));
    TRY(cli_open_model(common, NULL, &job->model));
    cli_print_model_notes(job->model);
    TRY(cli_choose_row(job->model, job->path, &job->run.row));
    TRY(pipeline_worker_create(job->model, &job->worker));
    TRY(offramp_pool_create(options_threads(common), &job->run.pool));
    if (job->draw)
        TRY(drawings_open(job->draw, &job->inputs, &job->drawings));
    return detect_all(job);
}

static OfframpStatus run(const Command *command, int argc, char **argv) {
    Job job = {0};
    double min_score = DEFAULT_MIN_SCORE;
    const Option options[] = {
        {"path", "ID", "The path to run (default: the best)", .text = &job.path},
        {"min-score", "X", "Leave out detections below this (default: 0.25)", .number = &min_score, .max = 1},
        {"max-detections", "N", "Keep the best N of each image (default: 300)",
         .integer = &job.run.max_detections, .min = 1, .max = INT_MAX},
        {"draw", "DIR", "Write each image there, with its boxes drawn", .text = &job.draw},
        {"json", NULL, "Print a node's reply for each image", .flag = &job.json},
        {0},
    };
    const CommonOptions common = options_parse(command, options, argc, argv);
    job.run.min_score = (float)min_score;
    const OfframpStatus status = detect(&job, &common);
    drawings_close(job.drawings);
    offramp_pool_free(job.run.pool);
    pipeline_worker_free(job.worker);
    pipeline_model_close(job.model);
    region_free(&job.region);
    return status;
}

const Command detect_command = {"detect", "IMAGE|DIR...", "Find objects in images, and print a line for each",
                                run};
