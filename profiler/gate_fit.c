#include "profiler/gate_fit.h"

#include <math.h>
#include <stdlib.h>

#include "profiler/least_squares.h"

// The chances of a wrong answer that a classifier's gates accept, at levels 0 and 1.
static const double LEAST_RISK = 1e-4, MOST_RISK = 0.6;
static const double RIDGE = 0.1;

static OfframpStatus fit_confidence(const Selection *images, int row, GateFit *fit) {
    Match *answers = calloc((size_t)images->count, sizeof *answers);
    if (!answers)
        return FAIL_NO_MEMORY();
    for (int i = 0; i < images->count; i++) {
        const Outcome *outcome = survey_outcome(images->survey, images->samples[i], row);
        answers[i] = (Match){outcome->evidence.confidence, .worth = classified_rightly(outcome)};
        if (!classified_rightly(outcome))
            fit->surest_mistake[row] = fmaxf(fit->surest_mistake[row], outcome->evidence.confidence);
    }
    fit->rightness[row] = score_fit_worth(answers, images->count);
    free(answers);
    return OFFRAMP_OK;
}

// A frame's false boxes less its true ones. A box counts in full once it is sure, since how sure it is then
// matters to nobody.
static double box_error(const Selection *images, int sample, int row) {
    const Outcome *outcome = survey_outcome(images->survey, sample, row);
    double error = 0;
    for (const Match *match = outcome->matches; match < outcome->matches + outcome->count; match++) {
        const double score = images->maps ? score_map_apply(&images->maps[row], match->score) : match->score;
        const double weight = fmin(score / SURE_SCORE, 1);
        if (!(match->ignored >> VOC_RULE & 1))
            error += match->right >> VOC_RULE & 1 ? -weight : weight * weight;
    }
    return error;
}

static void fit_predictor(const Selection *images, int row, int last_row, GateFit *fit) {
    LeastSquares equations = {0};
    for (int i = 0; i < images->count; i++) {
        const int sample = images->samples[i];
        const double gain = box_error(images, sample, row) - box_error(images, sample, last_row);
        // The root keeps crowded frames from deciding the fit, since it is the easy ones that a gate must
        // know.
        least_squares_add(&equations, survey_outcome(images->survey, sample, row)->evidence.signs,
                          copysign(sqrt(fabs(gain)), gain));
    }
    Gate *gate = &fit->predictors[row];
    least_squares_solve(equations, RIDGE, gate->weights);
    for (int i = 0; i < images->count; i++)
        fit->gains[fit->gain_count++] =
            gate_predict_gain(gate, &survey_outcome(images->survey, images->samples[i], row)->evidence);
}

static int by_value(const void *a, const void *b) {
    const float left = *(const float *)a, right = *(const float *)b;
    return (left > right) - (left < right);
}

OfframpStatus gate_fit(Region *region, const Selection *images, OfframpTask task, const int *rows, int count,
                       GateFit *fit) {
    *fit = (GateFit){.classifies = task == OFFRAMP_CLASSIFIER,
                     .gains = REGION_NEW(region, float, (size_t)count * images->count)};
    if (!fit->gains)
        return FAIL_NO_MEMORY();
    for (int i = 0; i < count - 1; i++) {
        if (fit->classifies)
            TRY(fit_confidence(images, rows[i], fit));
        else
            fit_predictor(images, rows[i], rows[count - 1], fit);
    }
    qsort(fit->gains, fit->gain_count, sizeof *fit->gains, by_value);
    return OFFRAMP_OK;
}

Gate gate_at_level(const GateFit *fit, int row, double level) {
    if (fit->classifies) {
        const double risk = LEAST_RISK * pow(MOST_RISK / LEAST_RISK, level);
        return (Gate){true, .threshold = score_map_invert(&fit->rightness[row], (float)(1 - risk))};
    }
    Gate gate = fit->predictors[row];
    gate.threshold = fit->gains[(size_t)(level * (double)(fit->gain_count - 1))];
    return gate;
}

Gate gate_without_mistakes(const GateFit *fit, int row) {
    return (Gate){true, .threshold = fit->surest_mistake[row]};
}
