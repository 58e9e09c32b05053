// Choosing a frame's path.
#include "base/fail.h"
#include "base/numbers.h"
#include "controller/policy.h"

// The waiting frames should be done in this share of their time. So a steady overload keeps a queue of this
// length, which keeps the workers busy, and leaves the rest for bursts.
#define BACKLOG_SHARE 0.5
// A frame's own run may take this share of the time that it has left.
#define OWN_SHARE 0.9
// Under strain, a source moves up only to a path that fits with this much to spare.
#define CLIMB_SHARE 0.75
#define STRAIN_MS 1000.0
// A frame of a source that has a period should be done in this share of it. The rest absorbs bursts.
#define PERIOD_SHARE 0.5
// Paths slide from the best to the floor as the queue goes from this full to that.
#define QUEUE_RAMP_LOW 0.3
#define QUEUE_RAMP_HIGH 0.7
#define RECENT_SOURCE_MS 2000.0
// A frame goes below the default floor only if it would otherwise take this many times its aim.
#define AIM_PATIENCE 3

OfframpStatus offer_make(const Scheduler *scheduler, Ticket *ticket, Offer *offer) {
    if (!ticket->repertoire->is_retired)
        ticket->standing =
            standing_terms(ticket->repertoire, &scheduler->account.budget, &ticket->source->account.budget);
    Terms standing = ticket->standing;
    offer->boosted = source_is_boosted(scheduler, ticket->source);
    if (offer->boosted) {
        standing.target_accuracy = NAN;
        standing.pin = NO_ROW;
    }
    if (ticket->has_own_object_px)
        standing.min_object_px = NAN;
    offer->terms = terms_combine(&standing, &ticket->request);
    if (ticket->aim_ms > 0 && !is_set(offer->terms.min_accuracy))
        offer->terms.min_accuracy = 0;
    TRY(ladder_build(&ticket->repertoire->ranking, &ticket->repertoire->timings, &offer->terms,
                     &ticket->frame, scheduler->moment.watts_per_core, &offer->ladder));
    if (offer->boosted && offer->ladder.reason == REASON_BEST)
        offer->ladder.reason = REASON_BOOST;
    return OFFRAMP_OK;
}

// The cores that a source can count on while the others that have frames waiting take their shares.
static double fair_cores(const Scheduler *scheduler, const Source *source) {
    double priorities = source_priority(source);
    const Source *other;
    LIST_FOREACH(other, &scheduler->waiting_sources, waiting_link)
        if (other != source)
            priorities += source_priority(other);
    return scheduler->workers * source_priority(source) / priorities;
}

// The most nominal time for each of a source's frames, this one and those behind it, that has all on time.
static double backlog_limit_ms(const Scheduler *scheduler, const Ticket *ticket) {
    if (scheduler->waiting_count == 0)
        return INFINITY;
    const double now = scheduler->moment.now;
    double place = 1, limit = ticket->due_at - now;
    if (ticket->period_ms > 0)
        limit = CLAMP(ticket->arrived_at + PERIOD_SHARE * ticket->period_ms - now, 0, limit);
    const Ticket *behind;
    TAILQ_FOREACH(behind, &ticket->source->waiting, link) {
        if (behind->due_at - now < limit * ++place)
            limit = (behind->due_at - now) / place;
    }
    return limit * BACKLOG_SHARE * fair_cores(scheduler, ticket->source) / pace_slowdown(&scheduler->pace);
}

// The queue's length goes up and down by chance. Following it alone would swing between the best path and
// the floor, so a source under strain stays within a rung of the path that its frame rate can sustain.
static int steady_rung(const Scheduler *scheduler, const Ticket *ticket, const Ladder *ladder,
                       double limit_ms) {
    const Source *source = ticket->source;
    const double now = scheduler->moment.now;
    const double others = rate_read(&scheduler->busy, now) - rate_read(&source->busy, now);
    const double cores = MAX(scheduler->workers - others, rate_read(&source->busy, now));
    const double sustained_ms = cores / (rate_read(&source->arrivals, now) * pace_slowdown(&scheduler->pace));
    int rung = MAX(ladder_fit(ladder, limit_ms), ladder_fit(ladder, sustained_ms) - 1);
    while (rung < ladder->count - 1 && ladder->rungs[rung].ms > limit_ms * CLIMB_SHARE &&
           ticket->repertoire->ranking.quality[ladder->rungs[rung].row] > source->last_quality)
        rung++;
    return rung;
}

static int overload_rung(Scheduler *scheduler, const Ticket *ticket, const Ladder *ladder) {
    Source *source = ticket->source;
    const double now = scheduler->moment.now;
    const double fullness = queue_share(scheduler, source->waiting_count, source->waiting_bytes);
    const double room = (QUEUE_RAMP_HIGH - fullness) / (QUEUE_RAMP_HIGH - QUEUE_RAMP_LOW);
    const double limit_ms = fmin(backlog_limit_ms(scheduler, ticket), ladder_ramp(ladder, room));
    const int rung = now < source->strained_until ? steady_rung(scheduler, ticket, ladder, limit_ms)
                                                  : ladder_fit(ladder, limit_ms);
    if (rung > 0 && scheduler->waiting_count > 0)
        source->strained_until = now + STRAIN_MS;
    return rung;
}

// How many times its recent share of the node's work a source is entitled to. At least 1.
static double entitlement(const Scheduler *scheduler, const Source *source) {
    const double now = scheduler->moment.now;
    double priorities = source_priority(source);
    const Source *other;
    LIST_FOREACH(other, &scheduler->sources, all_link)
        if (other != source && now - other->arrivals.at < RECENT_SOURCE_MS)
            priorities += source_priority(other);
    const double due = rate_read(&scheduler->busy, now) * source_priority(source) / priorities;
    return fmax(due / rate_read(&source->busy, now), 1);
}

typedef struct {
    int rung;
    Reason reason;
} Choice;

static void hold_to(Choice *choice, int rung, Reason reason) {
    if (rung > choice->rung)
        *choice = (Choice){rung, reason};
}

static void hold_to_averages(const Scheduler *scheduler, const Offer *offer, const Ladder *ladder,
                             const Source *source, Choice *choice) {
    Reason reason = REASON_BEST;
    const double node_level = account_level(&scheduler->account, offer->boosted, &reason);
    if (node_level < 1) {
        // The node's allowance is shared, so those who have had more than their share save first.
        const double gain = entitlement(scheduler, source);
        hold_to(choice, ladder_fit(ladder, ladder_ramp(ladder, node_level) * gain * gain), reason);
    }
    const double own_level = account_level(&source->account, offer->boosted, &reason);
    hold_to(choice, ladder_fit(ladder, ladder_ramp(ladder, own_level)), reason);
}

static double worst_clock_ms(const Scheduler *scheduler, const Ticket *ticket, int row) {
    const double ms = frame_worst_ms(&ticket->repertoire->timings, &ticket->frame, row);
    return clock_time_ms(scheduler, ticket, ms, ticket->pooled);
}

static bool is_in_time(const Scheduler *scheduler, const Ticket *ticket, int row) {
    return worst_clock_ms(scheduler, ticket, row) <= (ticket->due_at - scheduler->moment.now) * OWN_SHARE;
}

static int deadline_rung(const Scheduler *scheduler, const Ticket *ticket, const Ladder *ladder, int rung) {
    while (rung < ladder->count - 1 && !is_in_time(scheduler, ticket, ladder->rungs[rung].row))
        rung++;
    return rung;
}

// A cascade is on the ladder for its mean, and hides plain paths that are faster than its worst. So where a
// deadline is in the way, those get a hearing. If none is in time either, a cascade may stay, and is then cut
// short at the answer in hand.
static int row_in_time(const Scheduler *scheduler, const Ticket *ticket, const Offer *offer, int rung) {
    const Repertoire *repertoire = ticket->repertoire;
    const int row = offer->ladder.rungs[deadline_rung(scheduler, ticket, &offer->ladder, rung)].row;
    const Rung *wanted = &offer->ladder.rungs[rung];
    FrameCosts hurried = ticket->frame;
    hurried.is_hurried = true;
    Ladder plain;
    if (!repertoire->ranking.z->cascade_count || is_in_time(scheduler, ticket, wanted->row) ||
        ladder_build(&repertoire->ranking, &repertoire->timings, &offer->terms, &hurried,
                     scheduler->moment.watts_per_core, &plain) != OFFRAMP_OK)
        return row;
    // Whatever held the frame below the top rung still holds.
    const int first = rung > 0 ? ladder_fit(&plain, wanted->ms) : 0;
    const int other = plain.rungs[deadline_rung(scheduler, ticket, &plain, first)].row;
    const bool is_better = repertoire->ranking.quality[other] > repertoire->ranking.quality[row];
    return is_in_time(scheduler, ticket, other) && (is_better || !is_in_time(scheduler, ticket, row)) ? other
                                                                                                      : row;
}

// Decoding is left out, because a large photo would otherwise get the worst path and be no sooner for it.
static int aim_rung(const Scheduler *scheduler, const Ticket *ticket, const Ladder *ladder) {
    const double waited_ms = scheduler->moment.now - ticket->arrived_at;
    const double decode_ms = clock_time_ms(scheduler, ticket, ticket->frame.decode_ms, ticket->pooled);
    const Ranking *ranking = &ticket->repertoire->ranking;
    int rung = 0;
    for (; rung < ladder->count - 1; rung++) {
        const double run_ms =
            clock_time_ms(scheduler, ticket, ladder->rungs[rung].ms, ticket->pooled) - decode_ms;
        const bool next_is_poor =
            ranking->quality[ladder->rungs[rung + 1].row] < ranking->default_floor - ACCURACY_TOLERANCE;
        if (waited_ms + run_ms <= ticket->aim_ms * (next_is_poor ? AIM_PATIENCE : 1) * OWN_SHARE)
            break;
    }
    return rung;
}

void offer_choose(Scheduler *scheduler, const Offer *offer, Ticket *ticket) {
    const Ladder *ladder = &offer->ladder;
    Choice choice = {0, ladder->reason};
    Ladder thinned;
    ladder_thin(ladder, &ticket->repertoire->ranking, &thinned);
    hold_to_averages(scheduler, offer, &thinned, ticket->source, &choice);
    if (ladder->reason != REASON_PATH)
        hold_to(&choice, overload_rung(scheduler, ticket, &thinned), REASON_OVERLOAD);
    // Time that a frame saves on its own deadline is of no use to another, so there every rung counts.
    choice.rung = ladder_fit(ladder, thinned.rungs[choice.rung].ms);
    if (ticket->aim_ms > 0 && !terms_have_aim(&offer->terms))
        hold_to(&choice, aim_rung(scheduler, ticket, ladder), REASON_MAX_LATENCY_MS);

    ticket->row = row_in_time(scheduler, ticket, offer, choice.rung);
    ticket->reason = ticket->row == ladder->rungs[choice.rung].row ? choice.reason : REASON_MAX_LATENCY_MS;
    ticket->floor = ladder->floor;
    ticket->planned_ms = worst_clock_ms(scheduler, ticket, ticket->row);
    ticket->borrows = offer->boosted;
    ticket->source->last_quality = ticket->repertoire->ranking.quality[ticket->row];
}

int scheduler_plan(const Scheduler *scheduler, Repertoire *repertoire, Reason *reason) {
    Source source = {.account = {.budget = NO_BUDGET}};
    Ticket ticket = {.source = &source,
                     .request = NO_TERMS,
                     .repertoire = repertoire,
                     .frame = {.gmacs = repertoire->mean_gmacs},
                     .arrived_at = scheduler->moment.now};
    Offer offer;
    if (offer_make(scheduler, &ticket, &offer) != OFFRAMP_OK)
        return NO_ROW;
    offer_set_deadline(scheduler, &offer, &ticket);
    ticket.pooled = may_pool(scheduler, &source, &offer.terms);
    const int row = row_in_time(scheduler, &ticket, &offer, 0);
    *reason = row == offer.ladder.rungs[0].row ? offer.ladder.reason : REASON_MAX_LATENCY_MS;
    return row;
}
