// Taking a frame or refusing it, before any of it is decoded.
#include "base/fail.h"
#include "base/numbers.h"
#include "controller/policy.h"

#define DEFAULT_LATENCY_MS 500.0
// The share of a frame's time that is left for its reply to reach the client.
#define REPLY_SHARE 0.04
// Frames are taken until the queue would use this share of their time. The rest absorbs wrong estimates.
#define QUEUE_SHARE 0.85
// A source may hold this many times as much of the queue as is still free, so a flood leaves room for others.
#define HOLD_PER_FREE 4
#define LONGEST_RETRY_MS 60000.0

// The nominal work of a source's own frames that would go first.
static double own_work_ahead(const Ticket *ticket) {
    double ms = ticket->source->waiting_ms;
    const Ticket *later;
    TAILQ_FOREACH_REVERSE(later, &ticket->source->waiting, TicketList, link) {
        if (later->due_at <= ticket->due_at)
            break;
        ms -= later->least_ms;
    }
    return MAX(ms, 0);
}

// The nominal work that other sources have a right to while this one does `own_ms`.
static double other_work_ahead(const Scheduler *scheduler, const Source *source, double own_ms) {
    double ms = 0;
    const Source *other;
    LIST_FOREACH(other, &scheduler->waiting_sources, waiting_link)
        if (other != source)
            ms += MIN(other->waiting_ms, own_ms * source_priority(other) / source_priority(source));
    return ms;
}

static OfframpStatus check_wait(const Scheduler *scheduler, const Ticket *ticket, double *retry_after_ms) {
    const Source *source = ticket->source;
    const double own_ms = own_work_ahead(ticket);
    const double ahead_ms = own_ms + other_work_ahead(scheduler, source, own_ms + ticket->least_ms);
    const double slowdown = pace_slowdown(&scheduler->pace);
    const bool has_free_worker = scheduler->running_count + scheduler->waiting_count < scheduler->workers;
    const double queue_wait = has_free_worker ? 0 : ahead_ms * slowdown / scheduler->workers;
    Reason ceiling = REASON_BEST;
    const double ceiling_wait = ceilings_wait_ms(scheduler, source, ahead_ms, own_ms, &ceiling);
    const double wait = MAX(queue_wait, ceiling_wait);
    const double spare = (ticket->due_at - scheduler->moment.now) * QUEUE_SHARE - ticket->least_ms * slowdown;
    *retry_after_ms = MIN(wait, LONGEST_RETRY_MS);
    if (wait <= MAX(spare, 0))
        return OFFRAMP_OK;
    if (ceiling == REASON_BATTERY && isinf(wait))
        return FAIL(OFFRAMP_BUSY, "the battery is empty; set another in the budget");
    if (ceiling_wait > queue_wait)
        return FAIL(OFFRAMP_BUSY, "%s leaves no room for this frame, even on the cheapest path allowed",
                    reason_name(ceiling));
    return FAIL(OFFRAMP_BUSY, "the node is overloaded, even on the cheapest path that min_accuracy allows");
}

static OfframpStatus check_room(const Scheduler *scheduler, const Source *source) {
    const double free_share = 1 - queue_share(scheduler, scheduler->waiting_count, scheduler->waiting_bytes);
    if (queue_share(scheduler, source->waiting_count, source->waiting_bytes) >= HOLD_PER_FREE * free_share)
        return FAIL(OFFRAMP_BUSY, "the node is overloaded, and its queue is full");
    return OFFRAMP_OK;
}

double offer_set_deadline(const Scheduler *scheduler, const Offer *offer, Ticket *ticket) {
    const double now = scheduler->moment.now;
    const Rung *needed =
        &offer->ladder.rungs[offer->ladder.reason == REASON_PATH ? 0 : offer->ladder.count - 1];
    const double needed_ms = frame_worst_ms(&ticket->repertoire->timings, &ticket->frame, needed->row);
    ticket->firm = is_set(offer->terms.max_latency_ms);
    const double latency_ms =
        ticket->firm ? offer->terms.max_latency_ms
                     : MAX(DEFAULT_LATENCY_MS, 2 * clock_time_ms(scheduler, ticket, needed_ms, false));
    // A slow upload does not use up the default.
    ticket->deadline_at = (ticket->firm ? ticket->arrived_at : now) + latency_ms;
    ticket->due_at = ticket->deadline_at - latency_ms * REPLY_SHARE;
    return latency_ms;
}

OfframpStatus scheduler_admit(Scheduler *scheduler, Ticket *ticket, double *retry_after_ms) {
    Source *source = ticket->source;
    const double now = scheduler->moment.now;
    *retry_after_ms = 0;
    TRY(terms_check(&ticket->request, ticket->repertoire->ranking.z));
    scheduler_account(scheduler, source);
    rate_add(&source->arrivals, 1, now);
    ticket->frame.decode_ms = ticket->decode_guess_ms * source->decode_scale;
    ticket->has_yielded = false;
    Offer offer;
    TRY(offer_make(scheduler, ticket, &offer));

    const Rung *least = &offer.ladder.rungs[offer.ladder.count - 1];
    const double top_ms = offer.ladder.rungs[0].ms;
    const bool pinned = offer.ladder.reason == REASON_PATH;
    const double latency_ms = offer_set_deadline(scheduler, &offer, ticket);
    const bool pooled = may_pool(scheduler, source, &offer.terms);
    const double least_clock_ms = clock_time_ms(scheduler, ticket, least->ms, pooled);
    if (now + least_clock_ms > ticket->due_at)
        return FAIL(OFFRAMP_CANCELLED,
                    "no path can meet a deadline of %g ms; the fastest allowed is %s, at %.3g ms", latency_ms,
                    ticket->repertoire->ranking.z->rows[least->row].id, least_clock_ms);
    // A pinned frame waits for its path, unless that path could never be on time.
    const bool holds_pin = pinned && now + clock_time_ms(scheduler, ticket, top_ms, false) <= ticket->due_at;
    ticket->least_ms = holds_pin ? top_ms : least->ms;

    TRY(check_room(scheduler, source));
    TRY(check_wait(scheduler, ticket, retry_after_ms));
    queue_insert(scheduler, ticket);
    return OFFRAMP_OK;
}
