#include "tests/controller/simulation.h"

#include "base/numbers.h"

#define STEP_MS 0.125
#define POOL_EFFICIENCY 0.85
#define HEAD_SHARE 0.1
// In accuracy, between neighbouring paths that are worth their time.
#define WIDEST_STEP 0.105

void example_z(Tradeoffs *z) {
    static const int sizes[] = {160, 224, 320, 448};
    static const double accuracy[4][4] = {{0.377, 0.442, 0.461, 0.47},
                                          {0.442, 0.532, 0.558, 0.57},
                                          {0.539, 0.619, 0.67, 0.68},
                                          {0.592, 0.696, 0.757, 0.78}};
    static const double gmacs[4][4] = {
        {0.7, 1.3, 2.8, 5.0}, {0.9, 1.7, 3.7, 6.7}, {1.2, 2.3, 5.0, 9.1}, {1.5, 2.9, 6.3, 11.3}};
    *z = (Tradeoffs){.metric = "mAP", .exported_size = 320};
    for (int exit = 0; exit < 4; exit++) {
        for (int size = 0; size < 4; size++) {
            TradeoffRow *row;
            assert_int_equal(tradeoffs_add(z, exit + 1, sizes[size], "int8", &row), OFFRAMP_OK);
            row->accuracy = accuracy[exit][size];
            row->gmacs = gmacs[exit][size];
        }
    }
}

int row_named(const Tradeoffs *z, const char *id) {
    int row;
    assert_int_equal(tradeoffs_find(z, id, &row), OFFRAMP_OK);
    return row;
}

double true_ms(const TradeoffRow *row) {
    return 0.4 + 2.1 * row->gmacs;
}

double simulation_random(Simulation *sim) {
    sim->random = sim->random * 6364136223846793005U + 1442695040888963407U;
    return (double)(sim->random >> 11) * 0x1p-53;
}

static void add_model(Simulation *sim, Repertoire *repertoire, const Tradeoffs *z, int slot) {
    repertoire_init(repertoire, z, &sim->scheduler.pace);
    repertoire->slot = slot;
    for (int row; (row = timings_next_to_time(&repertoire->timings)) != NO_ROW;) {
        const double ms = true_ms(&z->rows[row]);
        const Observation run = {row, z->rows[row].gmacs, .cpu_ms = ms, .wall_ms = ms};
        timings_observe(&repertoire->timings, &run, sim->moment.now);
    }
}

Simulation *simulation_create(int workers, uint64_t seed) {
    Simulation *sim = test_calloc(1, sizeof *sim);
    example_z(&sim->z);
    sim->random = seed;
    sim->speed = sim->share = 1;
    sim->refusal_ms = 0.03;
    sim->moment = (Moment){.now = 1e6, .unix_ms = 1.8e12, .watts_per_core = SIM_WATTS_PER_CORE};
    scheduler_init(&sim->scheduler, workers, 128 << 20, &sim->moment);
    for (int i = 0; i < SIM_CAMERAS; i++) {
        scheduler_add_source(&sim->scheduler, &sim->cameras[i].source);
        sim->cameras[i].request = NO_TERMS;
        sim->cameras[i].repertoire = &sim->repertoire;
    }
    for (int i = 0; i < SIM_FRAMES; i++)
        sim->spare[sim->spare_count++] = &sim->tickets[i];
    sim->heavy_z = sim->z;
    for (int row = 0; row < sim->z.count; row++)
        sim->heavy_z.rows[row].gmacs *= 3;
    add_model(sim, &sim->repertoire, &sim->z, 0);
    add_model(sim, &sim->heavy, &sim->heavy_z, 1);
    return sim;
}

void simulation_set_budget(Simulation *sim, Camera *camera, Budget budget) {
    Source *source = camera ? &camera->source : NULL;
    if (scheduler_check_budget(&sim->scheduler, &sim->repertoire, source, &budget) != OFFRAMP_OK)
        fail_msg("%s", offramp_error());
    scheduler_set_budget(&sim->scheduler, &sim->repertoire, source, &budget);
}

static void spend(Simulation *sim, double cpu_ms) {
    sim->moment.cpu_ms += cpu_ms;
    sim->moment.joules += cpu_ms * 1e-3 * SIM_WATTS_PER_CORE;
}

static Counts *retire(Simulation *sim, Ticket *ticket) {
    sim->spare[sim->spare_count++] = ticket;
    return &((Camera *)ticket->source)->counts;
}

void simulation_send(Simulation *sim, Camera *camera) {
    assert_true(sim->spare_count > 0);
    Ticket *ticket = sim->spare[--sim->spare_count];
    *ticket = (Ticket){&camera->source,
                       camera->request,
                       camera->repertoire,
                       .frame = {.gmacs = camera->repertoire->mean_gmacs, .long_side = 500},
                       .decode_guess_ms = SIM_DECODE_MS / 2,
                       .bytes = 100000,
                       .arrived_at = sim->moment.now,
                       .aim_ms = camera->aim_ms};
    camera->counts.sent++;
    spend(sim, sim->refusal_ms);
    double retry_after_ms;
    if (scheduler_admit(&sim->scheduler, ticket, &retry_after_ms) != OFFRAMP_OK)
        retire(sim, ticket)->refused++;
}

static void count_answer(Simulation *sim, const Core *core) {
    const Ticket *ticket = core->ticket;
    Counts *counts = retire(sim, core->ticket);
    // A run that is cut short is taken to have reached the first exit.
    const double accuracy = sim->z.rows[core->is_leaving ? ticket->row % 4 : ticket->row].accuracy;
    const bool on_time = sim->moment.now <= ticket->deadline_at;
    counts->on_time += on_time;
    counts->late += !on_time;
    counts->accuracy += on_time ? accuracy : 0;
    counts->cut_short += core->is_leaving;
    counts->by_row[ticket->row]++;
    counts->by_reason[ticket->reason]++;
    counts->latencies[MIN((int)ceil(sim->moment.now - ticket->arrived_at), SIM_LATENCIES - 1)]++;
    counts->swings += counts->last_accuracy > 0 && fabs(accuracy - counts->last_accuracy) > WIDEST_STEP;
    counts->last_accuracy = accuracy;
}

static double progress_of(const Core *core) {
    return MAX(core->done_ms - SIM_DECODE_MS, 0) / (core->whole_ms - SIM_DECODE_MS);
}

// Closes the observation of a run that did not go whole.
static void interrupt(Core *core, bool fell_behind) {
    if (core->work.run.partial)
        return;
    core->work.run.partial = true;
    core->work.run.gmacs *= progress_of(core);
    if (!fell_behind)
        core->work.run.cpu_ms = 0;
}

static void work_one_step(Simulation *sim, Core *core) {
    const bool decoding = core->done_ms < SIM_DECODE_MS;
    const int threads = core->ticket->pooled && !decoding ? sim->scheduler.workers : 1;
    const double pace = sim->speed * (threads > 1 ? threads * POOL_EFFICIENCY : 1);
    const double cpu_ms = MIN(STEP_MS * sim->share, (core->whole_ms - core->done_ms) / pace + 1e-9);
    core->done_ms += cpu_ms * pace;
    core->work.cpu_ms += cpu_ms * threads;
    core->work.wall_ms += cpu_ms / sim->share;
    spend(sim, cpu_ms * threads);
    ((Camera *)core->ticket->source)->counts.cpu_ms += cpu_ms * threads;
    if (decoding) {
        core->work.decode_cpu_ms += cpu_ms;
        core->times.started_at = sim->moment.now;
    } else if (!core->work.run.partial) {
        core->work.run.cpu_ms += cpu_ms;
        core->work.run.wall_ms += cpu_ms / sim->share;
    }
}

static void advance_core(Simulation *sim, Core *core) {
    Ticket *ticket = core->ticket;
    work_one_step(sim, core);
    const bool done = core->done_ms >= core->whole_ms;
    const bool yields = !done && scheduler_wants_yield(&sim->scheduler, ticket);
    const RunVerdict verdict =
        done ? RUN_GO_ON : run_verdict(&core->times, sim->moment.now, progress_of(core));
    const bool leaves = verdict == RUN_LEAVE && progress_of(core) > 0.45 && !core->is_leaving;
    if (yields || leaves || verdict == RUN_GIVE_UP || core->was_pooled != ticket->pooled)
        interrupt(core, leaves || verdict == RUN_GIVE_UP);
    if (leaves) {
        core->is_leaving = true;
        core->done_ms = core->whole_ms * (1 - HEAD_SHARE);
    }
    if (!done && !yields && verdict != RUN_GIVE_UP)
        return;
    scheduler_finish(&sim->scheduler, ticket, &core->work);
    if (done)
        count_answer(sim, core);
    else if (yields)
        scheduler_requeue(&sim->scheduler, ticket);
    else
        retire(sim, ticket)->expired++;
    core->ticket = NULL;
}

static void start_on(Simulation *sim, Core *core) {
    double next_at;
    Ticket *ticket;
    while ((ticket = scheduler_take(&sim->scheduler, &next_at)) &&
           scheduler_start(&sim->scheduler, ticket) != OFFRAMP_OK)
        retire(sim, ticket)->expired++;
    if (!ticket)
        return;
    const TradeoffRow *row = &ticket->repertoire->ranking.z->rows[ticket->row];
    *core = (Core){ticket, SIM_DECODE_MS + true_ms(row) * (0.92 + 0.16 * simulation_random(sim)),
                   .work.run = {ticket->row, row->gmacs, .pooled = ticket->pooled},
                   .times = {sim->moment.now, ticket->planned_ms, ticket->due_at,
                             ticket->firm ? ticket->deadline_at : INFINITY},
                   .was_pooled = ticket->pooled};
}

static void step(Simulation *sim) {
    Core *const end = sim->cores + sim->scheduler.workers;
    sim->moment.now += STEP_MS;
    sim->moment.unix_ms += STEP_MS;
    sim->moment.joules += STEP_MS * 1e-3 * sim->moment.idle_watts;
    scheduler_advance(&sim->scheduler, &sim->moment);
    for (Core *core = sim->cores; core < end; core++)
        if (core->ticket)
            advance_core(sim, core);
    for (Camera *camera = sim->cameras; camera < sim->cameras + SIM_CAMERAS; camera++)
        if (simulation_random(sim) < camera->per_second * STEP_MS * 1e-3)
            simulation_send(sim, camera);
    for (Core *core = sim->cores; core < end; core++)
        if (!core->ticket)
            start_on(sim, core);
    double next_at;
    for (Ticket *ticket; (ticket = scheduler_expire(&sim->scheduler, &next_at));)
        retire(sim, ticket)->expired++;
}

void simulation_run(Simulation *sim, double seconds) {
    for (long steps = lround(seconds * 1e3 / STEP_MS); steps > 0; steps--)
        step(sim);
}

void simulation_clear_counts(Simulation *sim) {
    for (int i = 0; i < SIM_CAMERAS; i++)
        sim->cameras[i].counts = (Counts){0};
}

double simulation_capacity(const Simulation *sim, int row) {
    return sim->scheduler.workers * 1e3 / (true_ms(&sim->z.rows[row]) + SIM_DECODE_MS);
}

static double ended(const Counts *counts) {
    return counts->on_time + counts->late + counts->refused + counts->expired;
}

double on_time_share(const Counts *counts) {
    return counts->on_time / ended(counts);
}

double on_time_accuracy(const Counts *counts) {
    return counts->accuracy / ended(counts);
}

int latency_percentile(const Counts *counts, double share) {
    int ms = 0;
    for (int seen = counts->latencies[0]; seen < share * (counts->on_time + counts->late);)
        seen += counts->latencies[++ms];
    return ms;
}
