#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "cli/drawings.h"
#include "cli/model.h"
#include "cli/output.h"
#include "controller/ladder.h"
#include "pipeline/reply.h"
#include "pipeline/reuse.h"
#include "pipeline/tiles.h"
#include "profiler/crew.h"
#include "profiler/photo.h"
#include "proto/check.h"
#include "proto/json.h"
#include "video/clip.h"

// The image that a hand has in progress.
typedef struct {
    Region scratch;
    const char *input;
    int frame_number; // In a video, from 1.
    const char *name; // The input, and that number.
    Frame frame;
    const char *reason;
    Sight sight;
    Drawing drawing;
} Slot;

static void slot_free(Slot *slot) {
    region_free(&slot->scratch);
    drawing_free(&slot->drawing);
}

typedef struct {
    const char *path, *draw;
    bool json, every_frame;
    int refresh_frames;
    double min_object_px; // NAN unless given.
    Region region;
    Strings inputs;
    PipelineModel *model;
    Drawings *drawings;
    PipelineRun run;
    int threads;
    OfframpPool *pool;
    Slot *slots;
    int first; // The input that is the crew's first item.
    int64_t lines;
    int failures;
} Job;

static void print_text(const Job *job, const Slot *slot) {
    const PipelineAnswer *answer = &slot->sight.answer;
    printf("%s: %dx%d, %s, ", slot->name, slot->frame.info.width, slot->frame.info.height,
           job->model->z.rows[slot->sight.row].id);
    if (slot->sight.tiles)
        printf("%d tiles, ", slot->sight.tiles);
    if (slot->sight.looked_at != LOOKED_AT_FRAME)
        printf("looked at %s, ", looked_at_name(slot->sight.looked_at));
    printf("%.1f ms:", answer->decode_ms + answer->run_ms);
    for (int i = 0; i < answer->count; i++) {
        const OfframpDetection *found = &answer->detections[i];
        printf("%s %s %.2f", i ? "," : "", job->model->info->labels[found->class_id], found->score);
        if (job->model->info->task == OFFRAMP_DETECTOR)
            printf(" [%.0f %.0f %.0f %.0f]", found->x_min, found->y_min, found->x_max, found->y_max);
    }
    puts(answer->count ? "" : " nothing");
}

static OfframpStatus print_reply(const Job *job, Slot *slot) {
    ApiResult *result = reply_result(&slot->scratch, job->model, &slot->frame, slot->sight.row,
                                     &slot->sight.answer, slot->reason);
    if (!result || !sight_describe(&slot->sight, &slot->scratch, result))
        return FAIL_NO_MEMORY();
    result->id = job->lines + job->failures;
    result->frame_id = is_utf8(slot->name) ? (char *)slot->name : NULL;
    return print_json(message_to_json(&result->base));
}

static OfframpStatus choose_path(const Job *job, Slot *slot, Look *look) {
    const Tradeoffs *z = &job->model->z;
    const int long_side = MAX(slot->frame.info.width, slot->frame.info.height);
    slot->reason = job->path ? "path" : "best";
    if (!job->path)
        look->run.row = tradeoffs_preferred(z, long_side);
    if (!job->path && z->rows[look->run.row].path.size < FINDABLE_PX * long_side / job->min_object_px) {
        look->run.row = tiles_row(z);
        slot->reason = "min_object_px";
    }
    Tiling tiling;
    TRY(tiles_plan(job->model, look->run.row, &slot->frame, job->min_object_px, &tiling));
    look->tiled_side = tiling.side;
    return OFFRAMP_OK;
}

// `reuse` is NULL for a frame that stands alone.
static OfframpStatus run_slot(const Job *job, Slot *slot, PipelineWorker *worker, Reuse *reuse) {
    Look look = {job->model, &slot->frame, job->run, .region = &slot->scratch, glance_plainly, worker};
    TRY(choose_path(job, slot, &look));
    TRY(reuse ? reuse_look(reuse, &look, &NO_REUSE_TERMS, &slot->sight) : look_at_whole(&look, &slot->sight));
    return job->drawings
               ? drawing_make(&slot->frame, &slot->sight.answer, job->model->info->labels, &slot->drawing)
               : OFFRAMP_OK;
}

static OfframpStatus deliver(Job *job, Slot *slot) {
    job->lines++;
    if (job->json)
        TRY(print_reply(job, slot));
    else
        print_text(job, slot);
    fflush(stdout);
    return job->drawings ? drawings_add(job->drawings, slot->input, slot->frame_number, &slot->drawing)
                         : OFFRAMP_OK;
}

// One bad file does not stop the rest.
static OfframpStatus forgive(Job *job, OfframpStatus status) {
    if (status == OFFRAMP_OK || job->inputs.count == 1)
        return status;
    fprintf(stderr, "offramp: %s\n", offramp_error());
    job->failures++;
    return OFFRAMP_OK;
}

static OfframpStatus detect_image(void *context, int hand, int item, PipelineWorker *worker) {
    const Job *job = context;
    Slot *slot = &job->slots[hand];
    const char *input = slot->input = slot->name = job->inputs.items[job->first + item];
    TRY(photo_read(&slot->scratch, strcmp(input, "-") == 0 ? "/dev/stdin" : input, &slot->frame));
    return in_file(input, run_slot(job, slot, worker, NULL));
}

static OfframpStatus finish_image(void *context, int hand, int item, OfframpStatus status) {
    (void)item;
    Job *job = context;
    if (status == OFFRAMP_OK)
        status = deliver(job, &job->slots[hand]);
    region_free(&job->slots[hand].scratch);
    return forgive(job, status);
}

// Many images get a core each, and a single one gets them all.
static OfframpStatus detect_images(Job *job, int count) {
    const int hands = MIN(job->threads, count);
    if (!(job->slots = REGION_NEW(&job->region, Slot, hands)))
        return FAIL_NO_MEMORY();
    job->run.pool = hands == 1 ? job->pool : NULL;
    const OfframpStatus status =
        crew_run(&(CrewJob){job->model, count, hands, .in_order = true, .work = detect_image,
                            .finish = finish_image, .context = job});
    for (int i = 0; i < hands; i++)
        slot_free(&job->slots[i]);
    return status;
}

static OfframpStatus play(Job *job, const char *input, Clip *clip, PipelineWorker *worker, Reuse *reuse) {
    for (int number = 1;; number++) {
        const YuvImage *picture;
        TRY(clip_next(clip, &picture));
        if (!picture)
            return number > 1 ? OFFRAMP_OK : FAIL(OFFRAMP_INVALID, "it has no frame that can be decoded");
        char name[PATH_MAX + 16];
        snprintf(name, sizeof name, "%s#%d", input, number);
        Slot slot = {
            .input = input, .frame_number = number, .name = name, .frame = frame_of_picture(picture)};
        OfframpStatus status = run_slot(job, &slot, worker, reuse);
        if (status == OFFRAMP_OK)
            status = deliver(job, &slot);
        slot_free(&slot);
        TRY(status);
    }
}

// A video's frames run in order, each on every core.
static OfframpStatus detect_video(Job *job, const char *input) {
    Clip *clip = NULL;
    Reuse *reuse = NULL;
    PipelineWorker *worker;
    job->run.pool = job->pool;
    TRY(pipeline_worker_create(job->model, &worker));
    OfframpStatus status = clip_open(input, job->threads, &clip);
    if (status == OFFRAMP_OK && !job->every_frame)
        status = reuse_create(job->refresh_frames, &reuse);
    if (status == OFFRAMP_OK)
        status = play(job, input, clip, worker, reuse);
    reuse_free(reuse);
    clip_close(clip);
    pipeline_worker_free(worker);
    return forgive(job, in_file(input, status));
}

static OfframpStatus detect_all(Job *job) {
    const Strings *inputs = &job->inputs;
    TRY(offramp_pool_create(job->threads, &job->pool));
    while (job->first < inputs->count) {
        int images = 0;
        while (job->first + images < inputs->count && !path_is_video(inputs->items[job->first + images]))
            images++;
        TRY(images ? detect_images(job, images) : detect_video(job, inputs->items[job->first]));
        job->first += MAX(images, 1);
    }
    return job->failures ? FAIL(OFFRAMP_INVALID, "%d of %d files failed", job->failures, inputs->count)
                         : OFFRAMP_OK;
}

static OfframpStatus detect(Job *job, const CommonOptions *common) {
    for (int i = 0; i < common->operand_count; i++)
        TRY(list_images_or_videos(&job->region, common->operands[i], &job->inputs));
    TRY(cli_open_model(common, NULL, &job->model));
    cli_print_model_notes(job->model);
    if (job->path)
        TRY(pipeline_model_provide_path(job->model, job->path, &job->run.row));
    if (job->draw)
        TRY(drawings_open(job->draw, &job->inputs, &job->drawings));
    job->threads = options_threads(common);
    return detect_all(job);
}

static OfframpStatus run(const Command *command, int argc, char **argv) {
    Job job = {.refresh_frames = DEFAULT_REFRESH_FRAMES, .min_object_px = NAN};
    double min_score = DEFAULT_MIN_SCORE;
    const Option options[] = {
        {"path", "ID", "The path to run (default: what an idle node takes)", .text = &job.path},
        {"min-score", "X", "Leave out detections below this (default: 0.25)", .number = &min_score, .max = 1},
        {"max-detections", "N", "Keep the best N of each image (default: 300)",
         .integer = &job.run.max_detections, .min = 1, .max = INT_MAX},
        {"min-object-px", "N", "Find objects this tall, in tiles if the path's size is too small",
         .number = &job.min_object_px, .min = 1, .max = 100000},
        {"draw", "DIR", "Write each image or frame there, with its boxes drawn", .text = &job.draw},
        {"json", NULL, "Print a node's reply for each image or frame", .flag = &job.json},
        {"every-frame", NULL, "Run each frame of a video in full, and reuse nothing of earlier ones",
         .flag = &job.every_frame},
        {"refresh-frames", "N", "Run at least one in N frames of a video in full (default: 50)",
         .integer = &job.refresh_frames, .min = 1, .max = MAX_REFRESH_FRAMES},
        {0},
    };
    const CommonOptions common = options_parse(command, options, argc, argv);
    job.run.min_score = (float)min_score;
    const OfframpStatus status = detect(&job, &common);
    drawings_close(job.drawings);
    offramp_pool_free(job.pool);
    pipeline_model_close(job.model);
    region_free(&job.region);
    return status;
}

const Command detect_command = {"detect", "IMAGE|DIR|VIDEO...",
                                "Find objects, and print a line for each image or frame", run};
