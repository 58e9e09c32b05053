// The subcommands of `offramp`. main.c lists them, and prints the error of one that fails.
#ifndef OFFRAMP_CLI_COMMAND_H
#define OFFRAMP_CLI_COMMAND_H

#include "base/options.h"

typedef struct Command {
    const char *name;
    const char *operands; // For the usage line, such as "IMAGE|DIR...". NULL if it takes none.
    const char *summary;
    // argv[0] is the command's name.
    OfframpStatus (*run)(const struct Command *command, int argc, char **argv);
} Command;

extern const Command serve_command, detect_command, inspect_command, profile_command, eval_command,
    bench_command, pack_command, dataset_command;

#endif
