// Acting on the scheduler's decisions.
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fail.h"
#include "base/numbers.h"
#include "server/node/state.h"

// Waking costs CPU time, which a ceiling counts, so waking for less would never catch up.
#define LEAST_ALARM_MS 0.25

Moment node_read_clocks(const Energy *energy) {
    Moment moment = {.now = clock_ms(),
                     .unix_ms = clock_read_ms(CLOCK_REALTIME),
                     .cpu_ms = clock_read_ms(CLOCK_PROCESS_CPUTIME_ID),
                     .watts_per_core = energy->model.watts_per_core,
                     .idle_watts = energy->model.idle_watts};
    moment.joules = energy_joules(energy, moment.now, moment.cpu_ms);
    return moment;
}

void node_lock(Node *node) {
    pthread_mutex_lock(&node->lock);
    const Moment moment = node_read_clocks(&node->energy), *last = &node->scheduler.moment;
    const Tally used = {.cpu_ms = moment.cpu_ms - last->cpu_ms, .joules = moment.joules - last->joules};
    usage_add(&node->own.usage, &used, moment.now);
    scheduler_advance(&node->scheduler, &moment);
}

void alarm_set(Node *node, double at) {
    const struct itimerspec when = {.it_value = timespec_of_ms(at)};
    node->alarm_at = at;
    timerfd_settime(node->alarm, TFD_TIMER_ABSTIME, &when, NULL);
}

void *alarm_run(void *argument) {
    Node *node = argument;
    while (!atomic_load(&node->is_closing)) {
        uint64_t rings;
        if (read(node->alarm, &rings, sizeof rings) != sizeof rings)
            continue;
        node_lock(node);
        node->alarm_at = INFINITY;
        node_unlock(node);
    }
    return NULL;
}

// The first, so that a quiet node keeps one worker's memory warm and never touches the others'.
static Worker *free_worker(Node *node) {
    for (Worker *worker = node->workers; worker < node->workers + node->options.threads; worker++)
        if (!atomic_load(&worker->job) && !worker->audited)
            return worker;
    return NULL;
}

// Returns when a frame that is held back by a ceiling may go.
static double start_frames(Node *node) {
    double next_at = INFINITY;
    for (Worker *worker; node->scheduler.waiting_count > 0 && (worker = free_worker(node));) {
        Job *job = (Job *)scheduler_take(&node->scheduler, &next_at);
        if (!job)
            break;
        const OfframpStatus status = scheduler_start(&node->scheduler, &job->ticket);
        if (status != OFFRAMP_OK) {
            job_fail(node, job, status, drop_cause_of(status));
            continue;
        }
        atomic_store(&worker->may_pool, job->ticket.pooled);
        atomic_store(&worker->must_yield, false);
        worker->started_at = node->scheduler.moment.now;
        atomic_store(&worker->job, job);
        sem_post(&worker->wake);
    }
    return next_at;
}

// Returns when the next one expires.
static double expire_frames(Node *node) {
    double next_at;
    for (Job *job; (job = (Job *)scheduler_expire(&node->scheduler, &next_at));)
        job_fail(node, job, FAIL(OFFRAMP_CANCELLED, "the frame waited until no path could meet its deadline"),
                 DROP_DEADLINE);
    return next_at;
}

static void cancel_frames(Node *node) {
    for (Job *job; (job = (Job *)scheduler_withdraw(&node->scheduler));)
        job_fail(node, job, FAIL(OFFRAMP_BUSY, "the node is stopping"), DROP_OVERLOADED);
}

static void direct_workers(Node *node) {
    Scheduler *scheduler = &node->scheduler;
    for (Worker *worker = node->workers; worker < node->workers + node->options.threads; worker++) {
        const Job *job = atomic_load(&worker->job);
        if (job) {
            atomic_store(&worker->may_pool, job->ticket.pooled);
            atomic_store(&worker->must_yield, scheduler_wants_yield(scheduler, &job->ticket));
        } else if (worker->audited && scheduler->waiting_count > 0 &&
                   !scheduler_can_spare(scheduler, worker->audited->source, worker->audit_ms)) {
            atomic_store(&worker->must_yield, true);
        }
    }
}

void node_unlock(Node *node) {
    if (atomic_load(&node->is_cancelling))
        cancel_frames(node);
    const double release_at = start_frames(node);
    const double next_at =
        fmax(fmin(release_at, expire_frames(node)), node->scheduler.moment.now + LEAST_ALARM_MS);
    if (next_at < node->alarm_at)
        alarm_set(node, next_at);
    direct_workers(node);
    if (!node_has_frames(node))
        pthread_cond_broadcast(&node->drained);

    Job *job = STAILQ_FIRST(&node->ended);
    STAILQ_INIT(&node->ended);
    pthread_mutex_unlock(&node->lock);
    while (job) {
        DetectCall *call = job->call;
        job = STAILQ_NEXT(job, ended_link);
        call->done(call);
    }
}
