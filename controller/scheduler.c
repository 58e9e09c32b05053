// The scheduler's sources and budgets.
#include "controller/scheduler.h"

#include "base/fail.h"
#include "base/numbers.h"
#include "controller/policy.h"

void repertoire_init(Repertoire *repertoire, const Tradeoffs *z, Pace *pace) {
    *repertoire = (Repertoire){0};
    ranking_init(&repertoire->ranking, z);
    timings_init(&repertoire->timings, z, pace);
    for (int row = 0; row < z->count; row++)
        repertoire->mean_gmacs[row] = (float)tradeoffs_worst_gmacs(z, row);
}

void scheduler_init(Scheduler *scheduler, int workers, size_t byte_capacity, const Moment *moment) {
    *scheduler = (Scheduler){.pace = {.drift = 1, .contention = 1},
                             .workers = workers,
                             .byte_capacity = byte_capacity,
                             .moment = *moment,
                             .account = {.budget = NO_BUDGET, .metered = true}};
    TAILQ_INIT(&scheduler->running);
}

void scheduler_advance(Scheduler *scheduler, const Moment *moment) {
    account_settle(&scheduler->account, moment, moment->cpu_ms - scheduler->moment.cpu_ms,
                   moment->joules - scheduler->moment.joules, scheduler->running_count > 0);
    scheduler->moment = *moment;
    pace_relax(&scheduler->pace, moment->now);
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
    account_settle(&source->account, &scheduler->moment, 0, 0, true);
    return &source->account;
}

Terms standing_terms(const Repertoire *repertoire, const Budget *node, const Budget *source) {
    const Terms outer = budget_terms_for(node, repertoire->slot),
                inner = budget_terms_for(source, repertoire->slot);
    return terms_combine(&outer, &inner);
}

OfframpStatus scheduler_check_together(const Scheduler *scheduler, const Repertoire *repertoire,
                                       const Budget *node, const Budget *source) {
    const Terms terms = standing_terms(repertoire, node, source);
    const FrameCosts frame = {.gmacs = repertoire->mean_gmacs};
    Ladder ladder;
    TRY(ladder_build(&repertoire->ranking, &repertoire->timings, &terms, &frame,
                     scheduler->moment.watts_per_core, &ladder));
    // A neighbour that is busy for now is no reason to refuse a setting.
    const Rung *fastest = &ladder.rungs[ladder.count - 1];
    const double ms = fastest->ms * scheduler->pace.drift;
    if (ms / MAX(repertoire->timings.pool_speedup, 1) > terms.max_latency_ms)
        return FAIL(OFFRAMP_IMPOSSIBLE,
                    "no path meets a max_latency_ms of %g; the fastest that min_accuracy and the rest of the "
                    "budget allow is %s, at %.3g ms on one core",
                    terms.max_latency_ms, repertoire->ranking.z->rows[fastest->row].id, ms);
    return OFFRAMP_OK;
}

OfframpStatus scheduler_check_budget(const Scheduler *scheduler, const Repertoire *repertoire,
                                     const Source *source, const Budget *budget) {
    if (budget->model == repertoire->slot)
        TRY(budget_check(budget, repertoire->ranking.z));
    if (source)
        return scheduler_check_together(scheduler, repertoire, &scheduler->account.budget, budget);
    if (budget->max_watts <= scheduler->moment.idle_watts)
        return FAIL(OFFRAMP_IMPOSSIBLE, "max_watts must be over the %.3g W that the sensor reads when idle",
                    scheduler->moment.idle_watts);
    TRY(scheduler_check_together(scheduler, repertoire, budget, &NO_BUDGET));
    LIST_FOREACH(source, &scheduler->sources, all_link) {
        if (source->account.budget.model != repertoire->slot)
            continue;
        const OfframpStatus status =
            scheduler_check_together(scheduler, repertoire, budget, &source->account.budget);
        if (status != OFFRAMP_OK)
            return FAIL(status, "together with a source's own budget, %s", offramp_error());
    }
    return OFFRAMP_OK;
}

static double best_frame_ms(const Repertoire *repertoire) {
    return timings_mean_ms(&repertoire->timings, tradeoffs_preferred(repertoire->ranking.z, 0));
}

void scheduler_change_model(Scheduler *scheduler, const Repertoire *repertoire, Source *source,
                            const Terms *terms) {
    Account *account = scheduler_account(scheduler, source);
    account->budget.terms = *terms;
    account->frame_ms = best_frame_ms(repertoire);
}

void scheduler_set_budget(Scheduler *scheduler, const Repertoire *repertoire, Source *source,
                          const Budget *budget) {
    Account *account = scheduler_account(scheduler, source);
    account->frame_ms = best_frame_ms(repertoire);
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
    const double drift = scheduler->pace.drift;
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
    const double nominal_ms = cpu_ms / scheduler->pace.drift;
    return ceilings_wait_ms(scheduler, source, nominal_ms, nominal_ms, &reason);
}

bool may_pool(const Scheduler *scheduler, const Source *source, const Terms *terms) {
    return scheduler->workers > 1 && !scheduler->account.limited && !source->account.limited &&
           !is_set(terms->max_joules_per_frame);
}

double clock_time_ms(const Scheduler *scheduler, const Ticket *ticket, double ms, bool pooled) {
    const double speedup = pooled ? MAX(ticket->repertoire->timings.pool_speedup, 1) : 1;
    const double decode_ms = ticket->frame.decode_ms;
    return (decode_ms + (ms - decode_ms) / speedup) * pace_slowdown(&scheduler->pace);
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
