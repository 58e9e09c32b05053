#include "profiler/survey.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "profiler/crew.h"

struct Survey {
    SurveyRequest request;
    Region region;
    int rows[TRADEOFFS_MAX_ROWS];
    int row_count;
    int slots[TRADEOFFS_MAX_ROWS]; // By row, its place in `rows`.
    Judge *judges;                 // By hand.
    int judge_count;
    Verdict *verdicts; // By sample.
    int *truth_counts; // By class.
    int images;        // That could be read.
    int done;
};

// Paths that share work run together: by falling size, so that each scale is decoded once, then by precision,
// then by exit. Those that share the reference's work follow it.
static int compare_rows(const void *a, const void *b, void *context) {
    const SurveyRequest *request = context;
    const TradeoffRow *rows = request->model->z.rows;
    long keys[2];
    for (int side = 0; side < 2; side++) {
        const int row = *(const int *)(side ? b : a);
        const OfframpInput input = pipeline_model_input(request->model, row);
        long size = MAX_PATH_SIZE + 1 - input.size, precision = 1 + input.precision,
             exit = rows[row].path.exit;
        if (!request->dataset->labelled) {
            const OfframpInput reference = pipeline_model_input(request->model, request->reference);
            size = input.size == reference.size ? 0 : size;
            precision = input.precision == reference.precision ? 0 : precision;
            exit = row == request->reference ? 0 : exit;
        }
        keys[side] = (size * (OFFRAMP_PRECISION_COUNT + 1) + precision) * (TRADEOFFS_MAX_ROWS + 1) + exit;
    }
    return (keys[0] > keys[1]) - (keys[0] < keys[1]);
}

static void choose_rows(Survey *survey) {
    SurveyRequest *request = &survey->request;
    for (int row = 0; row < request->model->z.count; row++)
        if (request->row == NO_ROW || row == request->row ||
            (!request->dataset->labelled && row == request->reference))
            survey->rows[survey->row_count++] = row;
    qsort_r(survey->rows, survey->row_count, sizeof(int), compare_rows, request);
    for (int slot = 0; slot < survey->row_count; slot++)
        survey->slots[survey->rows[slot]] = slot;
}

static OfframpStatus judge_one(void *context, int hand, int item, PipelineWorker *worker) {
    Survey *survey = context;
    return judge_sample(&survey->judges[hand], worker, &survey->request.dataset->samples[item],
                        &survey->verdicts[item]);
}

static OfframpStatus report_one(void *context, int hand, int item, OfframpStatus status) {
    (void)hand;
    Survey *survey = context;
    const SurveyRequest *request = &survey->request;
    TRY(status);
    if (!survey->verdicts[item].outcomes)
        request->progress->skip(offramp_error());
    request->progress->advance(request->stage, ++survey->done, request->dataset->count);
    return OFFRAMP_OK;
}

static OfframpStatus judge_all(Survey *survey) {
    const SurveyRequest *request = &survey->request;
    for (int i = 0; i < survey->judge_count; i++)
        survey->judges[i] = (Judge){request->model, request->dataset, survey->rows,
                                    .row_count = survey->row_count, .keeps_evidence = request->row == NO_ROW};
    request->progress->advance(request->stage, 0, request->dataset->count);
    return crew_run(&(CrewJob){request->model, request->dataset->count, survey->judge_count,
                               .work = judge_one, .finish = report_one, .context = survey});
}

// Returns how many it added.
static int add_truths(const Verdict *verdict, int *truth_counts) {
    int added = 0;
    for (int i = 0; verdict->outcomes && i < verdict->truth_count; i++) {
        truth_counts[verdict->truths[i].object.class_id] += !verdict->truths[i].ignored;
        added += !verdict->truths[i].ignored;
    }
    return added;
}

static OfframpStatus count_truths(Survey *survey) {
    const Dataset *dataset = survey->request.dataset;
    int total = 0;
    for (const Verdict *verdict = survey->verdicts; verdict < survey->verdicts + dataset->count; verdict++) {
        survey->images += verdict->outcomes != NULL;
        total += add_truths(verdict, survey->truth_counts);
    }
    if (survey->images == 0)
        return FAIL(OFFRAMP_INVALID, "none of the images of %s can be used", dataset->name);
    if (total == 0)
        return FAIL(OFFRAMP_IMPOSSIBLE,
                    "%s no objects in the %d images of %s, so accuracy cannot be measured",
                    dataset->labelled ? "the labels have" : "the model finds", survey->images, dataset->name);
    return OFFRAMP_OK;
}

static OfframpStatus conduct(Survey *survey) {
    const SurveyRequest *request = &survey->request;
    const int judge_count = MIN(request->threads, request->dataset->count);
    survey->judges = REGION_NEW(&survey->region, Judge, judge_count);
    survey->verdicts = REGION_NEW(&survey->region, Verdict, request->dataset->count);
    survey->truth_counts = REGION_NEW(&survey->region, int, request->model->info->label_count);
    if (!survey->judges || !survey->verdicts || !survey->truth_counts)
        return FAIL_NO_MEMORY();
    survey->judge_count = judge_count;
    choose_rows(survey);
    TRY(judge_all(survey));
    return count_truths(survey);
}

OfframpStatus survey_run(const SurveyRequest *request, Survey **survey) {
    Survey *created = malloc(sizeof *created);
    if (!created)
        return FAIL_NO_MEMORY();
    *created = (Survey){.request = *request};
    const OfframpStatus status = conduct(created);
    if (status != OFFRAMP_OK) {
        survey_free(created);
        return status;
    }
    *survey = created;
    return OFFRAMP_OK;
}

void survey_free(Survey *survey) {
    if (!survey)
        return;
    for (int i = 0; i < survey->judge_count; i++) {
        sample_reader_close(&survey->judges[i].reader);
        region_free(&survey->judges[i].region);
    }
    region_free(&survey->region);
    free(survey);
}

static bool classifies(const Survey *survey) {
    return survey->request.model->info->task == OFFRAMP_CLASSIFIER;
}

void survey_describe(const Survey *survey, Tradeoffs *z) {
    const SurveyRequest *request = &survey->request;
    if (request->dataset->labelled)
        snprintf(z->metric, sizeof z->metric, "%s", classifies(survey) ? "top-1" : "VOC07 11-point mAP");
    else
        snprintf(z->metric, sizeof z->metric, "agreement with %s",
                 request->model->z.rows[request->reference].id);
    snprintf(z->data, sizeof z->data, "%s, %d image%s", request->dataset->name, survey->images,
             survey->images == 1 ? "" : "s");
}

int survey_sample_count(const Survey *survey) {
    return survey->request.dataset->count;
}

int survey_image_count(const Survey *survey) {
    return survey->images;
}

const Outcome *survey_outcome(const Survey *survey, int sample, int row) {
    const Outcome *outcomes = survey->verdicts[sample].outcomes;
    return outcomes ? &outcomes[survey->slots[row]] : NULL;
}

static double by_metric(const Survey *survey, const Accuracy *figures) {
    const double by_boxes = survey->request.dataset->labelled ? figures->voc_map : figures->pooled_ap50;
    return MIN(classifies(survey) ? figures->recall : by_boxes, 1);
}

// Adds up a row's costs, and copies its matches out in the order of the samples. `matches` may be NULL.
static int gather(const Survey *survey, int row, Match *matches, RowSummary *summary) {
    int count = 0;
    *summary = (RowSummary){.images = survey->images};
    for (int i = 0; i < survey->request.dataset->count; i++) {
        const Outcome *outcome = survey_outcome(survey, i, row);
        if (!outcome)
            continue;
        if (matches)
            memcpy(matches + count, outcome->matches, sizeof *matches * outcome->count);
        count += outcome->count;
        summary->gmacs += (double)outcome->gmacs / survey->images;
        summary->ms += (double)(outcome->decode_ms + outcome->run_ms) / survey->images;
        summary->decode_ms += (double)outcome->decode_ms / survey->images;
    }
    return count;
}

OfframpStatus survey_summarise(const Survey *survey, int row, RowSummary *summary, double *class_voc_ap) {
    Match *matches = calloc((size_t)gather(survey, row, NULL, summary) + 1, sizeof *matches);
    if (!matches)
        return FAIL_NO_MEMORY();
    const int count = gather(survey, row, matches, summary);
    const OfframpStatus status =
        accuracy_compute(matches, count, survey->truth_counts, survey->request.model->info->label_count,
                         &summary->figures, class_voc_ap);
    summary->worth = score_fit_worth(matches, count);
    free(matches);
    summary->accuracy = by_metric(survey, &summary->figures);
    return status;
}

OfframpStatus survey_accuracy_of(const Survey *survey, const int *samples, const int *rows, int count,
                                 const ScoreMap *maps, double *accuracy) {
    const int class_count = survey->request.model->info->label_count;
    int match_count = 0;
    for (int i = 0; i < count; i++)
        match_count += survey_outcome(survey, samples[i], rows[i])->count;
    Match *matches = calloc((size_t)match_count + 1, sizeof *matches), *next = matches;
    int *truth_counts = calloc((size_t)class_count, sizeof *truth_counts);
    for (int i = 0; matches && truth_counts && i < count; i++) {
        add_truths(&survey->verdicts[samples[i]], truth_counts);
        const Outcome *outcome = survey_outcome(survey, samples[i], rows[i]);
        for (int j = 0; j < outcome->count; j++, next++) {
            *next = outcome->matches[j];
            next->score = maps ? score_map_apply(&maps[rows[i]], next->score) : next->score;
        }
    }
    Accuracy figures = {0};
    const OfframpStatus status =
        matches && truth_counts
            ? accuracy_compute(matches, match_count, truth_counts, class_count, &figures, NULL)
            : FAIL_NO_MEMORY();
    free(matches);
    free(truth_counts);
    *accuracy = by_metric(survey, &figures);
    return status;
}
