#include "pipeline/known_cost.h"

#include "base/fail.h"

OfframpStatus known_cost_gmacs(KnownCost *known, const PipelineModel *model, const Stage *stages, int count,
                               int width, int height, double *gmacs) {
    // A classifier fills its input, whatever the frame's shape.
    if (model->info->task == OFFRAMP_CLASSIFIER)
        width = height = 1;
    if (known->width != width || known->height != height) {
        OfframpCost cost;
        TRY(pipeline_model_cost_of_stages(model, stages, count, width, height, &cost));
        *known = (KnownCost){width, height, (double)cost.macs * 1e-9};
    }
    *gmacs = known->gmacs;
    return OFFRAMP_OK;
}
