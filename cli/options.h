// The options of `offramp`'s commands.
#ifndef OFFRAMP_CLI_OPTIONS_H
#define OFFRAMP_CLI_OPTIONS_H

#include "base/options.h"
#include "cli/command.h"

// What every command takes.
typedef struct {
    const char *model, *labels, *channels, *mean, *std; // NULL unless given.
    double nms_iou;                                     // 0 unless given.
    int threads;                                        // 0 unless given.
    char **operands;
    int operand_count;
} CommonOptions;

// `own` ends with a zeroed row. After --help, or a message about a wrong option, the process exits.
CommonOptions options_parse(const Command *command, const Option *own, int argc, char **argv);

// The same, and then `read_more` fills in the options that no flag gave. Its table ends with a zeroed row.
typedef OfframpStatus (*OptionReader)(void *context, const Option *options, bool *given);
OfframpStatus options_parse_more(const Command *command, const Option *own, int argc, char **argv,
                                 OptionReader read_more, void *context, CommonOptions *common);

// --threads, or else every core that the process may use.
int options_threads(const CommonOptions *options);

// Reads up to `most` numbers with commas between them, from the value of option `name`.
OfframpStatus options_numbers(const char *name, const char *text, int most, float *numbers, int *count);

#endif
