// The node's small pure parts.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <stdio.h>
#include <string.h>

#include "base/fail.h"
#include "base/nearest.h"
#include "base/numbers.h"
#include "base/timestamp.h"
#include "server/node/agreement.h"
#include "server/node/usage.h"

static void one_time_may_be_written_in_many_ways(void **state) {
    (void)state;
    static const char *const same[] = {"2027-01-02T17:00:00.125Z", "2027-01-02t17:00:00.125000z",
                                       "2027-01-02 18:30:00.125+01:30", "2027-01-01T23:00:00.125-18:00"};
    static const char *const wrong[] = {"",
                                        "2027-01-02",
                                        "2027-01-02T17:00:00",
                                        "2027-02-29T00:00:00Z",
                                        "2027-01-02T17:00:00Z and more",
                                        "02/01/2027 17:00:00Z"};
    double ms;
    for (int i = 0; i < COUNT_OF(same); i++) {
        assert_int_equal(timestamp_parse(same[i], &ms), OFFRAMP_OK);
        assert_int_equal((int64_t)ms, 1798909200125); // From `date +%s`.
    }
    char text[TIMESTAMP_BYTES];
    timestamp_format(ms, text);
    assert_string_equal(text, same[0]);
    for (int i = 0; i < COUNT_OF(wrong); i++)
        assert_int_equal(timestamp_parse(wrong[i], &ms), OFFRAMP_INVALID);
}

static void usage_forgets_what_is_over_ten_seconds_old(void **state) {
    (void)state;
    Usage usage = {0};
    usage_restart(&usage, 5000);
    for (int tenth = 0; tenth < 300; tenth++)
        usage_add(&usage, &(Tally){.answered = 1, .latency_ms = 300 - tenth}, 5000 + 100 * tenth);
    double span_ms;
    Tally recent = usage_recent(&usage, 35000, &span_ms);
    assert_int_equal(recent.answered, 100);
    assert_int_equal((int)recent.latency_ms, 100);
    assert_int_equal((int)span_ms, 10000);
    recent = usage_recent(&usage, 1e9, &span_ms);
    assert_int_equal(recent.answered, 0);
    assert_int_equal(usage.total.answered, 300);
}

static void each_box_agrees_with_one_of_its_own_class(void **state) {
    (void)state;
    const OfframpDetection best[] = {{0, 0, 10, 10, 0.9F, 1}, {20, 0, 30, 10, 0.8F, 2}};
    const OfframpDetection cheap[] = {
        {1, 0, 11, 10, 0.9F, 1}, {0, 0, 10, 10, 0.8F, 1}, {20, 0, 30, 10, 0.7F, 3}, {26, 0, 36, 10, 0.6F, 2}};
    assert_float_equal(agreement(cheap, 4, best, 2), 2.0 / 6, 1e-6);
    assert_float_equal(agreement(best, 2, best, 2), 1, 1e-6);
    assert_float_equal(agreement(cheap, 0, best, 2), 0, 1e-6);
    assert_float_equal(agreement(cheap, 0, best, 0), 1, 1e-6);
}

static void a_list_that_is_too_long_says_so_and_names_the_nearest(void **state) {
    (void)state;
    static char texts[1000][24];
    const char *names[COUNT_OF(texts)];
    for (int i = 0; i < COUNT_OF(texts); i++) {
        snprintf(texts[i], sizeof texts[i], "class%03d", i);
        names[i] = texts[i];
    }
    fail_set_message("there are");
    fail_list_names("clas987", names, 2);
    assert_string_equal(offramp_error(), "there are class000, class001");
    fail_set_message("there are");
    fail_list_names("clas987", names, COUNT_OF(names));
    assert_non_null(strstr(offramp_error(), ", class148 and 851 more; the nearest is class987"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_list_that_is_too_long_says_so_and_names_the_nearest),
        cmocka_unit_test(one_time_may_be_written_in_many_ways),
        cmocka_unit_test(usage_forgets_what_is_over_ten_seconds_old),
        cmocka_unit_test(each_box_agrees_with_one_of_its_own_class),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
