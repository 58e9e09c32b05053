// Command-line options, from one table that also gives --help. Only programs use this: it prints and exits.
#ifndef OFFRAMP_BASE_OPTIONS_H
#define OFFRAMP_BASE_OPTIONS_H

#include <stdbool.h>

#include "base/status.h"

enum { EXIT_USAGE = 2, MAX_OPTIONS = 64 }; // The first is the exit status for a wrong command line.

// A row sets exactly one of `flag`, `text`, `integer` and `number`. What it points at holds the default.
typedef struct {
    const char *name;  // Without the dashes.
    const char *value; // What --help calls the value, such as "FILE". NULL for a flag.
    const char *help;
    bool *flag;
    const char **text;
    int *integer;
    double *number;
    double min, max; // For `integer` and `number`.
    bool required;   // For `text`.
} Option;

typedef struct {
    const char *program, *command, *summary;
    const char *operands; // Such as "IMAGE|DIR...". NULL if it takes none.
} Synopsis;

// Reads the options of both tables, each of which ends with a zeroed row, and returns the place in `argv` of
// the first operand. `all` gets the two as one table, and `given` says which of its rows were given. After
// --help, or a message about a wrong option, the process exits.
int options_read(const Synopsis *synopsis, const Option *own, const Option *shared, int argc, char **argv,
                 Option all[MAX_OPTIONS], bool given[MAX_OPTIONS]);

// Says what is wrong with the command line, and exits.
__attribute__((format(printf, 2, 3))) _Noreturn void options_refuse(const Synopsis *synopsis,
                                                                    const char *format, ...);

// `name` is the option as the user spelled it.
OfframpStatus option_set(const Option *option, const char *name, const char *value);

// Reads true, false, yes, no, on, off, 1 or 0. False for anything else.
bool flag_from_text(const char *text, bool *flag);

#endif
