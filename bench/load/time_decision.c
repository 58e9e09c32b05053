// Times all that the scheduler does for one frame: admission, its turn, its path, and learning from its run.
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/fail.h"
#include "controller/scheduler.h"
#include "pipeline/model.h"

enum { FRAMES = 200000, SOURCES = 8, WAITING = 32, WORKERS = 4 };

typedef struct {
    Scheduler scheduler;
    Repertoire repertoire;
    Source sources[SOURCES];
    Ticket tickets[WAITING];
} Bench;

static OfframpStatus admit(Bench *bench, Ticket *ticket) {
    Scheduler *scheduler = &bench->scheduler;
    *ticket = (Ticket){&bench->sources[(ticket - bench->tickets) % SOURCES],
                       NO_TERMS,
                       &bench->repertoire,
                       .frame = {.gmacs = bench->repertoire.mean_gmacs, .long_side = 1920},
                       .decode_guess_ms = 1,
                       .bytes = 100000,
                       .arrived_at = scheduler->moment.now};
    double retry_after_ms;
    return scheduler_admit(scheduler, ticket, &retry_after_ms);
}

static OfframpStatus decide(Bench *bench, const Tradeoffs *z) {
    Scheduler *scheduler = &bench->scheduler;
    double next_at;
    Ticket *ticket = scheduler_take(scheduler, &next_at);
    if (!ticket)
        return FAIL(OFFRAMP_BUSY, "the ceiling held a frame back");
    TRY(scheduler_start(scheduler, ticket));
    const double gmacs = z->rows[ticket->row].gmacs,
                 ms = timings_mean_ms(&bench->repertoire.timings, ticket->row);
    Moment moment = scheduler->moment;
    moment.now += (ms + 1) / WORKERS;
    moment.cpu_ms += ms + 1;
    scheduler_advance(scheduler, &moment);
    scheduler_finish(scheduler, ticket,
                     &(Work){ms + 1, ms + 1, 1, {ticket->row, gmacs, ms, ms, false, false}});
    return admit(bench, ticket);
}

static OfframpStatus measure(Bench *bench, const Tradeoffs *z) {
    Budget budget = NO_BUDGET;
    budget.max_cpu_cores = WORKERS;
    scheduler_init(&bench->scheduler, WORKERS, 1 << 27, &(Moment){.now = 1, .watts_per_core = 5});
    repertoire_init(&bench->repertoire, z, &bench->scheduler.pace);
    scheduler_set_budget(&bench->scheduler, &bench->repertoire, NULL, &budget);
    for (int i = 0; i < SOURCES; i++)
        scheduler_add_source(&bench->scheduler, &bench->sources[i]);
    for (int i = 0; i < WAITING; i++)
        TRY(admit(bench, &bench->tickets[i]));
    const double start = clock_ms();
    for (int i = 0; i < FRAMES; i++)
        TRY(decide(bench, z));
    printf("{\"microseconds\": %.3f, \"paths\": %d, \"sources\": %d, \"waiting\": %d}\n",
           (clock_ms() - start) * 1e3 / FRAMES, z->count, SOURCES, WAITING);
    return OFFRAMP_OK;
}

int main(int argc, char **argv) {
    static Bench bench;
    PipelineModel *model = NULL;
    OfframpStatus status =
        argc == 2 ? pipeline_model_open(argv[1], NULL, &model) : FAIL(OFFRAMP_INVALID, "name one model");
    if (status == OFFRAMP_OK)
        status = measure(&bench, &model->z);
    if (status != OFFRAMP_OK)
        fprintf(stderr, "time_decision: %s\n", offramp_error());
    pipeline_model_close(model);
    return status == OFFRAMP_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
