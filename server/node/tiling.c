#include "server/node/tiling.h"

#include "base/fail.h"
#include "pipeline/tiles.h"

static double min_object_px(Node *node, const Job *job) {
    const char *source = job->call->request->source;
    pthread_mutex_lock(&node->lock);
    const Scope *scope = scope_find(node, source ? source : DEFAULT_SOURCE);
    const double standing = fmin(node->own.rules.budget.terms.min_object_px,
                                 scope ? scope->rules.budget.terms.min_object_px : NAN);
    pthread_mutex_unlock(&node->lock);
    return fmin(standing, job->ticket.request.min_object_px);
}

OfframpStatus job_plan_tiles(Node *node, Job *job) {
    const PipelineModel *model = job->model->pipeline;
    const double px = min_object_px(node, job);
    job->ticket.request.min_object_px = px;
    job->ticket.has_own_object_px = true;
    job->tiled_side = 0;
    if (!is_set(px))
        return OFFRAMP_OK;
    const int row = tiles_row(&model->z);
    Tiling tiling;
    TRY(tiles_plan(model, row, &job->frame, px, &tiling));
    if (!tiling.side)
        return OFFRAMP_OK;
    // To the scheduler it is a frame of one tile's reach, on which every path is that much dearer.
    job->tiled_side = tiling.side;
    job->ticket.frame.long_side = (int)(model->z.rows[row].path.size * px / FINDABLE_PX);
    for (int i = 0; i < model->z.count; i++)
        job->gmacs[i] *= (float)tiling.cost_factor;
    return OFFRAMP_OK;
}
