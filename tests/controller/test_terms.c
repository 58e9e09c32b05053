// Random budgets for the node, a source and a request, against the rules as the manual states them.
#include "tests/controller/simulation.h"

enum { ROUNDS = 20000, LONG_SIDE = 500 };

static double maybe(Simulation *sim, double low, double high) {
    return simulation_random(sim) < 0.2 ? low + (high - low) * simulation_random(sim) : NAN;
}

static Terms random_terms(Simulation *sim) {
    Terms terms = NO_TERMS;
    const double pin = maybe(sim, 0, sim->z.count);
    terms.pin = is_set(pin) ? (int)pin : NO_ROW;
    terms.target_accuracy = maybe(sim, 0.3, 0.78);
    terms.min_accuracy = maybe(sim, 0.3, 0.78);
    terms.min_object_px = maybe(sim, 15, 60);
    terms.max_gmacs_per_frame = maybe(sim, 0.5, 12);
    terms.max_joules_per_frame = maybe(sim, 0.005, 0.13);
    return terms;
}

static double believed_ms(const Simulation *sim, int row) {
    return timings_mean_ms(&sim->repertoire.timings, row);
}

static bool allows(const Simulation *sim, const Terms scopes[3], int index) {
    const TradeoffRow *row = &sim->z.rows[index];
    for (const Terms *terms = scopes; terms < scopes + 3; terms++)
        if (row->accuracy < terms->min_accuracy || row->gmacs > terms->max_gmacs_per_frame ||
            believed_ms(sim, index) * 1e-3 * SIM_WATTS_PER_CORE > terms->max_joules_per_frame ||
            terms->min_object_px * row->path.size / LONG_SIDE < FINDABLE_PX)
            return false;
    return true;
}

static int expected_row(const Simulation *sim, const Terms scopes[3]) {
    const Terms *aim = &scopes[2];
    while (aim > scopes && !terms_have_aim(aim))
        aim--;
    if (aim->pin != NO_ROW && allows(sim, scopes, aim->pin))
        return aim->pin;
    const TradeoffRow *rows = sim->z.rows;
    const double goal = aim->pin != NO_ROW ? rows[aim->pin].accuracy : aim->target_accuracy;
    int reaching = NO_ROW, best = NO_ROW;
    for (int row = 0; row < sim->z.count; row++) {
        if (!allows(sim, scopes, row))
            continue;
        if (rows[row].accuracy >= goal &&
            (reaching == NO_ROW || believed_ms(sim, row) < believed_ms(sim, reaching)))
            reaching = row;
        if (best == NO_ROW || rows[row].accuracy > rows[best].accuracy ||
            (rows[row].accuracy == rows[best].accuracy && believed_ms(sim, row) < believed_ms(sim, best)))
            best = row;
    }
    return reaching != NO_ROW ? reaching : best;
}

static int chosen_row(Simulation *sim, const Terms scopes[3]) {
    Scheduler *scheduler = &sim->scheduler;
    Budget budget = NO_BUDGET;
    for (int i = 0; i < 2; i++) {
        budget.terms = scopes[i];
        scheduler_set_budget(scheduler, &sim->repertoire, i ? &sim->cameras[0].source : NULL, &budget);
    }
    Ticket ticket = {&sim->cameras[0].source, scopes[2], &sim->repertoire,
                     .frame = {sim->repertoire.mean_gmacs, .long_side = LONG_SIDE},
                     .arrived_at = sim->moment.now};
    double unused;
    const OfframpStatus status = scheduler_admit(scheduler, &ticket, &unused);
    if (status == OFFRAMP_IMPOSSIBLE)
        return NO_ROW;
    assert_int_equal(status, OFFRAMP_OK);
    assert_ptr_equal(scheduler_take(scheduler, &unused), &ticket);
    assert_int_equal(scheduler_start(scheduler, &ticket), OFFRAMP_OK);
    scheduler_finish(scheduler, &ticket, &(Work){0});
    return ticket.row;
}

static void ceilings_beat_aims_and_inner_aims_beat_outer_ones(void **state) {
    (void)state;
    Simulation *sim = simulation_create(1, 1);
    int refused = 0;
    for (int round = 0; round < ROUNDS; round++) {
        const Terms scopes[3] = {random_terms(sim), random_terms(sim), random_terms(sim)};
        const int row = chosen_row(sim, scopes);
        assert_int_equal(row, expected_row(sim, scopes));
        refused += row == NO_ROW;
    }
    assert_between(refused, ROUNDS / 20.0, ROUNDS / 2.0);
    test_free(sim);
}

static void a_wider_precision_that_adds_little_runs_only_when_asked(void **state) {
    (void)state;
    Tradeoffs z;
    example_z(&z);
    TradeoffRow *wide;
    assert_int_equal(tradeoffs_add(&z, 4, 448, "fp32", &wide), OFFRAMP_OK);
    wide->accuracy = 0.785;
    assert_string_equal(z.rows[tradeoffs_best(&z)].id, "exit4-448-fp32");
    assert_string_equal(z.rows[tradeoffs_preferred(&z, 0)].id, "exit4-448-int8");
    wide->accuracy = 0.8;
    assert_string_equal(z.rows[tradeoffs_preferred(&z, 0)].id, "exit4-448-fp32");
}

static void a_frame_is_not_enlarged_past_the_floor(void **state) {
    (void)state;
    Tradeoffs z;
    example_z(&z);
    assert_string_equal(z.rows[tradeoffs_preferred(&z, 320)].id, "exit4-320-int8");
    assert_string_equal(z.rows[tradeoffs_preferred(&z, 20)].id, "exit4-160-int8");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ceilings_beat_aims_and_inner_aims_beat_outer_ones),
        cmocka_unit_test(a_wider_precision_that_adds_little_runs_only_when_asked),
        cmocka_unit_test(a_frame_is_not_enlarged_past_the_floor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
