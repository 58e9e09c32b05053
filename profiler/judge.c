#include "profiler/judge.h"

#include <string.h>

#include "profiler/score_fit.h"

// Average precision wants the long tail of detections. Both are COCO's custom.
static const float LEAST_SCORE = 0.001f;
enum { MOST_DETECTIONS = 100 };

// Boxes that were drawn on another version of the image would be judged in the wrong place.
static OfframpStatus check_size(const Sample *sample, const Frame *frame) {
    const int width = frame->info.width, height = frame->info.height;
    if (!sample->width || !sample->height || (sample->width == width && sample->height == height))
        return OFFRAMP_OK;
    const bool turned = sample->width == height && sample->height == width;
    return FAIL(OFFRAMP_INVALID, "%s: it is %dx%d when upright but was labelled as %dx%d; %s", sample->path,
                width, height, sample->width, sample->height,
                turned ? "turn its boxes, or remove its EXIF orientation" : "correct its annotation");
}

static OfframpStatus truths_from_labels(Judge *judge, const Sample *sample, const Frame *frame,
                                        Verdict *verdict) {
    const int width = frame->info.width, height = frame->info.height;
    verdict->truth_count = sample->truth_count;
    verdict->truths = region_copy(&judge->region, sample->truths, sizeof(Truth) * sample->truth_count);
    if (!verdict->truths)
        return FAIL_NO_MEMORY();
    for (int i = 0; judge->dataset->relative && i < sample->truth_count; i++) {
        OfframpDetection *box = &verdict->truths[i].object;
        box->x_min *= (float)width;
        box->x_max *= (float)width;
        box->y_min *= (float)height;
        box->y_max *= (float)height;
    }
    return OFFRAMP_OK;
}

// What a user would see counts. What lies a little under the threshold is ignored, so that a score which
// wavers around it is no disagreement.
static OfframpStatus truths_from_answer(Judge *judge, const PipelineAnswer *answer, Verdict *verdict) {
    const bool detector = judge->model->info->task == OFFRAMP_DETECTOR;
    verdict->truths = REGION_NEW(&judge->region, Truth, answer->count);
    if (!verdict->truths)
        return FAIL_NO_MEMORY();
    for (int i = 0; i < answer->count; i++) {
        const OfframpDetection *found = &answer->detections[i];
        if (!detector || found->score >= LEAST_FITTED_SCORE)
            verdict->truths[verdict->truth_count++] =
                (Truth){*found, .ignored = detector && found->score < DEFAULT_MIN_SCORE};
    }
    return OFFRAMP_OK;
}

static OfframpStatus match_answer(Judge *judge, Region *scratch, const PipelineAnswer *answer,
                                  const Verdict *verdict, Outcome *outcome) {
    OfframpDetection covered[MOST_DETECTIONS];
    int count = 0;
    // A classifier that names a class outside the data set has no right answer, which is all that top-1 asks.
    for (int i = 0; i < answer->count; i++)
        if (judge->dataset->covers[answer->detections[i].class_id])
            covered[count++] = answer->detections[i];
    *outcome = (Outcome){REGION_NEW(&judge->region, Match, count),
                         count,
                         (float)answer->gmacs,
                         (float)answer->run_ms,
                         (float)answer->decode_ms,
                         answer->evidence};
    uint16_t *taken = REGION_NEW(scratch, uint16_t, verdict->truth_count);
    if (!outcome->matches || !taken)
        return FAIL_NO_MEMORY();
    match_detections(covered, count, verdict->truths, verdict->truth_count, taken, outcome->matches);
    return OFFRAMP_OK;
}

static PipelineRun run_of(const Judge *judge, int row) {
    if (judge->model->info->task == OFFRAMP_CLASSIFIER)
        return (PipelineRun){.row = row, .max_detections = 1};
    // The threshold is on the path's own scale, so that a score map cannot change its accuracy.
    return (PipelineRun){.row = row,
                         .min_score = score_map_apply(&judge->model->score_maps[row], LEAST_SCORE),
                         .max_detections = MOST_DETECTIONS};
}

static OfframpStatus judge_with(Judge *judge, PipelineWorker *worker, Region *scratch, const Sample *sample,
                                Verdict *verdict) {
    Frame frame;
    OfframpStatus status = sample_read(&judge->reader, scratch, sample, &frame);
    if (status == OFFRAMP_OK && judge->dataset->labelled)
        status = check_size(sample, &frame);
    if (status != OFFRAMP_OK)
        return status == OFFRAMP_NO_MEMORY ? status : OFFRAMP_OK;
    Outcome *outcomes = REGION_NEW(&judge->region, Outcome, judge->row_count);
    if (!outcomes)
        return FAIL_NO_MEMORY();
    for (int i = 0; i < judge->row_count; i++) {
        PipelineRun run = run_of(judge, judge->rows[i]);
        run.wants_evidence = judge->keeps_evidence;
        PipelineAnswer answer;
        status = in_file(sample->path, i == 0 ? pipeline_run(worker, &frame, &run, &answer)
                                              : pipeline_run_again(worker, &run, &answer));
        if (status != OFFRAMP_OK)
            return answer.decoded || status == OFFRAMP_NO_MEMORY ? status : OFFRAMP_OK;
        if (i == 0)
            TRY(judge->dataset->labelled ? truths_from_labels(judge, sample, &frame, verdict)
                                         : truths_from_answer(judge, &answer, verdict));
        TRY(match_answer(judge, scratch, &answer, verdict, &outcomes[i]));
    }
    verdict->outcomes = outcomes;
    return OFFRAMP_OK;
}

OfframpStatus judge_sample(Judge *judge, PipelineWorker *worker, const Sample *sample, Verdict *verdict) {
    Region scratch = {0};
    *verdict = (Verdict){0};
    const OfframpStatus status = judge_with(judge, worker, &scratch, sample, verdict);
    region_free(&scratch);
    return status;
}
