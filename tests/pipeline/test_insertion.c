// The insertion plan against FlexDNN's equations worked by hand, and least squares against known weights.
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "profiler/insertion.h"
#include "profiler/least_squares.h"

enum { FRAMES = 10 };

static const bool NONE[FRAMES], TWO[FRAMES] = {1, 1}, FIVE[FRAMES] = {1, 1, 1, 1, 1},
                                SIX[FRAMES] = {1, 1, 1, 1, 1, 1};

static void ratios_are_those_of_the_paper(void **state) {
    (void)state;
    const InsertionPlan plan = {
        {{0, 224, 2, 0.5, TWO}, {1, 224, 6, 0.25, FIVE}, {2, 224, 16, 0, NONE}}, 3, FRAMES};
    double ratios[2];
    plan_ratios(&plan, ratios);
    assert_float_equal(ratios[0], (0.2 - 0) * 4 / ((1 - 0) * 0.5), 1e-6);
    assert_float_equal(ratios[1], (0.5 - 0.2) * 10 / ((1 - 0.2) * 0.25), 1e-6);
    assert_float_equal(plan_mean_cost(&plan), 0.2 * 2.5 + 0.3 * 6.75 + 0.5 * 16.75, 1e-6);
}

static void an_exit_whose_ratio_is_one_goes_and_one_above_stays(void **state) {
    (void)state;
    InsertionPlan plan = {{{0, 224, 2, 2, TWO}, {1, 224, 12, 0, NONE}}, 2, FRAMES}, kept = plan;
    kept.steps[0].head = 1.9;
    plan_prune(&plan);
    plan_prune(&kept);
    assert_int_equal(plan.count, 1);
    assert_int_equal(plan.steps[0].row, 1);
    assert_int_equal(kept.count, 2);
}

static void of_two_exits_that_spoil_each_other_one_stays(void **state) {
    (void)state;
    InsertionPlan plan = {
        {{0, 224, 2, 0.5, FIVE}, {1, 224, 2.1, 0.5, FIVE}, {2, 224, 16, 0, NONE}}, 3, FRAMES};
    plan_prune(&plan);
    assert_int_equal(plan.count, 2);
    assert_int_equal(plan.steps[0].row, 0);
}

static void a_smaller_size_must_pay_for_its_trunk(void **state) {
    (void)state;
    InsertionPlan plan = {{{0, 96, 2, 0.1, FIVE}, {1, 160, 8, 0.1, SIX}, {2, 224, 16, 0, NONE}}, 3, FRAMES};
    plan_prune(&plan);
    assert_int_equal(plan.count, 2);
    assert_int_equal(plan.steps[0].size, 96);
    assert_float_equal(plan_mean_cost(&plan), 2.1 + 0.5 * 16, 1e-6);
}

static void least_squares_finds_the_weights_despite_a_dead_sign(void **state) {
    (void)state;
    const float truth[SIGN_COUNT] = {0.5f, -2, 0, 3, 1, 0, -1, 0.25f};
    LeastSquares fit = {0};
    for (int i = 0; i < 500; i++) {
        float signs[SIGN_COUNT] = {1};
        double target = truth[0];
        for (int j = 1; j < SIGN_COUNT; j++) {
            signs[j] = j == 2 ? 0 : 1 + sinf((float)(i * j) * 0.37f);
            target += truth[j] * signs[j];
        }
        least_squares_add(&fit, signs, target);
    }
    float weights[SIGN_COUNT];
    least_squares_solve(fit, 1e-4, weights);
    for (int j = 0; j < SIGN_COUNT; j++)
        assert_float_equal(weights[j], truth[j], 1e-3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ratios_are_those_of_the_paper),
        cmocka_unit_test(an_exit_whose_ratio_is_one_goes_and_one_above_stays),
        cmocka_unit_test(of_two_exits_that_spoil_each_other_one_stays),
        cmocka_unit_test(a_smaller_size_must_pay_for_its_trunk),
        cmocka_unit_test(least_squares_finds_the_weights_despite_a_dead_sign),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
