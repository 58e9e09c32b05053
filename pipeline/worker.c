#include "pipeline/worker.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "base/clock.h"
#include "base/fail.h"
#include "base/numbers.h"
#include "engine/vision/decode.h"
#include "pipeline/cascade.h"
#include "pipeline/evidence.h"

struct PipelineWorker {
    const PipelineModel *model;
    OfframpDecoder *decoder;
    OfframpSession *session;

    Frame frame;
    OfframpImage image; // For a picture, which needs no decoding, only its size.
    int reduction;      // That `image` was decoded with. 0 if it holds nothing of this frame.
    OfframpInput input; // That the session holds. Its size is 0 if that is nothing of this frame.

    PipelineRun run;   // The latest.
    double gmacs_done; // On this input, by every run so far.
    float progress;    // Of the latest run.

    OfframpDetection *detections;
    int capacity;
    KnownCost costs[TRADEOFFS_MAX_ROWS];
    CascadeWalk walk;
};

OfframpStatus pipeline_worker_create(const PipelineModel *model, PipelineWorker **worker) {
    PipelineWorker *created = calloc(1, sizeof *created);
    if (!created)
        return FAIL_NO_MEMORY();
    created->model = created->walk.model = model;
    OfframpStatus status = offramp_decoder_create(&created->decoder);
    if (status == OFFRAMP_OK)
        status = offramp_session_create(model->engine, &created->session);
    if (status != OFFRAMP_OK) {
        pipeline_worker_free(created);
        return status;
    }
    *worker = created;
    return OFFRAMP_OK;
}

void pipeline_worker_free(PipelineWorker *worker) {
    if (!worker)
        return;
    offramp_session_free(worker->session);
    offramp_decoder_free(worker->decoder);
    free(worker->detections);
    free(worker);
}

void pipeline_worker_trim(PipelineWorker *worker) {
    decoder_trim(worker->decoder);
    worker->reduction = 0;
}

static OfframpStatus row_gmacs(PipelineWorker *worker, int row, double *gmacs) {
    return known_cost_gmacs(&worker->costs[row], worker->model, &(Stage){.row = row}, 1, worker->image.width,
                            worker->image.height, gmacs);
}

static OfframpStatus decode_for(PipelineWorker *worker, int size) {
    if (!worker->frame.bytes) {
        worker->image =
            (OfframpImage){.width = worker->frame.info.width, .height = worker->frame.info.height};
        return OFFRAMP_OK;
    }
    // A graph with one fixed input may be filled by stretching or cropping.
    const OfframpModelInfo *info = worker->model->info;
    const bool square = info->task != OFFRAMP_DETECTOR || info->size_count == 1;
    const int side = square ? frame_side_for_square(&worker->frame, size) : size;
    const int reduction = decode_reduction(&worker->frame.info, side);
    if (reduction == worker->reduction)
        return OFFRAMP_OK;
    worker->reduction = 0;
    TRY(offramp_decode(worker->decoder, worker->frame.bytes, worker->frame.size, side, &worker->image));
    worker->reduction = reduction;
    return OFFRAMP_OK;
}

static OfframpStatus begin(PipelineWorker *worker, const OfframpInput *input) {
    if (input->size == worker->input.size && input->precision == worker->input.precision)
        return OFFRAMP_OK;
    worker->input.size = 0;
    worker->gmacs_done = 0;
    TRY(worker->frame.bytes ? offramp_session_begin(worker->session, &worker->image, input)
                            : frame_begin(&worker->frame, worker->session, input));
    worker->input = *input;
    return OFFRAMP_OK;
}

static bool note_progress(void *context, float progress) {
    PipelineWorker *worker = context;
    worker->progress = progress;
    return worker->run.should_stop(worker->run.context, progress);
}

static bool is_wanted(const Frame *frame, const char *label) {
    for (int i = 0; i < frame->label_count; i++)
        if (strcasecmp(frame->labels[i], label) == 0)
            return true;
    return frame->label_count == 0;
}

// Takes the engine's detections to the frame's pixels and the common scale of scores.
static OfframpStatus translate(PipelineWorker *worker, const OfframpDetections *found,
                               PipelineAnswer *answer) {
    if (found->count > worker->capacity) {
        OfframpDetection *grown = reallocarray(worker->detections, 2 * (size_t)found->count, sizeof *grown);
        if (!grown)
            return FAIL_NO_MEMORY();
        worker->detections = grown;
        worker->capacity = 2 * found->count;
    }
    const ScoreMap *map = &worker->model->score_maps[worker->run.row];
    const float width = (float)worker->frame.info.width, across = width / (float)worker->image.width;
    const float height = (float)worker->frame.info.height, down = height / (float)worker->image.height;
    const float x = (float)worker->frame.x, y = (float)worker->frame.y;
    for (int i = 0; i < found->count; i++) {
        const OfframpDetection *raw = &found->detections[i];
        if (!is_wanted(&worker->frame, worker->model->info->labels[raw->class_id]))
            continue;
        worker->detections[answer->count++] =
            (OfframpDetection){.x_min = x + fminf(raw->x_min * across, width),
                               .y_min = y + fminf(raw->y_min * down, height),
                               .x_max = x + fminf(raw->x_max * across, width),
                               .y_max = y + fminf(raw->y_max * down, height),
                               // The threshold's trip through the map and back may round down.
                               .score = fmaxf(score_map_apply(map, raw->score), worker->run.min_score),
                               .class_id = raw->class_id};
    }
    answer->detections = worker->detections;
    return OFFRAMP_OK;
}

static OfframpStatus run_with_evidence(PipelineWorker *worker, const OfframpRun *run,
                                       OfframpDetections *found, Evidence *evidence) {
    const OfframpRun widened = evidence_widen(worker->model->info, *run);
    TRY(offramp_session_run(worker->session, &widened, found));
    const float scale = (float)worker->input.size / (float)MAX(worker->image.width, worker->image.height);
    *evidence = evidence_read(worker->model->info, found, scale);
    evidence_narrow(run, found);
    return OFFRAMP_OK;
}

static OfframpStatus infer(PipelineWorker *worker, const OfframpInput *input, PipelineAnswer *answer) {
    const PipelineRun *run = &worker->run;
    TRY(begin(worker, input));
    // A canvas changes shape with each frame, and its painter knows what a pixel costs.
    if (!worker->frame.canvas.pixels)
        TRY(row_gmacs(worker, run->row, &answer->gmacs));
    const OfframpRun engine_run = {.exit = worker->model->z.rows[run->row].path.exit - 1,
                                   .min_score =
                                       score_map_invert(&worker->model->score_maps[run->row], run->min_score),
                                   .max_detections = run->max_detections,
                                   .pool = run->pool,
                                   .should_stop = run->should_stop ? note_progress : NULL,
                                   .context = worker};
    OfframpDetections found;
    worker->progress = 0;
    const OfframpStatus status = run->wants_evidence
                                     ? run_with_evidence(worker, &engine_run, &found, &answer->evidence)
                                     : offramp_session_run(worker->session, &engine_run, &found);
    const double share = status == OFFRAMP_OK ? 1 : worker->progress;
    worker->gmacs_done += share * fmax(answer->gmacs - worker->gmacs_done, 0);
    return status == OFFRAMP_OK ? translate(worker, &found, answer) : status;
}

OfframpStatus pipeline_run_again(PipelineWorker *worker, const PipelineRun *run, PipelineAnswer *answer) {
    *answer = (PipelineAnswer){0};
    if (worker->model->z.rows[run->row].cascade)
        return cascade_run(&worker->walk, worker, &worker->frame, run, answer);
    if (run->row == cascade_row_in_hand(&worker->walk)) {
        *answer = worker->walk.in_hand;
        return OFFRAMP_OK;
    }
    worker->walk.is_interrupted = false;
    worker->run = *run;
    const OfframpInput input = pipeline_model_input(worker->model, run->row);
    const double start = clock_ms(), cpu_start = clock_read_ms(CLOCK_THREAD_CPUTIME_ID);
    TRY(decode_for(worker, input.size));
    answer->decoded = true;
    answer->decode_cpu_ms = clock_read_ms(CLOCK_THREAD_CPUTIME_ID) - cpu_start;
    const double decoded = clock_ms();
    const OfframpStatus status = infer(worker, &input, answer);
    answer->decode_ms = decoded - start;
    answer->run_ms = clock_ms() - decoded;
    return status;
}

OfframpStatus pipeline_run(PipelineWorker *worker, const Frame *frame, const PipelineRun *run,
                           PipelineAnswer *answer) {
    worker->frame = *frame;
    worker->reduction = worker->input.size = 0;
    worker->walk.is_interrupted = false;
    return pipeline_run_again(worker, run, answer);
}

int pipeline_passed_exit(const PipelineWorker *worker) {
    if (cascade_row_in_hand(&worker->walk) != NO_ROW)
        return cascade_row_in_hand(&worker->walk);
    const PipelineModel *model = worker->model;
    Path path = model->z.rows[worker->run.row].path;
    while (worker->input.size > 0 && --path.exit >= 1) {
        // An exit's cost includes its head, so a run that has done that much is past its tap.
        const int row = tradeoffs_row_of(&model->z, &path);
        OfframpCost cost;
        if (row != NO_ROW &&
            pipeline_model_cost(model, row, worker->image.width, worker->image.height, &cost) == OFFRAMP_OK &&
            (double)cost.macs * 1e-9 <= worker->gmacs_done)
            return row;
    }
    return NO_ROW;
}
