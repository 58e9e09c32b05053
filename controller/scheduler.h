// Which frames are taken, in what order, and on which path. docs/budgets.md explains the policy.
//
// The scheduler reads no clock, takes no lock and allocates nothing. Its owner calls scheduler_advance with
// the present moment before anything else, and owns the tickets and sources that it links together.
#ifndef OFFRAMP_CONTROLLER_SCHEDULER_H
#define OFFRAMP_CONTROLLER_SCHEDULER_H

#include <stddef.h>
#include <sys/queue.h>

#include "controller/account.h"
#include "controller/ladder.h"
#include "controller/rate.h"

enum { QUEUE_CAPACITY = 512 };

typedef struct Source Source;

// What the scheduler knows of one model. All models share the queue, the workers and the ceilings.
typedef struct {
    Ranking ranking;
    Timings timings;
    float mean_gmacs[TRADEOFFS_MAX_ROWS]; // As in FrameCosts, for the profiled frames.
    int slot;                             // Budgets name a model by this.
    bool is_retired;                      // It takes no more frames, and budgets now speak of its successor.
} Repertoire;

// `z` and the scheduler's pace must outlast it.
void repertoire_init(Repertoire *repertoire, const Tradeoffs *z, Pace *pace);

// One frame's place in the scheduler.
typedef struct Ticket {
    // The owner sets these.
    Source *source;
    Terms request;
    Repertoire *repertoire;
    FrameCosts frame;
    double decode_guess_ms; // From the file's format and size. The source learns how far out that is.
    size_t bytes;
    double arrived_at;
    // If set, its source holds the next frame back until this one is done, and has one this often. Such a
    // source builds no queue to show that it is falling behind.
    double period_ms;
    // Its tiles are cut for the min_object_px in `request`, so a later one in a budget cannot apply.
    bool has_own_object_px;
    double aim_ms; // If set, it steers the frame as a deadline would, and the default floor gives way.

    // Set on admission.
    // Somebody set its deadline. The default one steers the frame, but never stops its last chance.
    bool firm;
    Terms standing; // Of the node and the source. They hold if the model retires meanwhile.
    double deadline_at;
    double due_at;   // A little before the deadline, to leave time for the reply.
    double least_ms; // Nominal, on the fastest path that it will be given.

    // Set when it starts.
    int row;
    Reason reason;
    double floor;
    double planned_ms; // On the clock.
    double rank;       // It displaces frames whose source's priority is below this.
    bool pooled;       // It may use every core. The scheduler clears this when another frame starts.
    bool borrows;
    bool has_yielded; // A frame gives way only once, so that it cannot starve.

    TAILQ_ENTRY(Ticket) link;
} Ticket;

typedef TAILQ_HEAD(TicketList, Ticket) TicketList;

struct Source {
    Account account;
    TicketList waiting; // By deadline.
    int waiting_count, running_count;
    size_t waiting_bytes;
    double waiting_ms; // The sum of least_ms.
    double served;     // Work over priority, on the scheduler's fair clock.
    double decode_scale;
    Rate arrivals, busy;
    // For climbing back without flapping.
    double last_quality, strained_until;
    LIST_ENTRY(Source) all_link, waiting_link;
};

typedef struct {
    Pace pace;
    int workers;
    size_t byte_capacity; // Of the frames that wait.
    Moment moment;
    Account account;
    LIST_HEAD(, Source) sources, waiting_sources;
    TicketList running;
    int waiting_count, running_count;
    size_t waiting_bytes;
    double fair_clock, most_served;
    Rate busy;
} Scheduler;

// ---- Setting up

// A scheduler cannot be moved.
void scheduler_init(Scheduler *scheduler, int workers, size_t byte_capacity, const Moment *moment);
void scheduler_advance(Scheduler *scheduler, const Moment *moment);

void scheduler_add_source(Scheduler *scheduler, Source *source);
// It may have no frames.
void scheduler_remove_source(Source *source);

// Whether any of a model's paths can meet the node's budget and a source's together.
OfframpStatus scheduler_check_together(const Scheduler *scheduler, const Repertoire *repertoire,
                                       const Budget *node, const Budget *source);

// In the next four, a NULL source means the node.

// The same for a new budget, with the node's or with that of each source of this model.
OfframpStatus scheduler_check_budget(const Scheduler *scheduler, const Repertoire *repertoire,
                                     const Source *source, const Budget *budget);
void scheduler_set_budget(Scheduler *scheduler, const Repertoire *repertoire, Source *source,
                          const Budget *budget);
// Takes the same budget's terms as they read for a new model. What has been spent stays spent.
void scheduler_change_model(Scheduler *scheduler, const Repertoire *repertoire, Source *source,
                            const Terms *terms);
// The account, brought up to the moment.
Account *scheduler_account(Scheduler *scheduler, Source *source);

// The row that the node's budget gives a typical frame when nothing waits and no average is short, or NO_ROW.
int scheduler_plan(const Scheduler *scheduler, Repertoire *repertoire, Reason *reason);

// ---- A frame's life

// Queues a frame, or refuses it: OFFRAMP_IMPOSSIBLE if its terms allow no path, OFFRAMP_CANCELLED if no path
// is fast enough for its deadline, and OFFRAMP_BUSY, with `retry_after_ms`, if it would wait too long.
OfframpStatus scheduler_admit(Scheduler *scheduler, Ticket *ticket, double *retry_after_ms);

// Takes out one frame that is past its expiry. If there is none, `next_at` is when to ask again.
Ticket *scheduler_expire(Scheduler *scheduler, double *next_at);

// Takes out any waiting frame, or gives NULL.
Ticket *scheduler_withdraw(Scheduler *scheduler);

// Takes out the frame whose turn it is, which must then be started or dropped. If there is none, `next_at` is
// when an average ceiling will let one go, or INFINITY.
Ticket *scheduler_take(Scheduler *scheduler, double *next_at);

// Chooses its path. It fails if the frame has expired, or if a new budget allows it no path.
OfframpStatus scheduler_start(Scheduler *scheduler, Ticket *ticket);

// Whether a running frame should stop and go back to the queue, for a source of higher priority.
bool scheduler_wants_yield(const Scheduler *scheduler, const Ticket *ticket);

typedef struct {
    double cpu_ms;  // On all cores, decoding included.
    double wall_ms; // The same on the clock.
    double decode_cpu_ms;
    Observation run; // Its cpu_ms is 0 if the run says nothing of its path's cost.
} Work;

// Ends a started frame, answered or not.
void scheduler_finish(Scheduler *scheduler, Ticket *ticket, const Work *work);

// Puts a frame that has yielded, and been finished, back in the queue.
void scheduler_requeue(Scheduler *scheduler, Ticket *ticket);

// ---- Work that no frame waits for

// Whether nothing is running or waiting, and the node's average ceilings have room.
bool scheduler_is_idle(const Scheduler *scheduler);

// Whether a worker may spend a nominal `ms` for a source without making a waiting frame late, or delaying one
// of higher priority.
bool scheduler_can_spare(Scheduler *scheduler, Source *source, double ms);

// How long the average ceilings of the node and a source need to make room for so much more CPU time.
double scheduler_wait_ms(const Scheduler *scheduler, const Source *source, double cpu_ms);

// Counts a source's work against its share and its ceilings.
void scheduler_charge(Scheduler *scheduler, Source *source, double cpu_ms);

#endif
