// Z and the score maps, as JSON in a model's metadata. docs/profiling.md gives the format.
#ifndef OFFRAMP_PIPELINE_STORED_PROFILE_H
#define OFFRAMP_PIPELINE_STORED_PROFILE_H

#include "pipeline/model.h"

// Fills an empty Z with the stored rows that this CPU can run. It stays empty if there are none.
OfframpStatus stored_profile_read(PipelineModel *model);

// Puts the model's Z where offramp_model_save will find it.
OfframpStatus stored_profile_write(PipelineModel *model);

#endif
