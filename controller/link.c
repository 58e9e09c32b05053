#include "controller/link.h"

#include <math.h>

#include "base/numbers.h"

enum { MOST_IN_FLIGHT = 64 };

#define FRAME_GAIN 0.1
#define PROBE_GAIN 0.25
// Until frames have been measured, the probe's round trip is taken to hold up to this size.
#define USUAL_BYTES 256e3
// Round trips vary, so a frame is planned with this many times the mean.
#define TRIP_MARGIN 2
#define PAUSE_MS 100.0
// A peer that has frames and says nothing for this many of its usual times may be cut off. Each frame that
// followed would lose its patience too.
#define SILENCE_MARGIN 2
#define LEAST_SILENCE_MS 20.0

static void move_towards(double *mean, double value, double gain) {
    *mean += gain * (value - *mean);
}

void link_note_probe(Link *link, double ms) {
    const bool is_first = link->trip_bytes == 0;
    link->is_up = true;
    move_towards(&link->trip_ms, ms, is_first ? 1 : PROBE_GAIN);
    move_towards(&link->trip_bytes, USUAL_BYTES, is_first ? 1 : PROBE_GAIN);
    move_towards(&link->loss, 0, 2 * PROBE_GAIN);
}

void link_note_sent(Link *link, double now) {
    if (link->in_flight++ == 0)
        link->quiet_since = now;
}

void link_note_return(Link *link) {
    link->in_flight--;
}

void link_note_answer(Link *link, double now, size_t bytes, double trip_ms, double stay_ms, double loss) {
    link_note_return(link);
    link->quiet_since = now;
    move_towards(&link->trip_ms, trip_ms, FRAME_GAIN);
    move_towards(&link->trip_bytes, (double)bytes, FRAME_GAIN);
    move_towards(&link->stay_ms, stay_ms, link->stay_ms > 0 ? FRAME_GAIN : 1);
    move_towards(&link->loss, loss, FRAME_GAIN);
}

void link_note_refusal(Link *link, double now) {
    link_note_return(link);
    link->quiet_since = now;
    link->paused_until = now + PAUSE_MS;
}

void link_note_silence(Link *link, double waited_ms) {
    link_note_return(link);
    link->is_up = false;
    // Frames that were cut off together count once.
    link->trip_ms = MAX(link->trip_ms, waited_ms / TRIP_MARGIN);
}

double link_allowance_ms(const Link *link, double now, size_t bytes, double patience_ms) {
    const double trip_ms = link->trip_ms * fmax((double)bytes / link->trip_bytes, 1);
    const double silence_ms = SILENCE_MARGIN * (trip_ms + link->stay_ms) + LEAST_SILENCE_MS;
    const bool is_silent = link->in_flight > 0 && now - link->quiet_since > silence_ms;
    if (!link->is_up || is_silent || now < link->paused_until || link->in_flight >= MOST_IN_FLIGHT)
        return -1;
    return patience_ms - TRIP_MARGIN * trip_ms;
}
