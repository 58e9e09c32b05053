// Opening the model that the common options describe.
#ifndef OFFRAMP_CLI_MODEL_H
#define OFFRAMP_CLI_MODEL_H

#include "cli/options.h"
#include "pipeline/model.h"

// Opens --model, or else the default model beside the program, or else the tiny one, and says so. `base` may
// be NULL; it supplies what the common options do not, such as `whole_graph`.
OfframpStatus cli_open_model(const CommonOptions *options, const OfframpModelOptions *base,
                             PipelineModel **model);

// Tells the user, on standard error, what was assumed of the model.
void cli_print_assumptions(const PipelineModel *model);

// The same, and whether it lacks a profile.
void cli_print_model_notes(const PipelineModel *model);

#endif
