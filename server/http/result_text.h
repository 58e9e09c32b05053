// Results as the text of a long response.
#ifndef OFFRAMP_SERVER_HTTP_RESULT_TEXT_H
#define OFFRAMP_SERVER_HTTP_RESULT_TEXT_H

#include <stdbool.h>
#include <stdio.h>

#include "proto/api.h"

typedef struct {
    const char *type;
    const char *file_name; // To save it under. NULL for a format that follows the log.
    const char *opening;
    // False if there is no memory.
    bool (*write)(FILE *to, const ApiResultEvent *event);
} ResultFormat;

extern const ResultFormat events_format, json_lines_format, csv_format;

#endif
