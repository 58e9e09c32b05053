#include "server/node/usage.h"

#include <string.h>

#include "base/numbers.h"

// A rate over a moment would be all noise.
#define LEAST_SPAN_MS 1000.0

static void tally_add(Tally *sum, const Tally *more) {
    sum->answered += more->answered;
    sum->dropped += more->dropped;
    sum->missed += more->missed;
    sum->judged += more->judged;
    sum->pinned += more->pinned;
    sum->cpu_ms += more->cpu_ms;
    sum->joules += more->joules;
    sum->accuracy += more->accuracy;
    sum->frame_joules += more->frame_joules;
    sum->inaccuracy = MAX(sum->inaccuracy, more->inaccuracy);
    sum->latency_ms = MAX(sum->latency_ms, more->latency_ms);
    sum->gmacs = MAX(sum->gmacs, more->gmacs);
    sum->findable_px = MAX(sum->findable_px, more->findable_px);
}

void usage_restart(Usage *usage, double now) {
    memset(usage->seconds, 0, sizeof usage->seconds);
    usage->started_at = now;
    usage->latest_second = 0;
}

static Tally *present_second(Usage *usage, double now) {
    const int64_t second = (int64_t)((now - usage->started_at) * 1e-3), slots = COUNT_OF(usage->seconds);
    for (int64_t fresh = MAX(usage->latest_second, second - slots) + 1; fresh <= second; fresh++)
        usage->seconds[fresh % slots] = (Tally){0};
    usage->latest_second = second;
    return &usage->seconds[second % slots];
}

void usage_add(Usage *usage, const Tally *tally, double now) {
    tally_add(present_second(usage, now), tally);
    tally_add(&usage->total, tally);
}

Tally usage_recent(Usage *usage, double now, double *span_ms) {
    present_second(usage, now);
    Tally sum = {0};
    for (int i = 0; i < COUNT_OF(usage->seconds); i++)
        tally_add(&sum, &usage->seconds[i]);
    const double forgotten_ms = 1e3 * (double)MAX(usage->latest_second - USAGE_SECONDS, 0);
    *span_ms = MAX(now - usage->started_at - forgotten_ms, LEAST_SPAN_MS);
    return sum;
}
