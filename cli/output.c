#include "cli/output.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/fail.h"
#include "proto/json.h"

OfframpStatus print_json(json_t *json) {
    char *text = json ? json_to_text(json) : NULL;
    json_decref(json);
    if (!text)
        return FAIL_NO_MEMORY();
    puts(text);
    free(text);
    return OFFRAMP_OK;
}
