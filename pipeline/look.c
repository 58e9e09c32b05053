#include "pipeline/look.h"

OfframpStatus glance_plainly(void *worker, const Frame *frame, PipelineRun *run, PipelineAnswer *answer) {
    return pipeline_run(worker, frame, run, answer);
}

const char *looked_at_name(LookedAt looked_at) {
    return (const char *[]){"frame", "regions", "nothing"}[looked_at];
}

bool sight_describe(const Sight *sight, Region *region, ApiResult *result) {
    if (sight->tiles)
        API_SET(result, tiles, sight->tiles);
    if (!sight->has_reuse)
        return true;
    ApiReuse *reuse = result->reuse = API_NEW(region, reuse);
    if (!reuse || !(reuse->regions = API_NEW_LIST(region, box, sight->region_count)))
        return false;
    reuse->looked_at = (char *)looked_at_name(sight->looked_at);
    reuse->frames_since_whole = sight->frames_since_whole;
    reuse->n_regions = (size_t)sight->region_count;
    for (int i = 0; i < sight->region_count; i++) {
        reuse->regions[i]->x_min = (float)sight->regions[i].left;
        reuse->regions[i]->y_min = (float)sight->regions[i].top;
        reuse->regions[i]->x_max = (float)sight->regions[i].right;
        reuse->regions[i]->y_max = (float)sight->regions[i].bottom;
    }
    for (int i = 0; sight->is_reused && i < sight->answer.count; i++)
        if (sight->is_reused[i])
            API_SET(result->detections[i], reused, true);
    return true;
}
