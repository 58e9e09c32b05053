#ifndef OFFRAMP_SERVER_NODE_TILING_H
#define OFFRAMP_SERVER_NODE_TILING_H

#include "server/node/state.h"

// If min_object_px asks for more than the model's largest size gives, makes the job a tiled one. It takes the
// lock. The job's ticket must have its terms and costs.
OfframpStatus job_plan_tiles(Node *node, Job *job);

#endif
