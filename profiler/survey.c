#include "profiler/survey.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "profiler/judge.h"

typedef struct {
    Survey *survey;
    Judge judge;
    pthread_t thread;
} Hand;

struct Survey {
    SurveyRequest request;
    Region region;
    int rows[TRADEOFFS_MAX_ROWS];
    int row_count;
    Hand *hands;
    int hand_count;
    Verdict *verdicts; // By sample.
    int *truth_counts; // By class.
    int images;        // That could be read.

    pthread_mutex_t lock; // Guards what follows, and the calls to Progress.
    int next, done;
    OfframpStatus status;
    const char *failure;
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
}

// Reports the sample that was just judged, if any, and takes the next. -1 when there is no more to do.
static int next_sample(Survey *survey, int last, OfframpStatus status) {
    const SurveyRequest *request = &survey->request;
    pthread_mutex_lock(&survey->lock);
    if (status != OFFRAMP_OK && survey->status == OFFRAMP_OK) {
        survey->status = status;
        survey->failure = region_string(&survey->region, offramp_error());
    }
    if (last >= 0 && survey->status == OFFRAMP_OK) {
        if (!survey->verdicts[last].outcomes)
            request->progress->skip(offramp_error());
        request->progress->advance(request->stage, ++survey->done, request->dataset->count);
    }
    const int next =
        survey->status == OFFRAMP_OK && survey->next < request->dataset->count ? survey->next++ : -1;
    pthread_mutex_unlock(&survey->lock);
    return next;
}

static void *work(void *context) {
    Hand *hand = context;
    Survey *survey = hand->survey;
    OfframpStatus status = pipeline_worker_create(hand->judge.model, &hand->judge.worker);
    for (int sample = -1; (sample = next_sample(survey, sample, status)) >= 0;)
        status =
            judge_sample(&hand->judge, &survey->request.dataset->samples[sample], &survey->verdicts[sample]);
    pipeline_worker_free(hand->judge.worker);
    return NULL;
}

static OfframpStatus judge_all(Survey *survey) {
    const SurveyRequest *request = &survey->request;
    for (int i = 0; i < survey->hand_count; i++)
        survey->hands[i] = (Hand){survey, .judge = {request->model, request->dataset, survey->rows,
                                                    .row_count = survey->row_count}};
    request->progress->advance(request->stage, 0, request->dataset->count);
    // If a thread cannot start, the others take its share.
    int started = 1;
    while (started < survey->hand_count &&
           pthread_create(&survey->hands[started].thread, NULL, work, &survey->hands[started]) == 0)
        started++;
    work(&survey->hands[0]);
    for (int i = 1; i < started; i++)
        pthread_join(survey->hands[i].thread, NULL);
    if (survey->status != OFFRAMP_OK)
        return survey->failure ? FAIL(survey->status, "%s", survey->failure) : FAIL_NO_MEMORY();
    return OFFRAMP_OK;
}

static OfframpStatus count_truths(Survey *survey) {
    const Dataset *dataset = survey->request.dataset;
    int total = 0;
    for (const Verdict *verdict = survey->verdicts; verdict < survey->verdicts + dataset->count; verdict++) {
        survey->images += verdict->outcomes != NULL;
        for (int i = 0; verdict->outcomes && i < verdict->truth_count; i++) {
            survey->truth_counts[verdict->truths[i].object.class_id] += !verdict->truths[i].ignored;
            total += !verdict->truths[i].ignored;
        }
    }
    if (survey->images == 0)
        return FAIL(OFFRAMP_INVALID, "none of the images of %s can be read", dataset->name);
    if (total == 0)
        return FAIL(OFFRAMP_IMPOSSIBLE,
                    "%s no objects in the %d images of %s, so accuracy cannot be measured",
                    dataset->labelled ? "the labels have" : "the model finds", survey->images, dataset->name);
    return OFFRAMP_OK;
}

static OfframpStatus conduct(Survey *survey) {
    const SurveyRequest *request = &survey->request;
    const int hand_count = MIN(request->threads, request->dataset->count);
    survey->hands = REGION_NEW(&survey->region, Hand, hand_count);
    survey->verdicts = REGION_NEW(&survey->region, Verdict, request->dataset->count);
    survey->truth_counts = REGION_NEW(&survey->region, int, request->model->info->label_count);
    if (!survey->hands || !survey->verdicts || !survey->truth_counts)
        return FAIL_NO_MEMORY();
    survey->hand_count = hand_count;
    choose_rows(survey);
    TRY(judge_all(survey));
    return count_truths(survey);
}

OfframpStatus survey_run(const SurveyRequest *request, Survey **survey) {
    Survey *created = malloc(sizeof *created);
    if (!created)
        return FAIL_NO_MEMORY();
    *created = (Survey){.request = *request, .lock = PTHREAD_MUTEX_INITIALIZER};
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
    for (int i = 0; i < survey->hand_count; i++)
        region_free(&survey->hands[i].judge.region);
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

// Adds up a row's costs, and copies its matches out in the order of the samples. `matches` may be NULL.
static int gather(const Survey *survey, int row, Match *matches, RowSummary *summary) {
    int slot = 0, count = 0;
    while (survey->rows[slot] != row)
        slot++;
    *summary = (RowSummary){.images = survey->images};
    for (int i = 0; i < survey->request.dataset->count; i++) {
        if (!survey->verdicts[i].outcomes)
            continue;
        const Outcome *outcome = &survey->verdicts[i].outcomes[slot];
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
    const Accuracy *figures = &summary->figures;
    const double by_boxes = survey->request.dataset->labelled ? figures->voc_map : figures->pooled_ap50;
    summary->accuracy = MIN(classifies(survey) ? figures->recall : by_boxes, 1);
    return status;
}
