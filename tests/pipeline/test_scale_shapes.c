// Scaling between any two shapes stays inside both images. The sanitizers check the reads.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/numbers.h"
#include "engine/vision/scale.h"

enum { GAP = 8, UNTOUCHED = 0xA5 };

static void scale_flat_colour(int from_width, int from_height, int width, int height) {
    static const uint8_t colour[4] = {255, 0, 131, 7};
    uint8_t *from = malloc(4 * (size_t)from_width * from_height);
    for (int i = 0; i < from_width * from_height; i++)
        memcpy(from + 4 * i, colour, 4);
    const int stride = 4 * width + GAP;
    uint8_t *to = memset(malloc((size_t)stride * height), UNTOUCHED, (size_t)stride * height);
    image_scale(&(OfframpImage){from, from_width, from_height, 4 * from_width}, to, stride, width, height);
    int wrong = 0;
    for (int i = 0; i < stride * height; i++)
        wrong += to[i] != (i % stride < 4 * width ? colour[i % 4] : UNTOUCHED);
    free(from);
    free(to);
    if (wrong)
        fail_msg("%d wrong bytes from %dx%d to %dx%d", wrong, from_width, from_height, width, height);
}

static void a_flat_colour_stays_and_nothing_else_is_written(void **state) {
    (void)state;
    static const int sides[] = {1, 2, 3, 7, 8, 9, 17, 320, 639, 640, 641, 1281, 2049, 4096, 9001, 65535};
    for (int i = 0; i < COUNT_OF(sides); i++)
        for (int j = 0; sides[j] <= 4096; j++) {
            scale_flat_colour(sides[i], 1 + i % 5, sides[j], 1 + j % 3);
            scale_flat_colour(1 + i % 5, sides[i], 1 + j % 3, sides[j]);
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_flat_colour_stays_and_nothing_else_is_written)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
