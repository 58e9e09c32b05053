// Deadlines, overload and fair shares, in simulation.
#include "base/numbers.h"
#include "tests/controller/simulation.h"

#define BEST "exit4-448-int8"
#define FLOOR "exit4-160-int8"

enum { DEADLINE_MS = 150, SEEDS = 3 };

// `load` is a multiple of what the best path can carry.
static Simulation *loaded(int workers, uint64_t seed, double load) {
    Simulation *sim = simulation_create(workers, seed);
    sim->cameras[0].request.max_latency_ms = DEADLINE_MS;
    sim->cameras[0].per_second = load * simulation_capacity(sim, row_named(&sim->z, BEST));
    return sim;
}

static const Counts *counts_over(Simulation *sim, double seconds) {
    simulation_clear_counts(sim);
    simulation_run(sim, seconds);
    return &sim->cameras[0].counts;
}

static double share_on(const Simulation *sim, const Counts *counts, const char *id) {
    return (double)counts->by_row[row_named(&sim->z, id)] / (counts->on_time + counts->late);
}

static void a_light_load_gets_the_best_path(void **state) {
    (void)state;
    for (int workers = 1; workers <= SIM_WORKERS; workers *= 2) {
        Simulation *sim = loaded(workers, 1, 0.25);
        const Counts *counts = counts_over(sim, 20);
        assert_between(on_time_share(counts), 1, 1);
        assert_between(share_on(sim, counts, BEST), 0.9, 1);
        test_free(sim);
    }
}

static void three_times_the_load_is_on_time_without_flapping(void **state) {
    (void)state;
    for (int seed = 0; seed < SEEDS; seed++) {
        Simulation *sim = loaded(1 << seed, seed, 3);
        const Counts *counts = counts_over(sim, 20);
        assert_between(on_time_share(counts), 0.995, 1);
        assert_between((double)counts->swings / counts->on_time, 0, 0.02);
        assert_int_equal(counts->cut_short, 0);
        for (int row = 0; row < sim->z.count; row++)
            assert_true(counts->by_row[row] == 0 || sim->z.rows[row].accuracy >= 0.75 * 0.78);
        test_free(sim);
    }
}

static void twenty_times_the_load_keeps_the_floor_busy_and_refuses_early(void **state) {
    (void)state;
    Simulation *sim = loaded(2, 1, 20);
    const Counts *counts = counts_over(sim, 10);
    assert_between(counts->on_time / 10.0 / simulation_capacity(sim, row_named(&sim->z, FLOOR)), 0.95, 1.02);
    assert_between(counts->late + counts->expired, 0, 0.01 * counts->on_time);
    test_free(sim);
}

static double accuracy_at(double load, int pin) {
    Simulation *sim = loaded(1, 7, load);
    if (pin != NO_ROW) {
        sim->cameras[0].request.pin = pin;
        sim->cameras[0].request.min_accuracy = sim->z.rows[pin].accuracy;
    }
    const double accuracy = on_time_accuracy(counts_over(sim, 15));
    test_free(sim);
    return accuracy;
}

static void no_fixed_path_does_much_better_at_any_load(void **state) {
    (void)state;
    static const double loads[] = {0.5, 0.8, 1, 1.3, 1.6, 2, 2.5, 3, 4, 5, 6, 10};
    static const char *const fixed[] = {BEST, "exit4-320-int8", "exit4-224-int8", "exit3-224-int8", FLOOR};
    Tradeoffs z;
    example_z(&z);
    for (int i = 0; i < COUNT_OF(loads); i++) {
        double best_fixed = 0;
        for (int j = 0; j < COUNT_OF(fixed); j++)
            best_fixed = fmax(best_fixed, accuracy_at(loads[i], row_named(&z, fixed[j])));
        assert_between(accuracy_at(loads[i], NO_ROW), best_fixed - 0.015, 1);
    }
}

static void a_path_that_costs_much_and_adds_little_serves_only_deadlines(void **state) {
    (void)state;
    Simulation *sim = loaded(1, 1, 2.5);
    const char *poor = "exit3-320-int8";
    sim->z.rows[row_named(&sim->z, poor)].accuracy = 0.7;
    ranking_init(&sim->repertoire.ranking, &sim->z);
    assert_between(share_on(sim, counts_over(sim, 10), poor), 0, 0.01);
    sim->cameras[0].per_second = 1;
    sim->cameras[0].request.max_latency_ms = 15;
    assert_between(share_on(sim, counts_over(sim, 30), poor), 0.8, 1);
    test_free(sim);
}

static void a_burst_is_absorbed_and_the_best_path_returns(void **state) {
    (void)state;
    Simulation *sim = loaded(2, 3, 0.2);
    simulation_run(sim, 2);
    simulation_clear_counts(sim);
    for (int i = 0; i < 40; i++)
        simulation_send(sim, &sim->cameras[0]);
    simulation_run(sim, 1.5);
    assert_between(on_time_share(&sim->cameras[0].counts), 1, 1);
    assert_between(share_on(sim, counts_over(sim, 3), BEST), 0.95, 1);
    test_free(sim);
}

static void deadlines_hold_again_when_cores_slow_down(void **state) {
    (void)state;
    for (int seed = 0; seed < 2 * SEEDS; seed++) {
        Simulation *sim = loaded(2, seed, 1.5);
        double *lost = seed % 2 ? &sim->speed : &sim->share;
        const double before = on_time_accuracy(counts_over(sim, 5));
        *lost = 0.5;
        simulation_run(sim, 1);
        assert_between(on_time_share(counts_over(sim, 5)), 0.99, 1);
        assert_between(pace_slowdown(&sim->scheduler.pace), 1.7, 2.3);
        *lost = 1;
        simulation_run(sim, 2);
        assert_between(on_time_accuracy(counts_over(sim, 5)), before - 0.015, 1);
        test_free(sim);
    }
}

static void runs_that_fall_behind_leave_early_and_teach_the_new_speed(void **state) {
    (void)state;
    Simulation *sim = loaded(1, 1, 0);
    Camera *camera = &sim->cameras[0];
    camera->request.max_latency_ms = 32;
    sim->speed = 0.5;
    for (int frame = 0; frame < 20; frame++) {
        simulation_send(sim, camera);
        simulation_run(sim, 0.2);
    }
    assert_between(camera->counts.cut_short, 1, 5);
    assert_between(camera->counts.on_time, 19, 20);
    assert_between(camera->counts.by_reason[REASON_MAX_LATENCY_MS], 15, 20);
    test_free(sim);
}

static void a_node_that_refuses_all_for_slowness_tries_again(void **state) {
    (void)state;
    Simulation *sim = loaded(1, 1, 0.3);
    sim->cameras[0].request.max_latency_ms = 30;
    sim->share = 0.05;
    simulation_run(sim, 5);
    assert_between(on_time_share(counts_over(sim, 2)), 0, 0.1);
    sim->share = 1;
    simulation_run(sim, 5);
    assert_between(on_time_share(counts_over(sim, 5)), 0.9, 1);
    test_free(sim);
}

static void set_priority(Simulation *sim, Camera *camera, double priority) {
    Budget budget = NO_BUDGET;
    budget.priority = priority;
    simulation_set_budget(sim, camera, budget);
}

static void a_flood_leaves_a_higher_priority_alone(void **state) {
    (void)state;
    for (int workers = 1; workers <= SIM_WORKERS; workers *= 2) {
        int p99[2];
        for (int flooded = 0; flooded < 2; flooded++) {
            Simulation *sim = loaded(workers, 5, 0);
            sim->cameras[0].per_second = 5;
            set_priority(sim, &sim->cameras[0], 10);
            sim->cameras[1].per_second = flooded * 800 * workers;
            const Counts *counts = counts_over(sim, 60);
            p99[flooded] = latency_percentile(counts, 0.99);
            assert_between(on_time_share(counts), 1, 1);
            assert_between(share_on(sim, counts, BEST), 0.95, 1);
            test_free(sim);
        }
        assert_between(p99[1], 0, 1.2 * p99[0]);
    }
}

static void floods_share_the_cores_by_priority(void **state) {
    (void)state;
    Simulation *sim = simulation_create(2, 1);
    Camera *cameras = sim->cameras;
    set_priority(sim, &cameras[0], 3);
    cameras[0].per_second = 600;
    cameras[1].per_second = 3000;
    simulation_run(sim, 10);
    assert_between(cameras[0].counts.cpu_ms / cameras[1].counts.cpu_ms, 2.7, 3.3);
    assert_between((cameras[0].counts.on_time + cameras[1].counts.on_time) / 10.0 /
                       simulation_capacity(sim, row_named(&sim->z, FLOOR)),
                   0.9, 1.02);
    test_free(sim);
}

static void a_quiet_camera_keeps_its_path_beside_a_windy_one(void **state) {
    (void)state;
    Simulation *sim = loaded(2, 1, 0.1);
    sim->cameras[1].per_second = 2000;
    const Counts *counts = counts_over(sim, 20);
    assert_between(on_time_share(counts), 1, 1);
    assert_between(on_time_accuracy(counts), 0.77, 1);
    test_free(sim);
}

static Simulation *aiming(double aim_ms, double per_second) {
    Simulation *sim = simulation_create(1, 1);
    sim->cameras[0].aim_ms = aim_ms;
    sim->cameras[0].per_second = per_second;
    return sim;
}

static void an_aim_steers_but_keeps_the_default_floor_while_it_can(void **state) {
    (void)state;
    Simulation *sim = aiming(0, 1);
    const double floor_ms = true_ms(&sim->z.rows[row_named(&sim->z, FLOOR)]);
    sim->cameras[0].aim_ms = 3 * floor_ms;
    const Counts *counts = counts_over(sim, 30);
    assert_between(latency_percentile(counts, 0.9), floor_ms * 1.5, 3 * floor_ms + SIM_DECODE_MS + 1);
    sim->cameras[0].aim_ms = floor_ms / 2;
    assert_between(share_on(sim, counts_over(sim, 30), FLOOR), 0.9, 1);
    sim->cameras[0].aim_ms = floor_ms / 100;
    counts = counts_over(sim, 30);
    assert_between(on_time_share(counts), 1, 1);
    assert_between(on_time_accuracy(counts), 0.1, 0.75 * 0.78);
    test_free(sim);
}

static void an_aim_takes_the_cheapest_answer_before_a_refusal_unless_a_floor_is_set(void **state) {
    (void)state;
    Simulation *sim = aiming(30, 0);
    sim->cameras[0].per_second = 1.3 * simulation_capacity(sim, row_named(&sim->z, FLOOR));
    assert_between(on_time_share(counts_over(sim, 10)), 1, 1);
    Budget budget = NO_BUDGET;
    budget.terms.min_accuracy = 0.75 * 0.78;
    simulation_set_budget(sim, NULL, budget);
    assert_between(on_time_share(counts_over(sim, 10)), 0.5, 0.9);
    test_free(sim);
}

static void two_models_share_deadlines_cores_and_ceilings(void **state) {
    (void)state;
    Simulation *sim = simulation_create(2, 7);
    Camera *light = &sim->cameras[0], *heavy = &sim->cameras[1];
    heavy->repertoire = &sim->heavy;
    Budget budget = NO_BUDGET;
    budget.terms.max_latency_ms = 300;
    simulation_set_budget(sim, NULL, budget);
    // On their best paths, each alone would need about one and a half times the node.
    light->per_second = 1.5 * simulation_capacity(sim, tradeoffs_preferred(&sim->z, 0));
    heavy->per_second = light->per_second / 3;
    for (int slowdown = 1; slowdown <= 2; slowdown++) {
        sim->speed = 1.0 / slowdown;
        light->per_second /= slowdown;
        heavy->per_second /= slowdown;
        simulation_run(sim, 3);
        counts_over(sim, 20);
        assert_between(on_time_share(&light->counts), 0.99, 1);
        assert_between(on_time_share(&heavy->counts), 0.99, 1);
    }
    light->per_second *= 20;
    heavy->per_second *= 20;
    counts_over(sim, 20);
    assert_between(light->counts.cpu_ms / heavy->counts.cpu_ms, 0.9, 1.1);
    budget.max_cpu_cores = 0.5;
    simulation_set_budget(sim, NULL, budget);
    const double before_ms = sim->moment.cpu_ms;
    simulation_run(sim, 30);
    assert_between((sim->moment.cpu_ms - before_ms) / 30e3, 0.45, 0.525);
    test_free(sim);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_light_load_gets_the_best_path),
        cmocka_unit_test(three_times_the_load_is_on_time_without_flapping),
        cmocka_unit_test(twenty_times_the_load_keeps_the_floor_busy_and_refuses_early),
        cmocka_unit_test(no_fixed_path_does_much_better_at_any_load),
        cmocka_unit_test(a_path_that_costs_much_and_adds_little_serves_only_deadlines),
        cmocka_unit_test(a_burst_is_absorbed_and_the_best_path_returns),
        cmocka_unit_test(deadlines_hold_again_when_cores_slow_down),
        cmocka_unit_test(runs_that_fall_behind_leave_early_and_teach_the_new_speed),
        cmocka_unit_test(a_node_that_refuses_all_for_slowness_tries_again),
        cmocka_unit_test(an_aim_steers_but_keeps_the_default_floor_while_it_can),
        cmocka_unit_test(an_aim_takes_the_cheapest_answer_before_a_refusal_unless_a_floor_is_set),
        cmocka_unit_test(a_flood_leaves_a_higher_priority_alone),
        cmocka_unit_test(floods_share_the_cores_by_priority),
        cmocka_unit_test(a_quiet_camera_keeps_its_path_beside_a_windy_one),
        cmocka_unit_test(two_models_share_deadlines_cores_and_ceilings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
