#include "server/node/attempt.h"

#include "base/clock.h"
#include "base/fail.h"
#include "base/numbers.h"
#include "controller/deadline.h"
#include "pipeline/reuse.h"
#include "pipeline/tiles.h"

#define CLIENT_CHECK_MS 2.0
// A run that should leave, but has passed no exit, looks again after this much more of its work.
#define EXIT_CHECK_PROGRESS 0.05
// The pace of less than this says little of the whole run's.
#define TELLING_PROGRESS 0.15

typedef enum { STOP_NONE, STOP_UNPOOL, STOP_LEAVE, STOP_YIELD, STOP_LATE, STOP_ABANDONED, STOP_CLOSING } Stop;

typedef struct {
    Worker *worker;
    Job *job;
    PipelineWorker *pipeline;
    Attempt *attempt;
    const Frame *frame;
    PipelineRun run;
    RunTimes times;
    double earlier_progress; // Of the calls before this one, since each reports only its own.
    double progress, may_leave_from;
    double client_checked_at;
    Stop stop;
    double calls_cpu_ms; // Of this thread.
} Watch;

typedef struct {
    double wall_ms, cpu_ms;
} Stopwatch;

static Stopwatch stopwatch_read(Stopwatch since) {
    return (Stopwatch){clock_ms() - since.wall_ms, clock_read_ms(CLOCK_THREAD_CPUTIME_ID) - since.cpu_ms};
}

// Adds one call into the pipeline, and returns this thread's CPU time. The pool's helpers are taken to be as
// busy as the thread that leads them.
static double add_call(Work *work, Stopwatch start, const PipelineAnswer *answer, int threads) {
    const Stopwatch used = stopwatch_read(start);
    const double decode_cpu_ms = answer->decode_cpu_ms;
    work->wall_ms += used.wall_ms;
    work->cpu_ms += decode_cpu_ms + (used.cpu_ms - decode_cpu_ms) * threads;
    work->decode_cpu_ms += decode_cpu_ms;
    work->run.gmacs = answer->gmacs;
    work->run.cpu_ms = used.cpu_ms - decode_cpu_ms;
    work->run.wall_ms = used.wall_ms - answer->decode_ms;
    return used.cpu_ms;
}

static Stop deadline_stop(Watch *watch, double now) {
    RunTimes *times = &watch->times;
    if (times->started_at == 0) {
        times->started_at = now;
        // A slow decode or a path's first use is no reason to fail a frame for which nobody set a deadline.
        if (!watch->job->ticket.firm && now + times->planned_ms > times->due_at)
            times->due_at = INFINITY;
    }
    const RunVerdict verdict = run_verdict(times, now, watch->progress);
    if (verdict == RUN_GIVE_UP)
        return STOP_LATE;
    return verdict == RUN_LEAVE && watch->progress >= watch->may_leave_from ? STOP_LEAVE : STOP_NONE;
}

static bool client_has_gone(Watch *watch, double now) {
    if (now - watch->client_checked_at < CLIENT_CHECK_MS)
        return false;
    watch->client_checked_at = now;
    return watch->job->call->is_abandoned(watch->job->call);
}

static Stop reason_to_stop(Watch *watch) {
    const Worker *worker = watch->worker;
    const double now = clock_ms();
    if (atomic_load(&worker->node->is_cancelling))
        return STOP_CLOSING;
    if (client_has_gone(watch, now))
        return STOP_ABANDONED;
    if (atomic_load(&worker->must_yield))
        return STOP_YIELD;
    if (watch->run.pool && !atomic_load(&worker->may_pool))
        return STOP_UNPOOL;
    return deadline_stop(watch, now);
}

static bool should_stop(void *context, float progress) {
    Watch *watch = context;
    watch->progress = watch->earlier_progress + (1 - watch->earlier_progress) * progress;
    watch->stop = reason_to_stop(watch);
    return watch->stop != STOP_NONE;
}

// Sets up the next call after a stop, if the frame goes on.
static bool goes_on(Watch *watch) {
    watch->earlier_progress = watch->progress;
    if (watch->stop == STOP_UNPOOL) {
        watch->run.pool = NULL;
        return true;
    }
    if (watch->stop != STOP_LEAVE)
        return false;
    const int passed = pipeline_passed_exit(watch->pipeline);
    watch->may_leave_from = watch->progress + EXIT_CHECK_PROGRESS;
    if (passed != NO_ROW) {
        watch->run.row = passed;
        watch->may_leave_from = INFINITY;
        watch->attempt->outcome = ATTEMPT_CUT_SHORT;
    }
    return true;
}

// A run that fell behind is evidence too. Otherwise a CPU that slowed down would cut every run short for
// ever.
static Observation observation_of(const Watch *watch, Observation run) {
    if (watch->stop == STOP_NONE)
        return run;
    const bool fell_behind = watch->stop == STOP_LEAVE || watch->stop == STOP_LATE;
    run.partial = true;
    run.gmacs *= watch->progress;
    return fell_behind && watch->progress > TELLING_PROGRESS ? run : (Observation){0};
}

static OfframpStatus call_pipeline(Watch *watch, PipelineAnswer *answer, bool again) {
    const Stopwatch start = stopwatch_read((Stopwatch){0});
    watch->stop = STOP_NONE;
    const OfframpStatus status = again ? pipeline_run_again(watch->pipeline, &watch->run, answer)
                                       : pipeline_run(watch->pipeline, watch->frame, &watch->run, answer);
    const int threads = watch->run.pool ? watch->worker->node->options.threads : 1;
    watch->calls_cpu_ms += add_call(&watch->attempt->work, start, answer, threads);
    return status;
}

// A canvas is only a part of the frame's work, so it has no exit to leave at and tells nothing of its path's
// time.
static OfframpStatus glance_watched(void *context, const Frame *frame, PipelineRun *run,
                                    PipelineAnswer *answer) {
    Watch *watch = context;
    Work *work = &watch->attempt->work;
    const bool is_canvas = frame->canvas.pixels != NULL;
    watch->frame = frame;
    watch->run = *run;
    watch->run.pool = atomic_load(&watch->worker->may_pool) ? watch->worker->node->pool : NULL;
    watch->times.started_at = watch->earlier_progress = watch->progress = 0;
    watch->may_leave_from = is_canvas ? INFINITY : 0;
    work->run = (Observation){.row = run->row, .pooled = watch->run.pool != NULL};
    OfframpStatus status = call_pipeline(watch, answer, false);
    const bool failed = status != OFFRAMP_OK && status != OFFRAMP_CANCELLED;
    const Observation first = failed || is_canvas ? (Observation){0} : observation_of(watch, work->run);
    while (status == OFFRAMP_CANCELLED && goes_on(watch))
        status = call_pipeline(watch, answer, true);
    work->run = first;
    run->row = watch->run.row;
    return status;
}

// What the frame's ceilings and deadline leave over a whole look at it, as a share of that.
static double spare_share(const Job *job, double now) {
    const Ticket *ticket = &job->ticket;
    const double by_gmacs = ticket->standing.max_gmacs_per_frame / job->gmacs[ticket->row] - 1;
    const double by_time = ticket->firm ? (ticket->due_at - now) / ticket->planned_ms - 1 : 1;
    return is_set(ticket->standing.max_joules_per_frame) ? 0 : fmax(fmin(fmin(by_gmacs, by_time), 1), 0);
}

static RowMeaning row_meaning(const Ticket *ticket) {
    const Reason reason = ticket->reason;
    if (reason == REASON_OVERLOAD || reason == REASON_MAX_LATENCY_MS)
        return ROW_LIMITS_FRAME;
    if (reason != REASON_MAX_CPU_CORES && reason != REASON_MAX_WATTS && reason != REASON_BATTERY)
        return ROW_IS_WANTED;
    const Terms *terms = &ticket->standing;
    return ticket->firm || is_set(terms->max_gmacs_per_frame) || is_set(terms->max_joules_per_frame)
               ? ROW_LIMITS_FRAME
               : ROW_LIMITS_MEAN;
}

static OfframpStatus look_watched(Watch *watch) {
    Attempt *attempt = watch->attempt;
    const Job *job = watch->job;
    const Look look = {
        job->model->pipeline,
        &job->frame,
        {job->ticket.row, job->min_score, job->max_detections, .should_stop = should_stop, .context = watch},
        job->tiled_side,
        job->call->region,
        glance_watched,
        watch};
    const ReuseTerms terms = {job->model->loaded_unix_ms, row_meaning(&job->ticket),
                              spare_share(job, attempt->started_at)};
    const Stopwatch start = stopwatch_read((Stopwatch){0});
    const OfframpStatus status = job->call->reuse
                                     ? reuse_look(job->call->reuse, &look, &terms, &attempt->sight)
                                     : look_at_whole(&look, &attempt->sight);
    const Stopwatch used = stopwatch_read(start);
    attempt->work.wall_ms = used.wall_ms;
    attempt->work.cpu_ms += used.cpu_ms - watch->calls_cpu_ms;
    return status;
}

static void explain_stop(Stop stop, Attempt *attempt) {
    attempt->outcome = ATTEMPT_FAILED;
    if (stop == STOP_YIELD) {
        attempt->outcome = ATTEMPT_YIELDED;
    } else if (stop == STOP_ABANDONED) {
        attempt->outcome = ATTEMPT_ABANDONED;
        attempt->status = FAIL(OFFRAMP_CANCELLED, "the client closed its connection before the answer");
    } else if (stop == STOP_CLOSING) {
        attempt->status = FAIL(OFFRAMP_BUSY, "the node is stopping");
    } else if (stop == STOP_LATE) {
        attempt->status = FAIL(OFFRAMP_CANCELLED, "the deadline passed while the frame ran");
    }
}

static OfframpStatus reserve_decoding(Node *node, const ServedModel *model, const Frame *frame, int row,
                                      int tiled_side, size_t *bytes) {
    *bytes = frame_decode_bytes(frame, MAX(model->pipeline->z.rows[row].path.size, tiled_side));
    return node_reserve_bytes(node, *bytes);
}

static void release_decoding(Node *node, PipelineWorker *pipeline, size_t bytes) {
    pipeline_worker_trim(pipeline);
    node_release_bytes(node, bytes);
}

Attempt attempt_run(Worker *worker, Job *job) {
    Node *node = worker->node;
    const Ticket *ticket = &job->ticket;
    Attempt attempt = {.started_at = clock_ms()};
    Watch watch = {worker, job, job->model->places[worker->place], &attempt,
                   .times = {.planned_ms = ticket->planned_ms,
                             .due_at = ticket->due_at,
                             .deadline_at = ticket->firm ? ticket->deadline_at : INFINITY}};
    size_t bytes = 0;
    if (client_has_gone(&watch, attempt.started_at))
        watch.stop = STOP_ABANDONED;
    else
        attempt.status =
            reserve_decoding(node, job->model, &job->frame, ticket->row, job->tiled_side, &bytes);
    if (watch.stop == STOP_NONE && attempt.status == OFFRAMP_OK) {
        attempt.status = look_watched(&watch);
        release_decoding(node, watch.pipeline, bytes);
    }
    if (watch.stop != STOP_NONE || attempt.status != OFFRAMP_OK)
        explain_stop(watch.stop, &attempt);
    return attempt;
}

OfframpStatus attempt_chore(Node *node, const ServedModel *model, int place, const Frame *frame,
                            const PipelineRun *run, PipelineAnswer *answer, Work *work) {
    *work = (Work){.run.row = run->row};
    size_t bytes;
    TRY(reserve_decoding(node, model, frame, run->row, 0, &bytes));
    const Stopwatch start = stopwatch_read((Stopwatch){0});
    const OfframpStatus status = pipeline_run(model->places[place], frame, run, answer);
    add_call(work, start, answer, 1);
    release_decoding(node, model->places[place], bytes);
    return status;
}
