#ifndef OFFRAMP_CLI_OUTPUT_H
#define OFFRAMP_CLI_OUTPUT_H

#include <jansson.h>

#include "base/status.h"

// Prints a value on one line and drops the reference to it. NULL is taken for a lack of memory.
OfframpStatus print_json(json_t *json);

#endif
