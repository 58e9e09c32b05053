// Matching, average precision and score maps, on cases that can be worked out by hand.
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/numbers.h"
#include "profiler/accuracy.h"
#include "profiler/score_fit.h"

enum { VOC = 1 << VOC_RULE, COCO_50 = 1 };

static OfframpDetection box_at(float left, float score) {
    return (OfframpDetection){left, 0, left + 10, 10, .score = score};
}

static void a_truth_is_found_once_and_a_difficult_one_counts_for_nothing(void **state) {
    (void)state;
    const Truth truths[] = {{.object = box_at(0, 1)}, {box_at(100, 1), .ignored = true}};
    OfframpDetection found[] = {box_at(0, 0.95f), box_at(4, 0.9f),   box_at(3, 0.8f),
                                box_at(0, 0.7f),  box_at(100, 0.6f), box_at(101, 0.5f)};
    found[0].class_id = 1;
    const int right[] = {0, 0, VOC, 0, 0, 0}, ignored[] = {0, 0, 0, 0, VOC, VOC};
    Match matches[COUNT_OF(found)];
    uint16_t taken[COUNT_OF(truths)];
    match_detections(found, COUNT_OF(found), truths, COUNT_OF(truths), taken, matches);
    for (int i = 0; i < COUNT_OF(found); i++) {
        assert_int_equal(matches[i].right & VOC, right[i]);
        assert_int_equal(matches[i].ignored & VOC, ignored[i]);
    }
}

static void only_coco_lets_a_duplicate_take_the_next_truth(void **state) {
    (void)state;
    const Truth truths[] = {{.object = box_at(0, 1)}, {.object = box_at(2, 1)}};
    const OfframpDetection found[] = {box_at(0, 0.9f), box_at(0, 0.8f)};
    Match matches[2];
    uint16_t taken[2];
    match_detections(found, 2, truths, 2, taken, matches);
    assert_int_equal(matches[1].right & (VOC | COCO_50), COCO_50);
}

static void map_is_the_mean_of_eleven_points_over_classes_with_truths(void **state) {
    (void)state;
    const Match matches[] = {{0.7f, .right = VOC},
                             {0.9f, .right = VOC},
                             {.score = 0.8f},
                             {0.85f, .ignored = VOC},
                             {0.99f, .class_id = 1}};
    const int truth_counts[] = {4, 0, 1};
    Accuracy accuracy;
    double class_ap[3];
    assert_int_equal(accuracy_compute(matches, COUNT_OF(matches), truth_counts, 3, &accuracy, class_ap),
                     OFFRAMP_OK);
    // Precision is 1 up to a recall of 0.25, and 2/3 up to 0.5.
    const double expected = (3 * 1.0 + 3 * 2.0 / 3) / 11;
    assert_float_equal(class_ap[0], expected, 1e-6);
    assert_true(isnan(class_ap[1]));
    assert_float_equal(class_ap[2], 0, 1e-6);
    assert_float_equal(accuracy.voc_map, expected / 2, 1e-6);
}

static void a_score_map_rises_and_can_be_undone(void **state) {
    (void)state;
    const ScoreMap map = {1.7, -0.6};
    for (int step = 1; step <= 100; step++) {
        const float score = (float)step / 100, mapped = score_map_apply(&map, score);
        assert_true(mapped > score_map_apply(&map, score - 0.01f));
        assert_float_equal(score_map_invert(&map, mapped), score, 1e-4);
    }
    assert_true(score_map_apply(&map, 0) == 0 && score_map_apply(&map, 1) == 1);
}

static ScoreMap fit_to(ScoreMap truth) {
    enum { COUNT = 20000 };
    static Match matches[COUNT];
    unsigned short seed[3] = {1, 2, 3};
    for (int i = 0; i < COUNT; i++) {
        matches[i].score = (float)erand48(seed);
        matches[i].worth = erand48(seed) < score_map_apply(&truth, matches[i].score);
    }
    return score_fit_worth(matches, COUNT);
}

static void mapped_scores_are_worth_what_the_best_path_s_are(void **state) {
    (void)state;
    const ScoreMap timid = {1.5, 1}, best = {0.8, -0.3};
    const ScoreMap map = score_fit_between(fit_to(timid), fit_to(best));
    for (int step = 2; step < 10; step++) {
        const float score = (float)step / 10;
        assert_float_equal(score_map_apply(&best, score_map_apply(&map, score)),
                           score_map_apply(&timid, score), 0.02);
    }
}

static void a_fit_rises_whatever_the_evidence(void **state) {
    (void)state;
    assert_true(fit_to((ScoreMap){-2, 0}).slope > 0);
    const ScoreMap none = score_fit_worth(NULL, 0);
    assert_true(none.slope == 1 && none.offset == 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_truth_is_found_once_and_a_difficult_one_counts_for_nothing),
        cmocka_unit_test(only_coco_lets_a_duplicate_take_the_next_truth),
        cmocka_unit_test(map_is_the_mean_of_eleven_points_over_classes_with_truths),
        cmocka_unit_test(a_score_map_rises_and_can_be_undone),
        cmocka_unit_test(mapped_scores_are_worth_what_the_best_path_s_are),
        cmocka_unit_test(a_fit_rises_whatever_the_evidence),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
