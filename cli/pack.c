#include <stdio.h>

#include "base/fail.h"
#include "cli/model.h"

static OfframpStatus run(const Command *command, int argc, char **argv) {
    const char *output = NULL;
    bool exact = false;
    const Option options[] = {
        {"output", "FILE", "Where to write the model", .text = &output, .required = true},
        {"exact", NULL, "Keep the weights as they are, even if the model is calibrated", .flag = &exact},
        {0},
    };
    const CommonOptions common = options_parse(command, options, argc, argv);
    PipelineModel *model;
    TRY(cli_open_model(&common, &(OfframpModelOptions){.allow_unknown_head = true}, &model));
    const bool rounded = !exact && model->info->precisions[OFFRAMP_INT8];
    const OfframpStatus status =
        offramp_model_save(model->engine, output, rounded ? OFFRAMP_SAVE_PACKED_8 : OFFRAMP_SAVE_PACKED);
    if (status == OFFRAMP_OK && rounded)
        fputs("offramp: the weights were rounded to 8 bits, for the float paths too; --exact keeps them\n",
              stderr);
    pipeline_model_close(model);
    return status;
}

const Command pack_command = {"pack", NULL, "Write a model as one self-contained file", run};
