// Whose turn it is: start-time fair queueing between sources, and the earliest deadline within one.
#include "base/fail.h"
#include "base/numbers.h"
#include "controller/policy.h"

// A source that has been quiet may fall this far behind on the fair clock. While it is behind it has had less
// than its share, and goes before sources of lower priority.
#define CREDIT_MS 50.0
#define DECODE_GAIN 0.1

static void add_served(Scheduler *scheduler, Source *source, double ms) {
    source->served += ms / source_priority(source);
    scheduler->most_served = MAX(scheduler->most_served, source->served);
}

static double rank_of(const Scheduler *scheduler, const Source *source) {
    return source->served < scheduler->fair_clock ? source_priority(source) : 0;
}

static bool outranks(double rank, const Source *source) {
    return rank > source_priority(source);
}

void queue_insert(Scheduler *scheduler, Ticket *ticket) {
    Source *source = ticket->source;
    // Work on an idle node was at nobody's expense.
    if (scheduler->waiting_count + scheduler->running_count == 0 && !ticket->has_yielded)
        scheduler->fair_clock = MAX(scheduler->fair_clock, scheduler->most_served) + CREDIT_MS;
    if (source->waiting_count++ == 0)
        LIST_INSERT_HEAD(&scheduler->waiting_sources, source, waiting_link);
    source->waiting_bytes += ticket->bytes;
    source->waiting_ms += ticket->least_ms;
    scheduler->waiting_count++;
    scheduler->waiting_bytes += ticket->bytes;

    Ticket *before = TAILQ_LAST(&source->waiting, TicketList);
    while (before && before->due_at > ticket->due_at)
        before = TAILQ_PREV(before, TicketList, link);
    if (before)
        TAILQ_INSERT_AFTER(&source->waiting, before, ticket, link);
    else
        TAILQ_INSERT_HEAD(&source->waiting, ticket, link);
}

static Ticket *remove_first(Scheduler *scheduler, Source *source) {
    Ticket *ticket = TAILQ_FIRST(&source->waiting);
    TAILQ_REMOVE(&source->waiting, ticket, link);
    source->waiting_bytes -= ticket->bytes;
    source->waiting_ms -= ticket->least_ms;
    if (--source->waiting_count == 0) {
        LIST_REMOVE(source, waiting_link);
        source->waiting_ms = 0;
    }
    scheduler->waiting_count--;
    scheduler->waiting_bytes -= ticket->bytes;
    return ticket;
}

// When a waiting frame can no longer finish in time.
static double scheduler_expiry(const Scheduler *scheduler, const Ticket *ticket) {
    const bool alone = scheduler->running_count == 0 && scheduler->waiting_count <= 1;
    const bool pooled = alone && may_pool(scheduler, ticket->source, &ticket->request);
    return ticket->due_at - clock_time_ms(scheduler, ticket, ticket->least_ms, pooled);
}

Ticket *scheduler_expire(Scheduler *scheduler, double *next_at) {
    *next_at = INFINITY;
    Source *source;
    LIST_FOREACH(source, &scheduler->waiting_sources, waiting_link) {
        const double expiry = scheduler_expiry(scheduler, TAILQ_FIRST(&source->waiting));
        if (expiry <= scheduler->moment.now)
            return remove_first(scheduler, source);
        *next_at = MIN(*next_at, expiry);
    }
    return NULL;
}

Ticket *scheduler_withdraw(Scheduler *scheduler) {
    Source *source = LIST_FIRST(&scheduler->waiting_sources);
    return source ? remove_first(scheduler, source) : NULL;
}

// The rank of the frame that has every core, or 0.
static double pooled_rank(const Scheduler *scheduler) {
    const Ticket *ticket;
    TAILQ_FOREACH(ticket, &scheduler->running, link)
        if (ticket->pooled)
            return ticket->rank;
    return 0;
}

static double held_back_ms(const Scheduler *scheduler, const Source *source) {
    Reason reason;
    return scheduler->account.limited || source->account.limited
               ? ceilings_wait_ms(scheduler, source, 0, 0, &reason)
               : 0;
}

static bool goes_before(const Scheduler *scheduler, const Source *a, const Source *b) {
    const double rank_a = rank_of(scheduler, a), rank_b = rank_of(scheduler, b);
    if (rank_a != rank_b)
        return rank_a > rank_b;
    if (a->served != b->served)
        return a->served < b->served;
    return TAILQ_FIRST(&a->waiting)->due_at < TAILQ_FIRST(&b->waiting)->due_at;
}

Ticket *scheduler_take(Scheduler *scheduler, double *next_at) {
    *next_at = INFINITY;
    const double held_rank = pooled_rank(scheduler);
    Source *source, *first = NULL;
    LIST_FOREACH(source, &scheduler->waiting_sources, waiting_link) {
        scheduler_account(scheduler, source);
        source->served = MAX(source->served, scheduler->fair_clock - CREDIT_MS);
        const double wait = held_back_ms(scheduler, source);
        if (wait > 0)
            *next_at = MIN(*next_at, scheduler->moment.now + wait);
        else if (!outranks(held_rank, source) && (!first || goes_before(scheduler, source, first)))
            first = source;
    }
    return first ? remove_first(scheduler, first) : NULL;
}

// Whether every other frame, running or waiting, must give way to this rank.
static bool clears_the_node(const Scheduler *scheduler, double rank) {
    const Ticket *ticket;
    TAILQ_FOREACH(ticket, &scheduler->running, link)
        if (ticket->has_yielded || !outranks(rank, ticket->source))
            return false;
    const Source *source;
    LIST_FOREACH(source, &scheduler->waiting_sources, waiting_link)
        if (!outranks(rank, source))
            return false;
    return true;
}

OfframpStatus scheduler_start(Scheduler *scheduler, Ticket *ticket) {
    Source *source = ticket->source;
    if (scheduler_expiry(scheduler, ticket) < scheduler->moment.now)
        return FAIL(OFFRAMP_CANCELLED, "the frame waited until no path could meet its deadline");
    Offer offer;
    TRY(offer_make(scheduler, ticket, &offer));
    ticket->rank = rank_of(scheduler, source);
    ticket->pooled = may_pool(scheduler, source, &offer.terms) && clears_the_node(scheduler, ticket->rank);
    offer_choose(scheduler, &offer, ticket);

    Ticket *other;
    TAILQ_FOREACH(other, &scheduler->running, link)
        other->pooled = false;
    TAILQ_INSERT_TAIL(&scheduler->running, ticket, link);
    scheduler->running_count++;
    source->running_count++;
    scheduler->fair_clock = MAX(scheduler->fair_clock, source->served);
    add_served(scheduler, source, ticket->planned_ms);
    return OFFRAMP_OK;
}

bool scheduler_wants_yield(const Scheduler *scheduler, const Ticket *ticket) {
    if (ticket->has_yielded)
        return false;
    if (outranks(pooled_rank(scheduler), ticket->source))
        return true;
    if (scheduler->running_count < scheduler->workers)
        return false;
    const Source *source;
    LIST_FOREACH(source, &scheduler->waiting_sources, waiting_link)
        if (outranks(rank_of(scheduler, source), ticket->source) && held_back_ms(scheduler, source) == 0)
            return true;
    return false;
}

void scheduler_charge(Scheduler *scheduler, Source *source, double cpu_ms) {
    const double core_ms = cpu_ms * scheduler->pace.contention;
    account_settle(&source->account, &scheduler->moment, cpu_ms, 0, true);
    add_served(scheduler, source, core_ms);
    rate_add(&source->busy, core_ms, scheduler->moment.now);
    rate_add(&scheduler->busy, core_ms, scheduler->moment.now);
}

void scheduler_finish(Scheduler *scheduler, Ticket *ticket, const Work *work) {
    Source *source = ticket->source;
    TAILQ_REMOVE(&scheduler->running, ticket, link);
    scheduler->running_count--;
    source->running_count--;
    add_served(scheduler, source, -ticket->planned_ms);
    scheduler_charge(scheduler, source, work->cpu_ms);
    if (ticket->borrows) {
        account_borrow(&scheduler->account, &scheduler->moment, work->cpu_ms);
        account_borrow(&source->account, &scheduler->moment, work->cpu_ms);
    }
    if (work->run.cpu_ms <= 0)
        return;
    timings_observe(&ticket->repertoire->timings, &work->run, scheduler->moment.now);
    if (!work->run.partial && work->run.row == ticket->row)
        timings_observe_share(&ticket->repertoire->timings, ticket->row,
                              work->run.gmacs / ticket->frame.gmacs[ticket->row]);
    if (ticket->decode_guess_ms > 0) {
        const double scale = work->decode_cpu_ms / (ticket->decode_guess_ms * scheduler->pace.drift);
        source->decode_scale += DECODE_GAIN * (MIN(scale, 4 * source->decode_scale) - source->decode_scale);
    }
}

void scheduler_requeue(Scheduler *scheduler, Ticket *ticket) {
    ticket->has_yielded = true;
    queue_insert(scheduler, ticket);
}

bool scheduler_can_spare(Scheduler *scheduler, Source *source, double ms) {
    scheduler_account(scheduler, source);
    if (held_back_ms(scheduler, source) > 0)
        return false;
    const double slowdown = pace_slowdown(&scheduler->pace);
    const Source *waiting;
    double queue_ms = ms * slowdown;
    LIST_FOREACH(waiting, &scheduler->waiting_sources, waiting_link)
        queue_ms += waiting->waiting_ms * slowdown / scheduler->workers;
    LIST_FOREACH(waiting, &scheduler->waiting_sources, waiting_link)
        if (source_priority(waiting) > source_priority(source) ||
            scheduler_expiry(scheduler, TAILQ_FIRST(&waiting->waiting)) < scheduler->moment.now + queue_ms)
            return false;
    return true;
}
