#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "cli/drawings.h"
#include "cli/model.h"
#include "cli/output.h"
#include "pipeline/reply.h"
#include "profiler/crew.h"
#include "profiler/labels.h"
#include "profiler/photo.h"
#include "proto/json.h"

// The image that a hand has in progress.
typedef struct {
    Region scratch;
    Frame frame;
    int row;
    PipelineAnswer answer;
} Slot;

typedef struct {
    const char *path, *draw;
    bool json;
    Region region;
    Strings inputs;
    PipelineModel *model;
    Drawings *drawings;
    PipelineRun run;
    Slot *slots;
    int failures;
} Job;

static void print_text(const Job *job, const char *input, const Slot *slot) {
    const PipelineAnswer *answer = &slot->answer;
    printf("%s: %dx%d, %s, %.1f ms:", input, slot->frame.info.width, slot->frame.info.height,
           job->model->z.rows[slot->row].id, answer->decode_ms + answer->run_ms);
    for (int i = 0; i < answer->count; i++) {
        const OfframpDetection *found = &answer->detections[i];
        printf("%s %s %.2f", i ? "," : "", job->model->info->labels[found->class_id], found->score);
        if (job->model->info->task == OFFRAMP_DETECTOR)
            printf(" [%.0f %.0f %.0f %.0f]", found->x_min, found->y_min, found->x_max, found->y_max);
    }
    puts(answer->count ? "" : " nothing");
}

static OfframpStatus print_reply(const Job *job, int item, Slot *slot) {
    ApiResult *result = reply_result(&slot->scratch, job->model, &slot->frame, slot->row, &slot->answer,
                                     job->path ? "path" : "best");
    if (!result)
        return FAIL_NO_MEMORY();
    const char *input = job->inputs.items[item];
    result->id = item + 1;
    result->frame_id = is_utf8(input) ? (char *)input : NULL;
    return print_json(message_to_json(&result->base));
}

static OfframpStatus detect_one(void *context, int hand, int item, PipelineWorker *worker) {
    const Job *job = context;
    Slot *slot = &job->slots[hand];
    const char *input = job->inputs.items[item];
    TRY(photo_read(&slot->scratch, strcmp(input, "-") == 0 ? "/dev/stdin" : input, &slot->frame));
    PipelineRun run = job->run;
    if (!job->path)
        run.row = tradeoffs_preferred(&job->model->z, MAX(slot->frame.info.width, slot->frame.info.height));
    slot->row = run.row;
    return in_file(input, pipeline_run(worker, &slot->frame, &run, &slot->answer));
}

static OfframpStatus deliver(const Job *job, int item, Slot *slot) {
    const char *input = job->inputs.items[item];
    if (job->json)
        TRY(print_reply(job, item, slot));
    else
        print_text(job, input, slot);
    fflush(stdout);
    return job->drawings
               ? drawings_add(job->drawings, input, &slot->frame, &slot->answer, job->model->info->labels)
               : OFFRAMP_OK;
}

// One bad file does not stop the rest.
static OfframpStatus finish_one(void *context, int hand, int item, OfframpStatus status) {
    Job *job = context;
    if (status == OFFRAMP_OK)
        status = deliver(job, item, &job->slots[hand]);
    region_free(&job->slots[hand].scratch);
    if (status == OFFRAMP_OK || job->inputs.count == 1)
        return status;
    fprintf(stderr, "offramp: %s\n", offramp_error());
    job->failures++;
    return OFFRAMP_OK;
}

// Many images get a core each, and a single one gets them all.
static OfframpStatus detect_all(Job *job, int threads) {
    const int hands = MIN(threads, job->inputs.count);
    if (!(job->slots = REGION_NEW(&job->region, Slot, hands)))
        return FAIL_NO_MEMORY();
    if (hands == 1)
        TRY(offramp_pool_create(threads, &job->run.pool));
    const OfframpStatus status =
        crew_run(&(CrewJob){job->model, job->inputs.count, hands, .in_order = true, .work = detect_one,
                            .finish = finish_one, .context = job});
    for (int i = 0; i < hands; i++)
        region_free(&job->slots[i].scratch);
    TRY(status);
    return job->failures ? FAIL(OFFRAMP_INVALID, "%d of %d images failed", job->failures, job->inputs.count)
                         : OFFRAMP_OK;
}

static OfframpStatus detect(Job *job, const CommonOptions *common) {
    for (int i = 0; i < common->operand_count; i++)
        TRY(list_images(&job->region, common->operands[i], &job->inputs));
    TRY(cli_open_model(common, NULL, &job->model));
    cli_print_model_notes(job->model);
    if (job->path)
        TRY(tradeoffs_find(&job->model->z, job->path, &job->run.row));
    if (job->draw)
        TRY(drawings_open(job->draw, &job->inputs, &job->drawings));
    return detect_all(job, options_threads(common));
}

static OfframpStatus run(const Command *command, int argc, char **argv) {
    Job job = {0};
    double min_score = DEFAULT_MIN_SCORE;
    const Option options[] = {
        {"path", "ID", "The path to run (default: what an idle node takes)", .text = &job.path},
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
    pipeline_model_close(job.model);
    region_free(&job.region);
    return status;
}

const Command detect_command = {"detect", "IMAGE|DIR...", "Find objects in images, and print a line for each",
                                run};
