// The cascades of a stored profile. docs/cascades.md gives the format.
#ifndef OFFRAMP_PIPELINE_STORED_CASCADES_H
#define OFFRAMP_PIPELINE_STORED_CASCADES_H

#include <jansson.h>

#include "pipeline/model.h"

// Adds those whose precision this CPU can run to a Z that has its plain rows. `list` may be NULL.
OfframpStatus stored_cascades_read(json_t *list, PipelineModel *model);

// NULL if there is no memory.
json_t *stored_cascades_write(const Tradeoffs *z);

#endif
