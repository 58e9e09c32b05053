// Going from YUV in one pass must give what converting, turning, cropping and scaling give one after another.
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/numbers.h"
#include "engine/vision/orientation.h"
#include "engine/vision/scale.h"
#include "engine/vision/yuv.h"
#include "engine/vision/yuv_rows.h"

static int draw(int low, int high) {
    return low + rand() % (high - low + 1);
}

// Smooth, so that the order of turning and scaling matters little, and pale, so that nothing is clipped.
static YuvPlane make_plane(int width, int height, int shift_x, int shift_y, int swing) {
    const int columns = DIVIDE_UP(width, 1 << shift_x), rows = DIVIDE_UP(height, 1 << shift_y);
    uint8_t *samples = malloc((size_t)columns * rows);
    const int phase = draw(0, 9);
    for (int y = 0; y < rows; y++)
        for (int x = 0; x < columns; x++)
            samples[y * columns + x] =
                (uint8_t)(128 + swing * sin(phase + (x << shift_x) * 0.011 + (y << shift_y) * 0.017));
    return (YuvPlane){samples, columns, shift_x, shift_y};
}

static double sample(const YuvPlane *plane, int x, int y) {
    return plane->samples[(y >> plane->shift_y) * plane->stride + (x >> plane->shift_x)];
}

// JFIF's equations.
static uint8_t *to_rgb(const YuvImage *image, Region *region) {
    uint8_t *pixels = region_alloc(region, (size_t)image->width * image->height, 4), *to = pixels;
    for (int y = 0; y < image->height; y++)
        for (int x = 0; x < image->width; x++, to += 4) {
            const double luma = sample(&image->planes[0], x, y), u = sample(&image->planes[1], x, y) - 128,
                         v = sample(&image->planes[2], x, y) - 128;
            to[0] = (uint8_t)lround(luma + 1.402 * v);
            to[1] = (uint8_t)lround(luma - 0.34414 * u - 0.71414 * v);
            to[2] = (uint8_t)lround(luma + 1.772 * u);
        }
    return pixels;
}

static void compare(const YuvImage *image, bool keeps, Region *region) {
    const OfframpImageInfo whole = yuv_info(image);
    const int x = draw(0, whole.width / 3), y = draw(0, whole.height / 3);
    const int part_width = draw(1, whole.width - x), part_height = draw(1, whole.height - y);
    const int divisor = draw(1, 9);
    const int width = MAX(part_width / divisor, 1) + draw(0, 1), height = MAX(part_height / divisor, 1);
    uint8_t *upright = region_alloc(region, (size_t)whole.width * whole.height, 4);
    uint8_t *expected = region_alloc(region, (size_t)width * height, 4),
            *got = malloc(4 * (size_t)width * height);
    orientation_apply(image->orientation, to_rgb(image, region), upright, whole.width, whole.height);
    image_scale(
        &(OfframpImage){upright + 4 * (y * whole.width + x), part_width, part_height, 4 * whole.width},
        expected, 4 * width, width, height);

    YuvImage part = yuv_crop(image, x, y, part_width, part_height);
    if (keeps)
        assert_int_equal(yuv_keep(&part, region), OFFRAMP_OK);
    yuv_scale(&part, got, 4 * width, width, height);
    int worst = 0;
    for (int i = 0; i < 4 * width * height; i++)
        worst = MAX(worst, i % 4 == 3 ? 0 : abs(got[i] - expected[i]));
    free(got);
    assert_in_range(worst, 0, 6);
}

static void one_pass_matches_four(void **state) {
    (void)state;
    srand(1);
    for (int round = 0; round < 400; round++) {
        const bool is_wide = round % 10 == 0;
        const int width = is_wide ? draw(4000, 12000) : draw(1, 300), height = draw(1, is_wide ? 12 : 200);
        const int shift_x = draw(0, 2), shift_y = draw(0, 1);
        const YuvImage image = {{make_plane(width, height, 0, 0, 70),
                                 make_plane(width, height, shift_x, shift_y, 30),
                                 make_plane(width, height, shift_x, shift_y, 30)},
                                .width = width,
                                .height = height,
                                .orientation = draw(1, 8),
                                .is_full_range = true};
        Region region = {0};
        compare(&image, round % 3 == 0, &region);
        region_free(&region);
        for (int i = 0; i < 3; i++)
            free((void *)image.planes[i].samples);
    }
}

// With gains so large that most colours are clipped at one end or the other.
static void every_version_gives_the_same_bytes(void **state) {
    (void)state;
    enum { WIDTH = 45 };
    srand(2);
    for (int round = 0; round < 2000; round++) {
        uint8_t samples[3][WIDTH];
        ColourMatrix matrix;
        for (int i = 0; i < 3; i++) {
            for (int x = 0; x < WIDTH; x++)
                samples[i][x] = (uint8_t)draw(0, 255);
            for (int j = 0; j < 3; j++)
                matrix.gains[i][j] = (int16_t)draw(-20000, 20000);
            matrix.offsets[i] = draw(0, 255 << COLOUR_BITS);
        }
        const int shift = draw(0, 2), left = draw(0, WIDTH - 1), end = draw(left + 1, WIDTH);
        const YuvRows *versions[] = {&yuv_rows_portable, yuv_rows_best()};
        uint32_t pixels[2][WIDTH + 1] = {0};
        for (int i = 0; i < 2; i++) {
            versions[i]->interleave((const uint8_t *[]){samples[0], samples[1], samples[2]}, shift, left, end,
                                    (uint8_t *)pixels[i]);
            versions[i]->convert(&matrix, pixels[i], end - left);
        }
        assert_memory_equal(pixels[0], pixels[1], sizeof pixels[0]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(one_pass_matches_four),
                                       cmocka_unit_test(every_version_gives_the_same_bytes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
