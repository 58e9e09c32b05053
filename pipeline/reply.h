// Answers and Z as the API's messages, for the node and the command line alike. proto/json.h prints them.
#ifndef OFFRAMP_PIPELINE_REPLY_H
#define OFFRAMP_PIPELINE_REPLY_H

#include "pipeline/worker.h"
#include "proto/api.h"

// Both return NULL if there is no memory. The message lives in `region`, and points at the model's labels
// and at the ids in Z.

// Energy is estimated from the answer's times. The id, the names and the times of day are the caller's to
// set.
ApiResult *reply_result(Region *region, const PipelineModel *model, const Frame *frame, int row,
                        const PipelineAnswer *answer, const char *reason);

// Rows that have no time get no `ms` or `joules`.
ApiTradeoffs *reply_tradeoffs(Region *region, const Tradeoffs *z, double watts_per_core);

#endif
