#include "profiler/cascade_fit.h"

#include <math.h>

#include "base/numbers.h"
#include "profiler/cascade_trial.h"

enum { LEVELS = 64, BLOCKS = 16 };

// A cascade must save a tenth on the images that it was fitted to, since gates take time that has no MACs.
static const double FITTED_SHARE = 0.9;

typedef enum { FIRST_HALF, SECOND_HALF, ALL_IMAGES } Part;

// The halves alternate in blocks: a video's neighbouring frames are too alike to judge each other.
static OfframpStatus prepare_part(Region *region, const PipelineModel *model, const Survey *survey,
                                  const ScoreMap *maps, Part part, Trial *trial) {
    const int total = survey_sample_count(survey);
    int *samples = REGION_NEW(region, int, total), count = 0;
    if (!samples)
        return FAIL_NO_MEMORY();
    for (int sample = 0; sample < total; sample++)
        if (survey_outcome(survey, sample, 0) &&
            (part == ALL_IMAGES || (int64_t)sample * BLOCKS / total % 2 == part))
            samples[count++] = sample;
    return trial_prepare(region, model, &(Selection){survey, samples, count, maps}, trial);
}

typedef struct {
    Trial trial;
    int rows[TRADEOFFS_MAX_ROWS]; // That may be stages, in order.
    int row_count;
    GateFit gates;
    bool *accepts; // By place in `rows`, then by image.
} Search;

// Cascades end at the most accurate size of the last exit, in the narrowest precision.
static int last_row(const PipelineModel *model) {
    const Tradeoffs *z = &model->z;
    int last = NO_ROW;
    for (int row = 0; row < z->count; row++) {
        if (z->rows[row].path.exit != model->info->exit_count)
            continue;
        const double widening =
            last == NO_ROW ? -1 : tradeoffs_precision_weight(z, row) - tradeoffs_precision_weight(z, last);
        if (widening < 0 || (widening == 0 && z->rows[row].accuracy > z->rows[last].accuracy))
            last = row;
    }
    return last;
}

static void list_rows(const PipelineModel *model, Search *search) {
    const Path last = model->z.rows[last_row(model)].path;
    Path path = last;
    for (path.size = 1; path.size <= last.size; path.size++)
        for (path.exit = 1; path.exit <= last.exit; path.exit++)
            if (tradeoffs_row_of(&model->z, &path) != NO_ROW)
                search->rows[search->row_count++] = tradeoffs_row_of(&model->z, &path);
}

// A negative level stands for the paper's own thresholds.
static Gate gate_for(const Search *search, int row, double level) {
    return level < 0 ? gate_without_mistakes(&search->gates, row) : gate_at_level(&search->gates, row, level);
}

static OfframpStatus try_level(const Search *search, double level, TrialResult *result) {
    const Trial *trial = &search->trial;
    const Selection *images = &trial->images;
    InsertionPlan plan = {.count = search->row_count, .frames = images->count};
    for (int step = 0; step < plan.count; step++) {
        const int row = search->rows[step];
        const Gate gate = gate_for(search, row, level);
        bool *accepts = search->accepts + (size_t)step * images->count;
        for (int i = 0; i < images->count; i++)
            accepts[i] =
                gate_accepts(&gate, &survey_outcome(images->survey, images->samples[i], row)->evidence);
        plan.steps[step] = trial_step(trial, row, trial->gmacs[row]);
        plan.steps[step].accepts = accepts;
    }
    plan_prune(&plan);
    Cascade cascade = {.count = plan.count};
    for (int step = 0; step < plan.count; step++)
        cascade.stages[step] =
            (Stage){plan.steps[step].row, .gate = gate_for(search, plan.steps[step].row, level)};
    return trial_run(trial, &cascade, result);
}

// `cheapest` is by loss. One that no level meets keeps no stages.
static OfframpStatus search_levels(const Search *search, const CascadeRequest *request,
                                   TrialResult *cheapest) {
    const double full_accuracy = search->trial.accuracy[search->rows[search->row_count - 1]];
    for (int level = 0; level <= LEVELS; level++) {
        TrialResult result;
        TRY(try_level(search, (double)level / LEVELS, &result));
        for (int i = 0; i < request->loss_count && trial_is_won(&search->trial, &result, FITTED_SHARE); i++)
            if (full_accuracy - result.accuracy + result.doubt <= request->losses[i] + ACCURACY_TOLERANCE &&
                (!cheapest[i].cascade.count || result.gmacs < cheapest[i].gmacs))
                cheapest[i] = result;
    }
    return search->gates.classifies && request->losses[0] == 0 ? try_level(search, -1, &cheapest[0])
                                                               : OFFRAMP_OK;
}

static OfframpStatus propose(Region *region, const PipelineModel *model, const Survey *survey,
                             const CascadeRequest *request, Proposals *proposals) {
    Search *search = REGION_NEW(region, Search, 1);
    if (!search)
        return FAIL_NO_MEMORY();
    list_rows(model, search);
    if (search->row_count < 2)
        return OFFRAMP_OK;
    Trial *trial = &search->trial, judging;
    TRY(prepare_part(region, model, survey, model->score_maps, request->holds_out ? FIRST_HALF : ALL_IMAGES,
                     trial));
    if (request->holds_out)
        TRY(prepare_part(region, model, survey, model->score_maps, SECOND_HALF, &judging));
    if (trial->images.count == 0)
        return OFFRAMP_OK;
    if (!(search->accepts = REGION_NEW(region, bool, (size_t)search->row_count * trial->images.count)))
        return FAIL_NO_MEMORY();
    TRY(gate_fit(region, &trial->images, model->info->task, search->rows, search->row_count, &search->gates));
    TrialResult cheapest[MAX_CASCADES] = {0};
    TRY(search_levels(search, request, cheapest));

    double last_gmacs = INFINITY;
    for (int i = 0; i < request->loss_count; i++) {
        // One that gives up more must also save more.
        if (cheapest[i].cascade.count < 2 || cheapest[i].gmacs > FITTED_SHARE * last_gmacs ||
            !trial_is_won(trial, &cheapest[i], FITTED_SHARE))
            continue;
        TrialResult judged;
        if (request->holds_out)
            TRY(trial_run(&judging, &cheapest[i].cascade, &judged));
        if (request->holds_out && !trial_is_won(&judging, &judged, 1))
            continue;
        last_gmacs = cheapest[i].gmacs;
        cheapest[i].cascade.stated_loss = request->losses[i];
        proposals->cascades[proposals->count++] = cheapest[i].cascade;
    }
    return OFFRAMP_OK;
}

OfframpStatus cascades_propose(const PipelineModel *model, const Survey *survey,
                               const CascadeRequest *request, Proposals *proposals) {
    proposals->count = 0;
    if (request->loss_count == 0 || survey_image_count(survey) < LEAST_GATE_IMAGES)
        return OFFRAMP_OK;
    Region region = {0};
    const OfframpStatus status = propose(&region, model, survey, request, proposals);
    region_free(&region);
    return status;
}

static bool is_beaten_by_a_cascade(const Tradeoffs *z, const TrialResult *result) {
    for (const TradeoffRow *row = z->rows; row < z->rows + z->count; row++)
        if (row->cascade && row->accuracy >= result->accuracy && row->gmacs <= result->gmacs)
            return true;
    return false;
}

static OfframpStatus admit(const Trial *trial, const Cascade *cascade, PipelineModel *model) {
    TrialResult result;
    TRY(trial_run(trial, cascade, &result));
    if (!trial_is_won(trial, &result, 1) || is_beaten_by_a_cascade(&model->z, &result) ||
        model->z.count == TRADEOFFS_MAX_ROWS)
        return OFFRAMP_OK;
    TradeoffRow *row;
    TRY(pipeline_model_add_cascade(model, &result.cascade, &row));
    OfframpCost cost;
    TRY(pipeline_model_cost(model, model->z.count - 1, model->info->width, model->info->height, &cost));
    row->accuracy = result.accuracy;
    row->gmacs = result.gmacs;
    row->worst_gmacs = result.worst_gmacs;
    row->parameters = cost.parameters;
    return OFFRAMP_OK;
}

OfframpStatus cascades_admit(PipelineModel *model, const Survey *survey, const ScoreMap *maps,
                             const Proposals *proposals) {
    if (proposals->count == 0)
        return OFFRAMP_OK;
    Region region = {0};
    Trial trial;
    OfframpStatus status = prepare_part(&region, model, survey, maps, ALL_IMAGES, &trial);
    for (int i = 0; i < proposals->count && status == OFFRAMP_OK; i++)
        status = admit(&trial, &proposals->cascades[i], model);
    region_free(&region);
    return status;
}
