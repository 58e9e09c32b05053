#include "engine/vision/orientation.h"

#include <string.h>

#include "base/numbers.h"

enum { TIFF_HEADER_BYTES = 8, ENTRY_BYTES = 12, ORIENTATION_TAG = 0x0112, TYPE_LONG = 4 };
enum { TILE = 32 }; // A quarter turn reads down columns, and a tile keeps those rows in the cache.

int orientation_read(Bytes exif) {
    // Some writers carry JPEG's prefix over into PNG and WebP.
    if (exif.size >= 6 && memcmp(exif.data, "Exif\0", 6) == 0)
        exif = (Bytes){exif.data + 6, exif.size - 6};
    if (exif.size < TIFF_HEADER_BYTES)
        return ORIENTATION_UPRIGHT;
    const bool big_endian = exif.data[0] == 'M';
    const size_t directory = read_integer(exif.data + 4, 4, big_endian);
    if (directory > exif.size - 2)
        return ORIENTATION_UPRIGHT;
    const size_t count =
        MIN(read_integer(exif.data + directory, 2, big_endian), (exif.size - directory - 2) / ENTRY_BYTES);
    for (size_t i = 0; i < count; i++) {
        const uint8_t *entry = exif.data + directory + 2 + i * ENTRY_BYTES;
        if (read_integer(entry, 2, big_endian) != ORIENTATION_TAG)
            continue;
        const int value_bytes = read_integer(entry + 2, 2, big_endian) == TYPE_LONG ? 4 : 2;
        const uint32_t value = read_integer(entry + 8, value_bytes, big_endian);
        return value >= 1 && value <= 8 ? (int)value : ORIENTATION_UPRIGHT;
    }
    return ORIENTATION_UPRIGHT;
}

void orientation_undo_box(const OfframpImageInfo *image, OfframpDetection *box) {
    const bool flips[] = {orientation_reverses_right(image->orientation),
                          orientation_reverses_down(image->orientation)};
    const float width = (float)image->width, height = (float)image->height;
    const float across[] = {flips[0] ? width - box->x_max : box->x_min,
                            flips[0] ? width - box->x_min : box->x_max};
    const float down[] = {flips[1] ? height - box->y_max : box->y_min,
                          flips[1] ? height - box->y_min : box->y_max};
    const bool swapped = orientation_swaps_sides(image->orientation);
    const float *x = swapped ? down : across, *y = swapped ? across : down;
    *box = (OfframpDetection){.x_min = x[0],
                              .y_min = y[0],
                              .x_max = x[1],
                              .y_max = y[1],
                              .score = box->score,
                              .class_id = box->class_id};
}

void orientation_apply(int orientation, const uint8_t *stored, uint8_t *upright, int width, int height) {
    const bool swapped = orientation_swaps_sides(orientation);
    ptrdiff_t right = swapped ? 4 * (ptrdiff_t)height : 4, down = swapped ? 4 : 4 * (ptrdiff_t)width;
    if (orientation_reverses_right(orientation)) {
        stored += (width - 1) * right;
        right = -right;
    }
    if (orientation_reverses_down(orientation)) {
        stored += (height - 1) * down;
        down = -down;
    }
    for (int top = 0; top < height; top += TILE)
        for (int left = 0; left < width; left += TILE)
            for (ptrdiff_t y = top; y < MIN(top + TILE, height); y++)
                for (ptrdiff_t x = left; x < MIN(left + TILE, width); x++)
                    memcpy(upright + 4 * (y * width + x), stored + y * down + x * right, 4);
}
