// RFC 3339 times, to and from milliseconds since 1970.
#ifndef OFFRAMP_BASE_TIMESTAMP_H
#define OFFRAMP_BASE_TIMESTAMP_H

#include "base/status.h"

enum { TIMESTAMP_BYTES = 32 };

// Such as "2027-01-02T17:00:00.123Z".
void timestamp_format(double unix_ms, char text[TIMESTAMP_BYTES]);

// A time with no offset from UTC is ambiguous, and is refused.
OfframpStatus timestamp_parse(const char *text, double *unix_ms);

#endif
