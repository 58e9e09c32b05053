// Ceilings on the average, batteries and boosts, in simulation.
#include "base/numbers.h"
#include "controller/power.h"
#include "tests/controller/simulation.h"

static Budget of_cores(double cores) {
    Budget budget = NO_BUDGET;
    budget.max_cpu_cores = cores;
    return budget;
}

static Budget of_battery(const Simulation *sim, double joules, double seconds) {
    Budget budget = NO_BUDGET;
    budget.battery_joules = joules;
    budget.battery_until_unix_ms = sim->moment.unix_ms + seconds * 1e3;
    return budget;
}

typedef struct {
    double cores, watts;
} Mean;

static Mean mean_over(Simulation *sim, double seconds) {
    const Moment start = sim->moment;
    simulation_clear_counts(sim);
    simulation_run(sim, seconds);
    return (Mean){(sim->moment.cpu_ms - start.cpu_ms) * 1e-3 / seconds,
                  (sim->moment.joules - start.joules) / seconds};
}

static void cores_are_held_and_used_at_any_rate(void **state) {
    (void)state;
    static const double ceilings[] = {0.1, 0.5, 1.3}, multiples[] = {1.3, 2, 4, 20};
    for (int i = 0; i < COUNT_OF(ceilings); i++) {
        for (int j = 0; j < COUNT_OF(multiples); j++) {
            Simulation *sim = simulation_create(2, i + j);
            simulation_set_budget(sim, NULL, of_cores(ceilings[i]));
            sim->cameras[0].per_second = multiples[j] * ceilings[i] * 40;
            assert_between(mean_over(sim, 20).cores / ceilings[i], 0.85, 1.05);
            if (multiples[j] < 5)
                assert_between(on_time_share(&sim->cameras[0].counts), 0.99, 1);
            assert_true(sim->cameras[0].counts.by_reason[REASON_MAX_CPU_CORES] > 0);
            test_free(sim);
        }
    }
}

// Such as a large frame in many tiles.
static void a_frame_that_takes_a_minutes_allowance_is_paid_for(void **state) {
    (void)state;
    for (int is_sources = 0; is_sources < 2; is_sources++) {
        Simulation *sim = simulation_create(1, 1);
        Budget budget = of_cores(0.02);
        budget.terms.pin = row_named(&sim->z, "exit4-448-int8");
        simulation_set_budget(sim, is_sources ? &sim->cameras[0] : NULL, budget);
        sim->speed = 0.02;
        sim->cameras[0].per_second = 1;
        assert_between(mean_over(sim, 180).cores / 0.02, 0.85, 1.15);
        test_free(sim);
    }
}

static void a_flood_that_could_not_be_steered_is_forgiven(void **state) {
    (void)state;
    Simulation *sim = simulation_create(1, 1);
    simulation_set_budget(sim, NULL, of_cores(0.05));
    sim->refusal_ms = 1;
    sim->cameras[0].per_second = 500;
    simulation_run(sim, 20);
    sim->cameras[0].per_second = 1;
    simulation_run(sim, 13);
    mean_over(sim, 10);
    assert_between(on_time_share(&sim->cameras[0].counts), 1, 1);
    test_free(sim);
}

static void watts_include_idle_power(void **state) {
    (void)state;
    Simulation *sim = simulation_create(2, 1);
    sim->moment.idle_watts = 4;
    simulation_run(sim, 1);
    Budget budget = NO_BUDGET;
    budget.max_watts = 3;
    assert_int_equal(scheduler_check_budget(&sim->scheduler, &sim->repertoire, NULL, &budget),
                     OFFRAMP_IMPOSSIBLE);
    budget.max_watts = 6;
    simulation_set_budget(sim, NULL, budget);
    sim->cameras[0].per_second = 50;
    const Mean mean = mean_over(sim, 20);
    assert_between(mean.watts, 5.8, 6.1);
    assert_between(mean.cores, 0.37, 0.42);
    test_free(sim);
}

static void the_tightest_of_conflicting_budgets_holds(void **state) {
    (void)state;
    Simulation *sim = simulation_create(2, 1);
    Camera *cameras = sim->cameras;
    Budget node = of_cores(1), greedy = of_cores(2);
    node.max_watts = 0.6 * SIM_WATTS_PER_CORE;
    greedy.terms.target_accuracy = 0.78;
    simulation_set_budget(sim, NULL, node);
    simulation_set_budget(sim, &cameras[0], greedy);
    simulation_set_budget(sim, &cameras[1], of_cores(0.1));
    cameras[0].per_second = 50;
    cameras[1].per_second = 100;
    assert_between(mean_over(sim, 20).cores, 0.55, 0.625);
    assert_between(cameras[1].counts.cpu_ms / 20e3, 0.09, 0.105);
    assert_between(on_time_share(&cameras[0].counts), 0.99, 1);
    assert_between(cameras[0].counts.by_reason[REASON_MAX_WATTS], 0.9 * cameras[0].counts.on_time, INFINITY);
    test_free(sim);
}

static void a_flood_does_not_spend_a_quiet_cameras_share_of_the_ceiling(void **state) {
    (void)state;
    Simulation *sim = simulation_create(2, 1);
    simulation_set_budget(sim, NULL, of_cores(0.5));
    sim->cameras[0].per_second = 4;
    sim->cameras[1].per_second = 1000;
    assert_between(mean_over(sim, 20).cores, 0.47, 0.52);
    assert_between(on_time_share(&sim->cameras[0].counts), 0.99, 1);
    assert_between(on_time_accuracy(&sim->cameras[0].counts), 0.72, 1);
    test_free(sim);
}

static void a_battery_lasts_until_its_time_and_is_then_spent(void **state) {
    (void)state;
    static const double rates[] = {25, 60, 500};
    for (int i = 0; i < COUNT_OF(rates); i++) {
        Simulation *sim = simulation_create(2, i);
        const Counts *counts = &sim->cameras[0].counts;
        simulation_set_budget(sim, NULL, of_battery(sim, 90, 60));
        sim->cameras[0].per_second = rates[i];
        simulation_run(sim, 58.2);
        assert_true(account_battery_joules_left(&sim->scheduler.account) > 0);
        mean_over(sim, 1);
        assert_between(counts->on_time, 15, INFINITY);
        simulation_run(sim, 2.6);
        assert_between(account_battery_joules_left(&sim->scheduler.account), 0, 0);
        mean_over(sim, 2);
        assert_int_equal(counts->refused, counts->sent);
        test_free(sim);
    }
}

static void only_another_battery_refills(void **state) {
    (void)state;
    Simulation *sim = simulation_create(1, 1);
    const Account *account = &sim->scheduler.account;
    Budget budget = of_battery(sim, 100, 100);
    simulation_set_budget(sim, NULL, budget);
    sim->cameras[0].per_second = 30;
    simulation_run(sim, 10);
    const double left = account_battery_joules_left(account);
    assert_between(left, 88, 91);
    budget.max_cpu_cores = 1;
    simulation_set_budget(sim, NULL, budget);
    assert_between(account_battery_joules_left(account), left, left);
    simulation_set_budget(sim, NULL, of_battery(sim, 100, 100));
    assert_between(account_battery_joules_left(account), 100, 100);
    test_free(sim);
}

static void a_boost_borrows_and_repays(void **state) {
    (void)state;
    Simulation *sim = simulation_create(1, 1);
    const Counts *counts = &sim->cameras[0].counts;
    simulation_set_budget(sim, NULL, of_cores(0.15));
    sim->cameras[0].per_second = 15;
    simulation_run(sim, 10);
    sim->scheduler.account.boost_until = sim->moment.now + 3000;
    const double boosted = mean_over(sim, 3).cores;
    assert_between(counts->by_reason[REASON_BOOST], 0.9 * counts->on_time, INFINITY);
    assert_between(boosted, 0.25, 1);
    assert_between((3 * boosted + 47 * mean_over(sim, 47).cores) / 50, 0.14, 0.153);
    assert_between(on_time_share(counts), 0.99, 1);
    test_free(sim);
}

static void an_endless_boost_borrows_only_ten_seconds(void **state) {
    (void)state;
    Simulation *sim = simulation_create(1, 1);
    simulation_set_budget(sim, NULL, of_cores(0.15));
    sim->cameras[0].per_second = 15;
    sim->scheduler.account.boost_until = INFINITY;
    assert_between(mean_over(sim, 100).cores, 0.15, 0.15 * 1.11);
    test_free(sim);
}

static void power_is_split_into_idle_and_busy(void **state) {
    (void)state;
    // A node may be busy from its start, or idle first.
    for (int busy_first = 0; busy_first < 2; busy_first++) {
        PowerModel model = {.watts_per_core = 5};
        for (int i = busy_first; i < 9; i++) {
            const double cores = i % 2 ? 1.5 : 0;
            power_model_observe(&model, cores, 3 + 8 * cores);
        }
        assert_between(model.idle_watts, 2.99, 3.01);
        assert_between(model.watts_per_core, 7.99, 8.01);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cores_are_held_and_used_at_any_rate),
        cmocka_unit_test(a_frame_that_takes_a_minutes_allowance_is_paid_for),
        cmocka_unit_test(a_flood_that_could_not_be_steered_is_forgiven),
        cmocka_unit_test(watts_include_idle_power),
        cmocka_unit_test(the_tightest_of_conflicting_budgets_holds),
        cmocka_unit_test(a_flood_does_not_spend_a_quiet_cameras_share_of_the_ceiling),
        cmocka_unit_test(a_battery_lasts_until_its_time_and_is_then_spent),
        cmocka_unit_test(only_another_battery_refills),
        cmocka_unit_test(a_boost_borrows_and_repays),
        cmocka_unit_test(an_endless_boost_borrows_only_ten_seconds),
        cmocka_unit_test(power_is_split_into_idle_and_busy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
