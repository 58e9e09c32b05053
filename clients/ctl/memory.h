// offrampctl keeps no state and may stop at any point, so with no memory left it just exits.
#ifndef OFFRAMP_CLIENTS_CTL_MEMORY_H
#define OFFRAMP_CLIENTS_CTL_MEMORY_H

#include <stdbool.h>

#include "proto/json.h"

__attribute__((returns_nonnull)) void *must(void *allocated);

#define NEW(region, type, count) ((type *)must(REGION_NEW(region, type, count)))

__attribute__((format(printf, 2, 3), returns_nonnull)) char *text_of(Region *region, const char *format, ...);

// Each gives one line of JSON.
char *text_of_json(Region *region, const json_t *json);
char *text_of_message(Region *region, const ProtobufCMessage *message);

#endif
