#include "base/timestamp.h"

#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/fail.h"

void timestamp_format(double unix_ms, char text[TIMESTAMP_BYTES]) {
    const int64_t ms = (int64_t)unix_ms;
    const time_t seconds = ms / 1000;
    struct tm parts;
    const size_t length = strftime(text, TIMESTAMP_BYTES, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    snprintf(text + length, TIMESTAMP_BYTES - length, ".%03dZ", (int)(ms % 1000));
}

// Reads digits after a decimal point, if there is one, and returns what follows.
static const char *parse_fraction(const char *text, double *ms) {
    if (*text != '.')
        return text;
    double place = 100;
    for (text++; isdigit((unsigned char)*text); text++) {
        *ms += (*text - '0') * place;
        place /= 10;
    }
    return text;
}

OfframpStatus timestamp_parse(const char *text, double *unix_ms) {
    struct tm parts = {0};
    double fraction_ms = 0;
    const char *rest = strptime(text, "%Y-%m-%d", &parts);
    rest = rest && *rest && strchr("Tt ", *rest) ? strptime(rest + 1, "%H:%M:%S", &parts) : NULL;
    if (rest) {
        rest = parse_fraction(rest, &fraction_ms);
        rest = *rest == 'z' ? rest + 1 : strptime(rest, "%z", &parts);
    }
    const long offset_seconds = parts.tm_gmtoff;
    const int day = parts.tm_mday;
    const time_t seconds = timegm(&parts); // It moves a day that the month lacks into the next month.
    if (!rest || *rest || parts.tm_mday != day || seconds < 0)
        return FAIL(OFFRAMP_INVALID,
                    "\"%.64s\" is not an RFC 3339 time, such as 2027-01-02T17:00:00Z or "
                    "2027-01-02T18:00:00+01:00 (in a URL, + is written %%2B)",
                    text);
    *unix_ms = (double)(seconds - offset_seconds) * 1000 + fraction_ms;
    return OFFRAMP_OK;
}
