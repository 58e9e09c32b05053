// What Z's times come to after weeks in which one path takes nearly every frame.
#include "tests/controller/simulation.h"

enum { FRAMES = 2000000 };

typedef struct {
    double gap_ms;   // Since the frame before.
    double slowness; // Its time over its path's true one.
    bool pooled, partial;
} Frame;

typedef Frame Habit(Simulation *sim, int number);

static void observe(Simulation *sim, Repertoire *model, int row, Frame frame) {
    const TradeoffRow *path = &model->ranking.z->rows[row];
    const double ms = true_ms(path) * frame.slowness * (0.9 + 0.2 * simulation_random(sim));
    const double own_ms = frame.pooled ? ms / 2 : ms;
    sim->moment.now += frame.gap_ms;
    scheduler_advance(&sim->scheduler, &sim->moment);
    timings_observe(&model->timings,
                    &(Observation){row, path->gmacs, own_ms, own_ms, frame.pooled, frame.partial},
                    sim->moment.now);
}

static double believed_over_true(const Repertoire *model, int row) {
    return timings_mean_ms(&model->timings, row) * model->timings.pace->drift /
           true_ms(&model->ranking.z->rows[row]);
}

static void assert_unused_paths_stay_true(Habit *habit) {
    Simulation *sim = simulation_create(2, 1);
    const int best = row_named(&sim->z, "exit4-448-int8"), cheap = row_named(&sim->z, "exit4-160-int8");
    Frame frame;
    for (int number = 0; number < FRAMES; number++)
        observe(sim, &sim->repertoire, best, frame = habit(sim, number));
    for (int number = 0; number < 10; number++)
        observe(sim, &sim->repertoire, best, (Frame){200, 1, .pooled = frame.pooled});
    const double cheap_ratio = believed_over_true(&sim->repertoire, cheap),
                 other_model_ratio = believed_over_true(&sim->heavy, best);
    test_free(sim);
    assert_between(cheap_ratio, 0.75, 1.33);
    assert_between(other_model_ratio, 0.75, 1.33);
}

static Frame at_random(Simulation *sim, int number) {
    (void)number;
    return (Frame){-50 * log(simulation_random(sim)), .slowness = 1};
}

// Four cameras tick together, and the first frame finds the caches cold.
static Frame in_bursts(Simulation *sim, int number) {
    (void)sim;
    return number % 4 ? (Frame){10, .slowness = 1} : (Frame){170, .slowness = 1.15};
}

static Frame in_bursts_on_every_core(Simulation *sim, int number) {
    Frame frame = in_bursts(sim, number);
    frame.pooled = true;
    return frame;
}

static Frame now_and_then_cut_short(Simulation *sim, int number) {
    (void)sim;
    return number % 1000 ? (Frame){200, .slowness = 1} : (Frame){200, 3, .partial = true};
}

static void frames_that_come_at_random(void **state) {
    (void)state;
    assert_unused_paths_stay_true(at_random);
}

static void frames_that_come_in_bursts(void **state) {
    (void)state;
    assert_unused_paths_stay_true(in_bursts);
    assert_unused_paths_stay_true(in_bursts_on_every_core);
}

static void runs_that_are_cut_short(void **state) {
    (void)state;
    assert_unused_paths_stay_true(now_and_then_cut_short);
}

static void a_model_that_was_timed_wrongly_is_put_right_beside_another(void **state) {
    (void)state;
    Simulation *sim = simulation_create(1, 1);
    const int best = row_named(&sim->z, "exit4-448-int8");
    sim->heavy.timings.ms_per_gmac[best] *= 2;
    for (int number = 0; number < 500; number++)
        observe(sim, number % 5 ? &sim->repertoire : &sim->heavy, best, (Frame){40, .slowness = 1});
    assert_between(believed_over_true(&sim->heavy, best), 0.9, 1.1);
    assert_between(believed_over_true(&sim->repertoire, best), 0.9, 1.1);
    test_free(sim);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_that_come_at_random),
        cmocka_unit_test(frames_that_come_in_bursts),
        cmocka_unit_test(runs_that_are_cut_short),
        cmocka_unit_test(a_model_that_was_timed_wrongly_is_put_right_beside_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
