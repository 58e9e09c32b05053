// A model together with its Z.
#ifndef OFFRAMP_PIPELINE_MODEL_H
#define OFFRAMP_PIPELINE_MODEL_H

#include "controller/tradeoffs.h"
#include "engine/offramp.h"
#include "pipeline/score_map.h"

enum { MAX_PATH_SIZE = 4096 };

// Read-only once open, so any number of workers may share it.
typedef struct {
    OfframpModel *engine;
    const OfframpModelInfo *info;
    // The paths that this CPU can run, with no times yet. Without a profile they are every exit and size at
    // the precisions that the file allows, and accuracy is unknown.
    Tradeoffs z;
    ScoreMap score_maps[TRADEOFFS_MAX_ROWS]; // By row.
} PipelineModel;

// `options` may be NULL.
OfframpStatus pipeline_model_open(const char *path, const OfframpModelOptions *options,
                                  PipelineModel **model);
void pipeline_model_close(PipelineModel *model);

// Replaces Z with rows of unknown accuracy: every exit, at these sizes and at each precision marked true. No
// worker may be using the model.
OfframpStatus pipeline_model_list_paths(PipelineModel *model, const int *sizes, int size_count,
                                        const bool precisions[OFFRAMP_PRECISION_COUNT]);

// As tradeoffs_add_cascade. Each stage maps its own scores. No worker may be using the model.
OfframpStatus pipeline_model_add_cascade(PipelineModel *model, const Cascade *cascade, TradeoffRow **row);

// Finds a path's row. If Z lacks one that the engine can run, it is added with an accuracy of NAN and its own
// scores. No worker may be using the model.
OfframpStatus pipeline_model_provide_path(PipelineModel *model, const char *id, int *row);

// What to tell the user about a model with no profile. NULL if it has one.
const char *pipeline_model_caveat(const PipelineModel *model);

// The engine's terms for a row's size and precision.
OfframpInput pipeline_model_input(const PipelineModel *model, int row);

// What a row costs for a frame of this shape. A cascade's cost is its worst.
OfframpStatus pipeline_model_cost(const PipelineModel *model, int row, int width, int height,
                                  OfframpCost *cost);

// The same for a cascade's first stages. Parameters are those of the size that uses most.
OfframpStatus pipeline_model_cost_of_stages(const PipelineModel *model, const Stage *stages, int count,
                                            int width, int height, OfframpCost *cost);

// Fails, with the remedy, unless the model can run at this precision here.
OfframpStatus pipeline_model_check_precision(const PipelineModel *model, OfframpPrecision precision);

// Fails, and lists a model's labels, unless `label` is one of them in any case of letters.
OfframpStatus check_label(const char *const *labels, int count, const char *label);

// Reads "fp32", "bf16" or "int8".
OfframpStatus precision_parse(const char *name, OfframpPrecision *precision);

#endif
