// If-Match and If-None-Match, as RFC 9110 has them. Over gRPC they are metadata.
#ifndef OFFRAMP_SERVER_API_CONDITIONS_H
#define OFFRAMP_SERVER_API_CONDITIONS_H

#include "base/status.h"

// Each is "*" or a list of ETags, and NULL if it was not sent.
typedef struct {
    const char *if_match, *if_none_match;
} Conditions;

// `etag` is the setting's present one, or NULL if there is no such setting.
OfframpStatus conditions_check(const Conditions *conditions, const char *etag);

#endif
