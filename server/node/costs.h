// What a frame is expected to cost, from its header alone.
#ifndef OFFRAMP_SERVER_NODE_COSTS_H
#define OFFRAMP_SERVER_NODE_COSTS_H

#include "pipeline/worker.h"

// Each row's worst GMAC by a frame's proportions. It fills as shapes are seen, and any thread may use it.
typedef struct CostTable CostTable;

CostTable *cost_table_create(const PipelineModel *model);
void cost_table_free(CostTable *table);

// `gmacs` has room for each row of Z.
OfframpStatus cost_table_look_up(CostTable *table, const OfframpImageInfo *info, float *gmacs);

// On a fast core. The scheduler corrects it for each source.
double decode_guess_ms(const Frame *frame);

#endif
