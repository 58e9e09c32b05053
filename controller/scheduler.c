// The scheduler's sources and budgets.
#include "controller/scheduler.h"

#include "base/fail.h"
#include "base/numbers.h"
#include "controller/policy.h"

void scheduler_init(Scheduler *scheduler, const Tradeoffs *z, int workers, size_t byte_capacity,
                    const Moment *moment) {
    *scheduler = (Scheduler){.workers = workers,
                             .byte_capacity = byte_capacity,
                             .moment = *moment,
                             .account = {.budget = NO_BUDGET, .metered = true}};
    ranking_init(&scheduler->ranking, z);
    timings_init(&scheduler->timings, z);
    for (int row = 0; row < z->count; row++)
        scheduler->mean_gmacs[row] = (float)z->rows[row].gmacs;
    TAILQ_INIT(&scheduler->running);
}

void scheduler_advance(Scheduler *scheduler, const Moment *moment) {
    account_settle(&scheduler->account, moment, moment->cpu_ms - scheduler->moment.cpu_ms,
                   moment->joules - scheduler->moment.joules);
    scheduler->moment = *moment;
    timings_relax(&scheduler->timings, moment->now);
}

void scheduler_add_source(Scheduler *scheduler, Source *source) {
    *source = (Source){.account = {.budget = NO_BUDGET}, .served = -INFINITY, .decode_scale = 1};
    TAILQ_INIT(&source->waiting);
    LIST_INSERT_HEAD(&scheduler->sources, source, all_link);
}

void scheduler_remove_source(Source *source) {
    LIST_REMOVE(source, all_link);
}

Account *scheduler_account(Scheduler *scheduler, Source *source) {
    if (!source)
        return &scheduler->account;
    account_settle(&source->account, &scheduler->moment, 0, 0);
    return &source->account;
}

static OfframpStatus check_together(const Scheduler *scheduler, const Terms *node, const Terms *source) {
    const Terms terms = terms_combine(node, source);
    const FrameCosts frame = {.gmacs = scheduler->mean_gmacs};
    Ladder ladder;
    TRY(ladder_build(&scheduler->ranking, &scheduler->timings, &terms, &frame,
                     scheduler->moment.watts_per_core, &ladder));
    // A neighbour that is busy for now is no reason to refuse a setting.
    const Rung *fastest = &ladder.rungs[ladder.count - 1];
    const double ms = fastest->ms * scheduler->timings.drift;
    if (ms / MAX(scheduler->timings.pool_speedup, 1) > terms.max_latency_ms)
        return FAIL(OFFRAMP_IMPOSSIBLE,
                    "no path meets a max_latency_ms of %g; the fastest that min_accuracy and the rest of the "
                    "budget allow is %s, at %.3g ms on one core",
                    terms.max_latency_ms, scheduler->ranking.z->rows[fastest->row].id, ms);
    return OFFRAMP_OK;
}

OfframpStatus scheduler_check_budget(const Scheduler *scheduler, const Source *source, const Budget *budget) {
    TRY(budget_check(budget, scheduler->ranking.z));
    if (source)
        return check_together(scheduler, &scheduler->account.budget.terms, &budget->terms);
    if (budget->max_watts <= scheduler->moment.idle_watts)
        return FAIL(OFFRAMP_IMPOSSIBLE, "max_watts must be over the %.3g W that the sensor reads when idle",
                    scheduler->moment.idle_watts);
    TRY(check_together(scheduler, &budget->terms, &NO_TERMS));
    LIST_FOREACH(source, &scheduler->sources, all_link) {
        const OfframpStatus status = check_together(scheduler, &budget->terms, &source->account.budget.terms);
        if (status != OFFRAMP_OK)
            return FAIL(status, "together with a source's own budget, %s", offramp_error());
    }
    return OFFRAMP_OK;
}

void scheduler_set_budget(Scheduler *scheduler, Source *source, const Budget *budget) {
    Account *account = scheduler_account(scheduler, source);
    account->frame_ms = timings_mean_ms(&scheduler->timings, tradeoffs_preferred(scheduler->ranking.z, 0));
    account_set_budget(account, budget, &scheduler->moment);
    // What was learned under the old budget must not hold back the next frame.
    Source *other;
    LIST_FOREACH(other, &scheduler->sources, all_link)
        if (!source || other == source)
            other->strained_until = 0;
}

double ceilings_wait_ms(const Scheduler *scheduler, const Source *source, double node_ahead_ms,
                        double source_ahead_ms, Reason *reason) {
    const bool boosted = source_is_boosted(scheduler, source);
    const double drift = scheduler->timings.drift;
    Reason own_reason = REASON_BEST;
    const double node =
        account_wait_ms(&scheduler->account, &scheduler->moment, node_ahead_ms * drift, boosted, reason);
    const double own =
        account_wait_ms(&source->account, &scheduler->moment, source_ahead_ms * drift, boosted, &own_reason);
    if (own > node)
        *reason = own_reason;
    return MAX(node, own);
}

double scheduler_wait_ms(const Scheduler *scheduler, const Source *source, double cpu_ms) {
    Reason reason;
    const double nominal_ms = cpu_ms / scheduler->timings.drift;
    return ceilings_wait_ms(scheduler, source, nominal_ms, nominal_ms, &reason);
}

bool may_pool(const Scheduler *scheduler, const Source *source, const Terms *terms) {
    return scheduler->workers > 1 && !scheduler->account.limited && !source->account.limited &&
           !is_set(terms->max_joules_per_frame);
}

double clock_time_ms(const Scheduler *scheduler, const Ticket *ticket, double ms, bool pooled) {
    const double speedup = pooled ? MAX(scheduler->timings.pool_speedup, 1) : 1;
    const double decode_ms = ticket->frame.decode_ms;
    return (decode_ms + (ms - decode_ms) / speedup) * timings_slowdown(&scheduler->timings);
}

double queue_share(const Scheduler *scheduler, int count, size_t bytes) {
    return MAX((double)count / QUEUE_CAPACITY, (double)bytes / (double)scheduler->byte_capacity);
}

bool scheduler_is_idle(const Scheduler *scheduler) {
    Reason reason;
    return scheduler->waiting_count + scheduler->running_count == 0 &&
           account_level(&scheduler->account, false, &reason) >= 1 &&
           account_battery_joules_left(&scheduler->account) > 0;
}
