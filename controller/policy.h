// What the scheduler's own files share.
#ifndef OFFRAMP_CONTROLLER_POLICY_H
#define OFFRAMP_CONTROLLER_POLICY_H

#include "controller/scheduler.h"

// A frame's terms and paths, from its request, its source and the node as they are now.
typedef struct {
    Terms terms;
    Ladder ladder;
    bool boosted;
} Offer;

Terms standing_terms(const Repertoire *repertoire, const Budget *node, const Budget *source);

OfframpStatus offer_make(const Scheduler *scheduler, Ticket *ticket, Offer *offer);

// Returns the time that the frame is allowed.
double offer_set_deadline(const Scheduler *scheduler, const Offer *offer, Ticket *ticket);

// Sets the row, reason and plan of a frame that has left the queue, and whose `pooled` is set.
void offer_choose(Scheduler *scheduler, const Offer *offer, Ticket *ticket);

// How long the average ceilings of the node and a source hold back a frame with so much nominal work ahead.
double ceilings_wait_ms(const Scheduler *scheduler, const Source *source, double node_ahead_ms,
                        double source_ahead_ms, Reason *reason);

// Whether cores may be spent freely on a frame. All cores on one frame use more energy than one core does.
bool may_pool(const Scheduler *scheduler, const Source *source, const Terms *terms);

// The clock time of nominal work for a frame.
double clock_time_ms(const Scheduler *scheduler, const Ticket *ticket, double ms, bool pooled);

// The share of the queue's frames or bytes that these take, whichever is larger.
double queue_share(const Scheduler *scheduler, int count, size_t bytes);

void queue_insert(Scheduler *scheduler, Ticket *ticket);

static inline double source_priority(const Source *source) {
    return is_set(source->account.budget.priority) ? source->account.budget.priority : 1;
}

static inline bool source_is_boosted(const Scheduler *scheduler, const Source *source) {
    return scheduler->moment.now < fmax(scheduler->account.boost_until, source->account.boost_until);
}

#endif
