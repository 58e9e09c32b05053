// Numbers and texts at the edges of what JSON and YAML can carry.
#include <float.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "proto/api.h"
#include "proto/yaml_read.h"

static void the_largest_double_reads_back(void **state) {
    (void)state;
    Region region = {0};
    ApiBudget *written = API_NEW(&region, budget), *read = API_NEW(&region, budget);
    API_SET(written, max_watts, DBL_MAX);
    API_SET(written, priority, -DBL_MAX);
    char *text = message_to_text(&written->base);
    assert_int_equal(message_from_text(&read->base, text, strlen(text), &region), OFFRAMP_OK);
    assert_true(read->max_watts > DBL_MAX * (1 - 1e-14) && read->priority == -read->max_watts);
    free(text);
    region_free(&region);
}

static void a_number_past_a_float_is_refused(void **state) {
    (void)state;
    Region region = {0};
    ApiBox *box = API_NEW(&region, box);
    assert_int_equal(message_set_from_query(&box->base, "x_min", "-1e39", &region), OFFRAMP_INVALID);
    assert_string_equal(offramp_error(), "x_min is out of range, not \"-1e39\"");
    assert_int_equal(message_set_from_query(&box->base, "x_min", "3e38", &region), OFFRAMP_OK);
    assert_true(box->x_min == 3e38F);
    region_free(&region);
}

static void empty_yaml_lacks_what_is_required(void **state) {
    (void)state;
    Region region = {0};
    assert_int_equal(message_from_yaml(API_NEW(&region, budget), json_null(), &region), OFFRAMP_OK);
    assert_int_equal(message_from_yaml(API_NEW(&region, stream_settings), json_null(), &region),
                     OFFRAMP_INVALID);
    assert_string_equal(offramp_error(), "url is missing");
    region_free(&region);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_largest_double_reads_back),
        cmocka_unit_test(a_number_past_a_float_is_refused),
        cmocka_unit_test(empty_yaml_lacks_what_is_required),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
