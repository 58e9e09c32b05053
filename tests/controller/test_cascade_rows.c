// A cascade as a row of Z: planned by its mean, and held to ceilings and deadlines by its worst.
#include "tests/controller/simulation.h"

enum { LONG_SIDE = 500 };

// It starts at exit4-160 (1.5 GMAC) and ends at exit4-448 (11.3), the best path, whose accuracy it has.
static Simulation *simulation_with_cascade(void) {
    Simulation *sim = simulation_create(1, 1);
    const Cascade cascade = {
        {{.row = row_named(&sim->z, "exit4-160-int8")}, {.row = row_named(&sim->z, "exit4-448-int8")}},
        .count = 2};
    TradeoffRow *row;
    assert_int_equal(tradeoffs_add_cascade(&sim->z, &cascade, &row), OFFRAMP_OK);
    row->accuracy = 0.78;
    row->gmacs = 2.5;
    row->worst_gmacs = 12.8;
    repertoire_init(&sim->repertoire, &sim->z, &sim->scheduler.pace);
    for (int i = 0; i < sim->z.count; i++)
        sim->repertoire.timings.ms_per_gmac[i] = 2;
    return sim;
}

// Serves one frame, which takes this share of its row's worst cost.
static const char *serve(Simulation *sim, Terms request, double share) {
    Ticket ticket = {&sim->cameras[0].source, request, &sim->repertoire,
                     .frame = {sim->repertoire.mean_gmacs, .long_side = LONG_SIDE},
                     .arrived_at = sim->moment.now};
    double unused;
    assert_int_equal(scheduler_admit(&sim->scheduler, &ticket, &unused), OFFRAMP_OK);
    assert_ptr_equal(scheduler_take(&sim->scheduler, &unused), &ticket);
    assert_int_equal(scheduler_start(&sim->scheduler, &ticket), OFFRAMP_OK);
    const double gmacs = share * sim->repertoire.mean_gmacs[ticket.row];
    scheduler_finish(&sim->scheduler, &ticket,
                     &(Work){.run = {ticket.row, gmacs, .cpu_ms = 2 * gmacs, .wall_ms = 2 * gmacs}});
    return sim->z.rows[ticket.row].id;
}

static Terms aiming_at(double accuracy) {
    Terms terms = NO_TERMS;
    terms.target_accuracy = accuracy;
    return terms;
}

static void a_cascade_runs_for_a_reason_and_not_by_default(void **state) {
    (void)state;
    Simulation *sim = simulation_with_cascade();
    assert_string_equal(serve(sim, NO_TERMS, 1), "exit4-448-int8");
    assert_string_equal(sim->z.rows[tradeoffs_preferred(&sim->z, 0)].id, "exit4-448-int8");
    assert_string_equal(serve(sim, aiming_at(0.75), 0.2), "cascade1");
    test_free(sim);
}

static void ceilings_on_one_frame_hold_in_the_worst_case(void **state) {
    (void)state;
    Simulation *sim = simulation_with_cascade();
    Terms terms = aiming_at(0.75);
    terms.max_gmacs_per_frame = 12;
    assert_string_equal(serve(sim, terms, 1), "exit4-320-int8");
    terms = aiming_at(0.75);
    terms.max_joules_per_frame = 24e-3 * SIM_WATTS_PER_CORE;
    assert_string_equal(serve(sim, terms, 1), "exit4-320-int8");
    terms = aiming_at(0.75);
    terms.min_object_px = FINDABLE_PX * LONG_SIDE / 200;
    assert_string_equal(serve(sim, terms, 1), "exit4-320-int8");
    test_free(sim);
}

static void a_deadline_gets_the_plain_path_that_the_cascade_hid(void **state) {
    (void)state;
    Simulation *sim = simulation_with_cascade();
    Terms terms = NO_TERMS;
    terms.max_latency_ms = 20;
    assert_string_equal(serve(sim, terms, 1), "exit4-320-int8");
    terms.pin = row_named(&sim->z, "cascade1");
    assert_string_equal(serve(sim, terms, 1), "exit4-320-int8");
    terms.max_latency_ms = 31;
    assert_string_equal(serve(sim, terms, 0.2), "cascade1");
    // No plain path that is allowed can be on time, and the cascade mostly is.
    terms = NO_TERMS;
    terms.max_latency_ms = 10;
    terms.min_accuracy = 0.75;
    assert_string_equal(serve(sim, terms, 0.2), "cascade1");
    test_free(sim);
}

static void a_cascade_whose_gates_stop_accepting_is_left_and_tried_again_later(void **state) {
    (void)state;
    Simulation *sim = simulation_with_cascade();
    int tries = 0, late_tries = 0;
    for (int frame = 0; frame < 1000; frame++) {
        const bool tried = serve(sim, aiming_at(0.75), 1)[0] == 'c';
        tries += tried;
        late_tries += tried && frame >= 500;
    }
    assert_between(tries, 10, 100);
    assert_between(late_tries, 1, 40);
    test_free(sim);
}

static void stages_must_rise(void **state) {
    (void)state;
    Tradeoffs z;
    example_z(&z);
    const Cascade cascade = {
        {{.row = row_named(&z, "exit1-448-int8")}, {.row = row_named(&z, "exit4-320-int8")}}, .count = 2};
    TradeoffRow *row;
    assert_int_equal(tradeoffs_add_cascade(&z, &cascade, &row), OFFRAMP_INVALID);
}

static void confidence_runs_from_uniform_to_certain(void **state) {
    (void)state;
    assert_between(gate_confidence(log(0.25), 4), 0, 1e-6);
    assert_between(gate_confidence(log(0.5), 4), 0.499999, 0.500001);
    assert_between(gate_confidence(0, 4), 1, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cascade_runs_for_a_reason_and_not_by_default),
        cmocka_unit_test(ceilings_on_one_frame_hold_in_the_worst_case),
        cmocka_unit_test(a_deadline_gets_the_plain_path_that_the_cascade_hid),
        cmocka_unit_test(a_cascade_whose_gates_stop_accepting_is_left_and_tried_again_later),
        cmocka_unit_test(stages_must_rise),
        cmocka_unit_test(confidence_runs_from_uniform_to_certain),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
