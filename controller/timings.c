#include "controller/timings.h"

#include <math.h>

#include "base/numbers.h"

// The shared factors follow about this much recent time. Rows learn this share of each surprise.
#define MEMORY_MS 250.0
#define ROW_GAIN 0.03
// The usual surprise follows about the last fifty runs.
#define USUAL_GAIN 0.02
#define STALE_AFTER_MS 1000.0
#define FADE_MS 4000.0
// An estimate may be this far out, so a row that loses by less is still timed.
#define ESTIMATE_DOUBT 1.3
// A cascade learns this share of each frame's cost, and forgets this much with each frame of another row.
#define SHARE_GAIN 0.02
#define SHARE_FADE 0.002

static double profiled_share(const Tradeoffs *z, int row) {
    return z->rows[row].cascade ? z->rows[row].gmacs / z->rows[row].worst_gmacs : 1;
}

void timings_init(Timings *timings, const Tradeoffs *z, Pace *pace) {
    *timings = (Timings){.z = z, .pace = pace};
    for (int row = 0; row < z->count; row++) {
        timings->ms_per_gmac[row] = tradeoffs_precision_weight(z, row);
        timings->usual_share[row] = profiled_share(z, row);
    }
}

// How unlike two rows are. Precision matters most, then the amount of work.
static double distance(const Tradeoffs *z, int a, int b) {
    const bool same_precision = tradeoffs_precision_weight(z, a) == tradeoffs_precision_weight(z, b);
    return fabs(log((z->rows[a].gmacs + 1e-9) / (z->rows[b].gmacs + 1e-9))) + (same_precision ? 0 : 100);
}

static void estimate_untimed_rows(Timings *timings) {
    const Tradeoffs *z = timings->z;
    for (int row = 0; row < z->count; row++) {
        int nearest = NO_ROW;
        for (int i = 0; i < z->count && !timings->timed[row]; i++)
            if (timings->timed[i] && (nearest == NO_ROW || distance(z, row, i) < distance(z, row, nearest)))
                nearest = i;
        if (nearest != NO_ROW)
            timings->ms_per_gmac[row] = timings->ms_per_gmac[nearest] * tradeoffs_precision_weight(z, row) /
                                        tradeoffs_precision_weight(z, nearest);
    }
}

// A time is a row's times the drift, so nothing shows when one creeps up and the other down, until a row that
// has not run is wanted. So a row learns only what sets its surprise apart from the usual one. Over all runs
// those parts add up to the change in the usual surprise over its gain, however long the node is up.
static double row_correction(Pace *pace, double surprise) {
    const double own_part = log(surprise) - pace->usual_log_surprise;
    pace->usual_log_surprise += USUAL_GAIN * own_part;
    return exp(ROW_GAIN * own_part);
}

void timings_observe(Timings *timings, const Observation *run, double now) {
    Pace *pace = timings->pace;
    const int row = run->row;
    if (!timings->warm[row] || run->gmacs <= 0 || run->cpu_ms <= 0) {
        timings->warm[row] = true;
        return;
    }
    const double gain = CLAMP((now - pace->observed_at) / MEMORY_MS, 0.02, 0.3);
    pace->observed_at = pace->relaxed_at = now;
    // One stall, such as a paused process, must not pass for a trend.
    const double contention = CLAMP(run->wall_ms / run->cpu_ms, 1, 4 * pace->contention);
    pace->contention += gain * (contention - pace->contention);

    const double ratio = run->cpu_ms / (timings->ms_per_gmac[row] * run->gmacs * pace->drift);
    if (run->partial) {
        pace->drift *= pow(CLAMP(run->pooled ? ratio * timings->pool_speedup : ratio, 1, 2), gain);
    } else if (!timings->timed[row] && !run->pooled) {
        timings->ms_per_gmac[row] *= ratio;
        timings->timed[row] = true;
        estimate_untimed_rows(timings);
    } else if (timings->timed[row] && run->pooled && timings->pool_speedup == 0) {
        timings->pool_speedup = 1 / ratio;
    } else if (timings->timed[row]) {
        const double surprise = CLAMP(run->pooled ? ratio * timings->pool_speedup : ratio, 0.5, 2);
        pace->drift *= pow(surprise, gain);
        if (run->pooled)
            timings->pool_speedup /= row_correction(pace, surprise);
        else
            timings->ms_per_gmac[row] *= row_correction(pace, surprise);
    }
}

void timings_observe_share(Timings *timings, int row, double share) {
    const Tradeoffs *z = timings->z;
    for (int i = 0; z->cascade_count && i < z->count; i++) {
        double *usual = &timings->usual_share[i];
        // A cascade that became too dear to be chosen would otherwise never be tried again.
        if (z->rows[i].cascade)
            *usual += i == row ? SHARE_GAIN * (MIN(share, 1) - *usual)
                               : SHARE_FADE * (profiled_share(z, i) - *usual);
    }
}

void pace_relax(Pace *pace, double now) {
    if (now - pace->relaxed_at < STALE_AFTER_MS)
        return;
    const double kept = exp((pace->relaxed_at - now) / FADE_MS);
    pace->relaxed_at = now;
    pace->contention = pow(pace->contention, kept);
    if (pace->drift > 1)
        pace->drift = pow(pace->drift, kept);
}

static bool might_be_chosen(const Timings *timings, int row) {
    const Tradeoffs *z = timings->z;
    for (int i = 0; i < z->count; i++)
        if (!z->rows[i].cascade &&
            timings_mean_ms(timings, i) * ESTIMATE_DOUBT < timings_mean_ms(timings, row) &&
            tradeoffs_quality(z, i) >= tradeoffs_quality(z, row))
            return false;
    return !tradeoffs_is_spare(z, row);
}

int timings_next_to_time(const Timings *timings) {
    // The fastest comes first, so that a node soon has estimates; then the one that most frames will get.
    const int preferred = tradeoffs_preferred(timings->z, 0);
    if (timings->pace->observed_at != 0 && !timings->timed[preferred])
        return preferred;
    int next = NO_ROW;
    for (int row = 0; row < timings->z->count; row++)
        if (!timings->timed[row] &&
            (next == NO_ROW || timings_mean_ms(timings, row) < timings_mean_ms(timings, next)) &&
            might_be_chosen(timings, row))
            next = row;
    return next;
}

void timings_snapshot(const Timings *timings, Tradeoffs *z) {
    *z = *timings->z;
    for (int row = 0; row < z->count; row++)
        z->rows[row].ms = timings_mean_ms(timings, row) * pace_slowdown(timings->pace);
}
