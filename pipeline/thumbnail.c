#include "pipeline/thumbnail.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "engine/vision/scale_rows.h"

// A block is read on at most four rows, so a large picture costs little more than a small one. Its sum fits
// 16 bits.
enum { MOST_ROWS_SHIFT = 2, MOST_BLOCK_SHIFT = 6, BATCH = 2048 };

typedef struct {
    int across, down; // A block is 2 to the power of these samples of its plane.
} BlockShifts;

static BlockShifts shifts_of(const YuvImage *picture, int index, double block) {
    const YuvPlane *plane = &picture->planes[index];
    const int shift = (int)lround(log2(block)) + (index > 0);
    return (BlockShifts){CLAMP(shift - plane->shift_x, 0, MOST_BLOCK_SHIFT),
                         CLAMP(shift - plane->shift_y, 0, MOST_BLOCK_SHIFT)};
}

static void add_pairs(const uint16_t *restrict from, int pairs, uint16_t *restrict to) {
    for (int i = 0; i < pairs; i += THUMBNAIL_LANES)
        for (int lane = 0; lane < THUMBNAIL_LANES; lane++)
            to[i + lane] = from[2 * (i + lane)] + from[2 * (i + lane) + 1];
}

static void divide(const uint16_t *restrict from, int count, int shift, uint8_t *restrict to) {
    const uint16_t half = (uint16_t)(1 << shift >> 1);
    for (int i = 0; i < count; i += THUMBNAIL_LANES)
        for (int lane = 0; lane < THUMBNAIL_LANES; lane++)
            to[i + lane] = (uint8_t)((uint16_t)(from[i + lane] + half) >> (shift & 15));
}

static void fill(const ThumbnailPlane *to, const YuvImage *picture, const YuvPlane *from,
                 BlockShifts shifts) {
    const ScaleRows *loops = scale_rows_best();
    const int rows_shift = MIN(shifts.down, MOST_ROWS_SHIFT), batch = BATCH >> shifts.across;
    const uint8_t *corner =
        from->samples + (picture->top >> from->shift_y) * from->stride + (picture->left >> from->shift_x);
    _Alignas(32) uint16_t sums[2][BATCH] = {0};
    for (ptrdiff_t y = 0; y < to->rows; y++) {
        uint8_t *row = to->samples + y * to->stride;
        for (int x = 0; x < to->columns; x += batch) {
            const int count = MIN(batch, to->columns - x);
            loops->sum(corner + (y << shifts.down) * from->stride + (x << shifts.across),
                       from->stride * (1 << (shifts.down - rows_shift)), 1 << rows_shift,
                       count << shifts.across, sums[shifts.across % 2]);
            for (int left = shifts.across; left > 0; left--)
                add_pairs(sums[left % 2], count << (left - 1), sums[(left - 1) % 2]);
            divide(sums[0], count, shifts.across + rows_shift, row + x);
        }
        memset(row + to->columns, 0, (size_t)(to->stride - to->columns));
    }
}

OfframpStatus thumbnail_take(Thumbnail *thumbnail, const YuvImage *picture, double block) {
    size_t size = 0, starts[3];
    for (int i = 0; i < 3; i++) {
        ThumbnailPlane *plane = &thumbnail->planes[i];
        const BlockShifts shifts = shifts_of(picture, i, block);
        plane->block_width = 1 << (shifts.across + picture->planes[i].shift_x);
        plane->block_height = 1 << (shifts.down + picture->planes[i].shift_y);
        plane->columns = picture->width / plane->block_width;
        plane->rows = picture->height / plane->block_height;
        plane->stride = ROUND_UP(plane->columns, THUMBNAIL_LANES);
        starts[i] = size;
        size += (size_t)plane->stride * (size_t)plane->rows;
    }
    if (size != thumbnail->size || !thumbnail->bytes) {
        free(thumbnail->bytes);
        thumbnail->size = size;
        if (!(thumbnail->bytes = malloc(size + 1)))
            return FAIL_NO_MEMORY();
    }
    for (int i = 0; i < 3; i++) {
        thumbnail->planes[i].samples = thumbnail->bytes + starts[i];
        fill(&thumbnail->planes[i], picture, &picture->planes[i], shifts_of(picture, i, block));
    }
    return OFFRAMP_OK;
}

void thumbnail_free(Thumbnail *thumbnail) {
    free(thumbnail->bytes);
    *thumbnail = (Thumbnail){0};
}

bool thumbnails_match(const Thumbnail *a, const Thumbnail *b) {
    for (int i = 0; i < 3; i++) {
        const ThumbnailPlane *one = &a->planes[i], *other = &b->planes[i];
        if (one->columns != other->columns || one->rows != other->rows ||
            one->block_width != other->block_width || one->block_height != other->block_height)
            return false;
    }
    return a->bytes && b->bytes;
}
