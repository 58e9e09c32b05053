// What several commands print.
#ifndef OFFRAMP_CLI_OUTPUT_H
#define OFFRAMP_CLI_OUTPUT_H

#include <jansson.h>

#include "controller/tradeoffs.h"
#include "profiler/dataset.h"
#include "profiler/progress.h"

// Prints a value on one line and drops the reference to it. NULL is taken for a lack of memory.
OfframpStatus print_json(json_t *json);

// Z as a table.
void print_tradeoffs(const Tradeoffs *z);

// Says, on standard error, what was found in a data set.
void print_dataset_notes(const Dataset *dataset);

// Reports on standard error: a line that updates on a terminal, and elsewhere a line for each stage.
extern const Progress terminal_progress;

#endif
