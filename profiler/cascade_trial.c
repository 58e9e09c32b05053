#include "profiler/cascade_trial.h"

#include <math.h>

#include "base/numbers.h"

static OfframpStatus find_head_share(const PipelineModel *model, int row, double *share) {
    const OfframpModelInfo *info = model->info;
    const OfframpInput input = pipeline_model_input(model, row);
    const uint32_t own = 1U << (model->z.rows[row].path.exit - 1), last = 1U << (info->exit_count - 1);
    const uint32_t exits[] = {own, last, own | last};
    OfframpCost costs[COUNT_OF(exits)];
    for (int i = 0; i < COUNT_OF(exits); i++)
        TRY(offramp_model_cost_of_exits(model->engine, &input, info->width, info->height, exits[i],
                                        &costs[i]));
    *share = (double)(costs[2].macs - costs[1].macs) / (double)MAX(costs[0].macs, 1);
    return OFFRAMP_OK;
}

static OfframpStatus accuracy_of_rows(const Trial *trial, double *accuracy) {
    const Selection *images = &trial->images;
    return survey_accuracy_of(images->survey, images->samples, trial->rows, images->count, images->maps,
                              accuracy);
}

OfframpStatus trial_prepare(Region *region, const PipelineModel *model, const Selection *images,
                            Trial *trial) {
    *trial = (Trial){model, *images, model->z.count, .rows = REGION_NEW(region, int, images->count)};
    if (!trial->rows)
        return FAIL_NO_MEMORY();
    for (int row = 0; row < trial->plain_count; row++) {
        for (int i = 0; i < images->count; i++) {
            trial->rows[i] = row;
            trial->gmacs[row] +=
                (double)survey_outcome(images->survey, images->samples[i], row)->gmacs / images->count;
        }
        TRY(accuracy_of_rows(trial, &trial->accuracy[row]));
        TRY(find_head_share(model, row, &trial->head_share[row]));
    }
    return OFFRAMP_OK;
}

PlanStep trial_step(const Trial *trial, int row, double gmacs) {
    const double head = gmacs * trial->head_share[row];
    return (PlanStep){row, trial->model->z.rows[row].path.size, .trunk = gmacs - head, .head = head};
}

// Takes one image through the cascade, and returns the stage that answers.
static int follow(const Trial *trial, const Cascade *cascade, int sample, double *through) {
    InsertionPlan plan = {.count = cascade->count};
    int answering = cascade->count - 1;
    for (int stage = answering; stage >= 0; stage--) {
        const Outcome *outcome = survey_outcome(trial->images.survey, sample, cascade->stages[stage].row);
        plan.steps[stage] = trial_step(trial, cascade->stages[stage].row, outcome->gmacs);
        if (gate_accepts(&cascade->stages[stage].gate, &outcome->evidence))
            answering = stage;
    }
    plan_costs(&plan, through);
    return answering;
}

OfframpStatus trial_run(const Trial *trial, const Cascade *cascade, TrialResult *result) {
    const Selection *images = &trial->images;
    const int last = cascade->count - 1;
    int answered[MAX_STAGES] = {0}, changed = 0;
    *result = (TrialResult){.cascade = *cascade};
    for (int i = 0; i < images->count; i++) {
        double through[MAX_STAGES];
        const int sample = images->samples[i], stage = follow(trial, cascade, sample, through);
        answered[stage]++;
        trial->rows[i] = cascade->stages[stage].row;
        result->gmacs += through[stage] / images->count;
        result->worst_gmacs += through[last] / images->count;
        changed += classified_rightly(survey_outcome(images->survey, sample, trial->rows[i])) !=
                   classified_rightly(survey_outcome(images->survey, sample, cascade->stages[last].row));
    }
    for (int stage = 0; stage <= last; stage++)
        result->cascade.stages[stage].share = (float)answered[stage] / (float)images->count;
    result->doubt = trial->model->info->task == OFFRAMP_CLASSIFIER ? sqrt(changed) / images->count : 0;
    return accuracy_of_rows(trial, &result->accuracy);
}

bool trial_is_won(const Trial *trial, const TrialResult *result, double share) {
    const Tradeoffs *z = &trial->model->z;
    const double *accuracy = trial->accuracy;
    const int last = result->cascade.stages[result->cascade.count - 1].row;
    double rival = trial->gmacs[last] * tradeoffs_precision_weight(z, last);
    for (int above = 0; above < trial->plain_count; above++) {
        const double above_cost = trial->gmacs[above] * tradeoffs_precision_weight(z, above);
        if (accuracy[above] < result->accuracy)
            continue;
        rival = MIN(rival, above_cost);
        for (int below = 0; below < trial->plain_count; below++) {
            if (accuracy[below] >= result->accuracy)
                continue;
            const double mix = (result->accuracy - accuracy[below]) / (accuracy[above] - accuracy[below]);
            rival = MIN(rival, mix * above_cost +
                                   (1 - mix) * trial->gmacs[below] * tradeoffs_precision_weight(z, below));
        }
    }
    return result->gmacs * tradeoffs_precision_weight(z, last) < share * rival;
}
