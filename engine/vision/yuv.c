// Colour conversion is linear but for clipping, so it comes after scaling, when few pixels are left.
#include "engine/vision/yuv.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "engine/vision/orientation.h"
#include "engine/vision/scale.h"
#include "engine/vision/yuv_rows.h"

enum { SUM_SAMPLES = 4096 };

typedef struct {
    const YuvImage *image;
    const ScaleRows *rows;
    const YuvRows *yuv_rows;
    ColourMatrix colours;
    // Where the first stored pixel goes, and the steps that follow a stored row and a stored column.
    uint8_t *origin;
    ptrdiff_t along, across;
} Conversion;

OfframpImageInfo yuv_info(const YuvImage *image) {
    const bool swapped = orientation_swaps_sides(image->orientation);
    return (OfframpImageInfo){"video", swapped ? image->height : image->width,
                              swapped ? image->width : image->height, image->orientation};
}

// The samples that cover `count` pixels from `first`.
static int samples_over(int first, int count, int shift) {
    return ((first + count - 1) >> shift) - (first >> shift) + 1;
}

static const uint8_t *sample_at(const YuvPlane *plane, int x, int y) {
    return plane->samples + (y >> plane->shift_y) * plane->stride + (x >> plane->shift_x);
}

size_t yuv_bytes(const YuvImage *image) {
    size_t bytes = 0;
    for (const YuvPlane *plane = image->planes; plane < image->planes + 3; plane++)
        bytes += (size_t)samples_over(image->left, image->width, plane->shift_x) *
                 (size_t)samples_over(image->top, image->height, plane->shift_y);
    return bytes;
}

YuvImage yuv_crop(const YuvImage *image, int x, int y, int width, int height) {
    const OfframpImageInfo whole = yuv_info(image);
    if (orientation_reverses_right(image->orientation))
        x = whole.width - x - width;
    if (orientation_reverses_down(image->orientation))
        y = whole.height - y - height;
    const bool swapped = orientation_swaps_sides(image->orientation);
    YuvImage part = *image;
    part.left += swapped ? y : x;
    part.top += swapped ? x : y;
    part.width = swapped ? height : width;
    part.height = swapped ? width : height;
    return part;
}

OfframpStatus yuv_keep(YuvImage *image, Region *region) {
    // The copy starts on a sample of every plane.
    const YuvPlane *chroma = &image->planes[1];
    const int left = image->left % (1 << chroma->shift_x), top = image->top % (1 << chroma->shift_y);
    for (YuvPlane *plane = image->planes; plane < image->planes + 3; plane++) {
        const int columns = samples_over(0, left + image->width, plane->shift_x);
        const int rows = samples_over(0, top + image->height, plane->shift_y);
        const uint8_t *first = sample_at(plane, image->left - left, image->top - top);
        uint8_t *copy = region_alloc(region, rows, columns);
        if (!copy)
            return FAIL_NO_MEMORY();
        for (ptrdiff_t y = 0; y < rows; y++)
            memcpy(copy + y * columns, first + y * plane->stride, columns);
        plane->samples = copy;
        plane->stride = columns;
    }
    image->left = left;
    image->top = top;
    return OFFRAMP_OK;
}

// Each of `count` means is over `block` pixels, the first of them `phase` pixels into the first sum.
static inline void take_means(const uint16_t *sums, int phase, int shift, int block, int rows, int count,
                              uint8_t *to) {
    const uint64_t share = (UINT64_C(1) << 32) / (uint64_t)(block * rows);
    for (int i = 0; i < count; i++) {
        uint32_t total = 0;
#pragma GCC unroll 4
        for (int x = 0; x < block; x++)
            total += sums[(phase + i * block + x) >> shift];
        to[4 * i] = (uint8_t)((total * share + (UINT64_C(1) << 31)) >> 32);
    }
}

// The usual blocks hold a few whole samples, and a loop that knows how many is several times faster.
static void take_means_fast(const uint16_t *sums, int phase, int shift, int block, int rows, int count,
                            uint8_t *to) {
    const int samples = phase == 0 && block % (1 << shift) == 0 ? block >> shift : 0;
    if (samples == 1)
        take_means(sums, 0, 0, 1, rows, count, to);
    else if (samples == 2)
        take_means(sums, 0, 0, 2, rows, count, to);
    else if (samples == 4)
        take_means(sums, 0, 0, 4, rows, count, to);
    else
        take_means(sums, phase, shift, block, rows, count, to);
}

static void average_plane(const ScaleRows *loops, const YuvPlane *plane, const ScaleBand *band, uint8_t *to) {
    const int rows = samples_over(band->top, band->rows, plane->shift_y), block = band->block;
    const int batch = MAX(SUM_SAMPLES / block, 1) * block;
    for (int left = band->left; left < band->end; left += batch) {
        const int count = MIN(MIN(batch, SUM_SAMPLES), band->end - left), shift = plane->shift_x;
        _Alignas(32) uint16_t sums[SUM_SAMPLES];
        loops->sum(sample_at(plane, left, band->top), plane->stride, rows, samples_over(left, count, shift),
                   sums);
        const int whole = count / block, rest = count % block, phase = left % (1 << shift);
        take_means_fast(sums, phase, shift, block, rows, whole, to);
        to += 4 * whole;
        if (rest) {
            take_means(sums, phase + whole * block, shift, rest, rows, 1, to);
            to += 4;
        }
    }
}

static void read_band(const void *context, const ScaleBand *band, uint8_t *to) {
    const Conversion *conversion = context;
    const YuvImage *image = conversion->image;
    const ScaleBand stored = {image->left + band->left, image->left + band->end, band->block,
                              image->top + band->top, band->rows};
    if (band->block == 1 && band->rows == 1) {
        const uint8_t *rows[3];
        for (int i = 0; i < 3; i++)
            rows[i] = sample_at(&image->planes[i], 0, stored.top);
        conversion->yuv_rows->interleave(rows, image->planes[1].shift_x, stored.left, stored.end, to);
        return;
    }
    for (int i = 0; i < 3; i++)
        average_plane(conversion->rows, &image->planes[i], &stored, to + i);
}

static inline uint32_t to_byte(float value) {
    value = value > 0 ? value : 0;
    return (uint32_t)(int32_t)(value < 255 ? value : 255);
}

static void write_row(const void *context, uint32_t *pixels, int left, int y, int count) {
    const Conversion *conversion = context;
    conversion->yuv_rows->convert(&conversion->colours, pixels, count);
    const ptrdiff_t along = conversion->along;
    uint8_t *to = conversion->origin + y * conversion->across + left * along;
    if (along == 4)
        memcpy(to, pixels, 4 * (size_t)count);
    else
        for (int x = 0; x < count; x++)
            memcpy(to + x * along, &pixels[x], 4);
}

// ITU-T H.273, equations 38 to 40, solved for red, green and blue.
static ColourMatrix colours_of(const YuvImage *image) {
    static const float red_and_blue[][2] = {
        [YUV_BT601] = {0.299f, 0.114f}, [YUV_BT709] = {0.2126f, 0.0722f}, [YUV_BT2020] = {0.2627f, 0.0593f}};
    const float red = red_and_blue[image->matrix][0], blue = red_and_blue[image->matrix][1];
    const float green = 1 - red - blue, gain = image->is_full_range ? 1 : 255.f / 224;
    const float red_v = 2 * (1 - red) * gain, blue_u = 2 * (1 - blue) * gain;
    const float luma = image->is_full_range ? 1 : 255.f / 219;
    const float gains[3][3] = {
        {luma, 0, red_v}, {luma, -blue_u * blue / green, -red_v * red / green}, {luma, blue_u, 0}};
    const int zeros[3] = {image->is_full_range ? 0 : 16, 128, 128};
    ColourMatrix matrix;
    for (int i = 0; i < 3; i++) {
        matrix.offsets[i] = 1 << (COLOUR_BITS - 1);
        for (int j = 0; j < 3; j++) {
            matrix.gains[i][j] = (int16_t)lroundf(gains[i][j] * (1 << COLOUR_BITS));
            matrix.offsets[i] -= matrix.gains[i][j] * zeros[j];
        }
    }
    return matrix;
}

void yuv_from_rgb(const uint8_t *pixels, uint8_t *samples, YuvImage *image) {
    const size_t count = (size_t)image->width * (size_t)image->height;
    for (size_t i = 0; i < count; i++, pixels += 4) {
        const float red = pixels[0], green = pixels[1], blue = pixels[2];
        const float luma = 0.299f * red + 0.587f * green + 0.114f * blue;
        samples[i] = (uint8_t)to_byte(luma + 0.5f);
        samples[count + i] = (uint8_t)to_byte((blue - luma) / 1.772f + 128.5f);
        samples[2 * count + i] = (uint8_t)to_byte((red - luma) / 1.402f + 128.5f);
    }
    for (int i = 0; i < 3; i++)
        image->planes[i] = (YuvPlane){samples + i * count, .stride = image->width};
}

void yuv_scale(const YuvImage *from, uint8_t *to, ptrdiff_t stride, int width, int height) {
    uint8_t *origin = to;
    ptrdiff_t right = 4, down = stride;
    if (orientation_reverses_right(from->orientation)) {
        origin += (width - 1) * right;
        right = -right;
    }
    if (orientation_reverses_down(from->orientation)) {
        origin += (height - 1) * down;
        down = -down;
    }
    const bool swapped = orientation_swaps_sides(from->orientation);
    const Conversion conversion = {from,   scale_rows_best(),      yuv_rows_best(),       colours_of(from),
                                   origin, swapped ? down : right, swapped ? right : down};
    scale_through(&(ScalePipe){from->width, from->height, read_band, write_row, &conversion},
                  swapped ? height : width, swapped ? width : height);
}

OfframpStatus yuv_to_image(const YuvImage *from, int long_side, Region *region, OfframpImage *image) {
    const OfframpImageInfo info = yuv_info(from);
    const double scale = fmin((double)long_side / MAX(info.width, info.height), 1);
    const int width = MAX((int)lround(info.width * scale), 1),
              height = MAX((int)lround(info.height * scale), 1);
    uint8_t *pixels = region_alloc(region, (size_t)width * (size_t)height, 4);
    if (!pixels)
        return FAIL_NO_MEMORY();
    *image = (OfframpImage){pixels, width, height, 4 * (ptrdiff_t)width};
    yuv_scale(from, pixels, image->stride, width, height);
    return OFFRAMP_OK;
}
