// BMP: palettes, run lengths, 16, 24 and 32 bits, bit fields, either row order, and OS/2's short header.
#include "engine/vision/bmp.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "engine/vision/codec.h"
#include "engine/vision/scale.h"

enum { FILE_HEADER_BYTES = 14, OS2_HEADER_BYTES = 12, INFO_HEADER_BYTES = 40 };
enum { UNCOMPRESSED, RUNS_8, RUNS_4, BIT_FIELDS };
enum { END_OF_ROW, END_OF_IMAGE, SKIP }; // What a run of no pixels means. A larger number counts bare pixels.

typedef struct {
    int64_t width, height; // The height is negative if the top row comes first.
    int bits;
    bool has_runs;
    size_t rows_at, row_bytes;
    uint32_t masks[3];       // From 16 bits up.
    uint8_t palette[256][4]; // Up to 8 bits.
} Bitmap;

static uint32_t field(Bytes file, size_t at, int count) {
    return at + count <= file.size ? read_integer(file.data + at, count, false) : 0;
}

static void read_colours(Bytes file, size_t header_bytes, uint32_t compression, Bitmap *bitmap) {
    const size_t entry_bytes = header_bytes == OS2_HEADER_BYTES ? 3 : 4;
    for (int channel = 0; channel < 3; channel++) {
        const int from_blue = 2 - channel;
        if (compression == BIT_FIELDS)
            bitmap->masks[channel] = field(file, FILE_HEADER_BYTES + INFO_HEADER_BYTES + 4 * channel, 4);
        else
            bitmap->masks[channel] = bitmap->bits == 16 ? 0x1Fu << 5 * from_blue : 0xFFu << 8 * from_blue;
        for (int i = 0; bitmap->bits <= 8 && i < 1 << bitmap->bits; i++)
            bitmap->palette[i][channel] =
                field(file, FILE_HEADER_BYTES + header_bytes + i * entry_bytes + from_blue, 1);
    }
}

static OfframpStatus read_header(Bytes file, Bitmap *bitmap) {
    const size_t header_bytes = field(file, FILE_HEADER_BYTES, 4);
    if (FILE_HEADER_BYTES + MAX(header_bytes, OS2_HEADER_BYTES) > file.size)
        return FAIL_CUT_OFF("BMP", file);
    const bool os2 = header_bytes == OS2_HEADER_BYTES;
    *bitmap = (Bitmap){.width = os2 ? field(file, 18, 2) : field(file, 18, 4),
                       .height = (int32_t)(os2 ? field(file, 20, 2) : field(file, 22, 4)),
                       .bits = (int)field(file, os2 ? 24 : 28, 2),
                       .rows_at = field(file, 10, 4)};
    const uint32_t compression = os2 ? UNCOMPRESSED : field(file, 30, 4);
    const int bits = bitmap->bits;
    bitmap->has_runs = (compression == RUNS_8 && bits == 8) || (compression == RUNS_4 && bits == 4);
    if (compression != UNCOMPRESSED && compression != BIT_FIELDS && !bitmap->has_runs)
        return FAIL(OFFRAMP_UNSUPPORTED, "the BMP image has a rare compression; send it as PNG");
    if (bits != 1 && bits != 4 && bits != 8 && bits != 16 && bits != 24 && bits != 32)
        return FAIL(OFFRAMP_INVALID, "the BMP image claims %d bits a pixel", bits);
    bitmap->row_bytes = DIVIDE_UP(bitmap->width * bits, 32) * 4;
    const double needed =
        bitmap->has_runs ? field(file, 34, 4) : (double)bitmap->row_bytes * (double)llabs(bitmap->height);
    if (bitmap->rows_at > file.size || needed > (double)(file.size - bitmap->rows_at))
        return FAIL_CUT_OFF("BMP", file);
    read_colours(file, header_bytes, compression, bitmap);
    return OFFRAMP_OK;
}

static bool has_byte_channels(const Bitmap *bitmap) {
    int found = 0;
    for (int channel = 0; channel < 3; channel++)
        for (int shift = 0; shift < bitmap->bits; shift += 8)
            found += bitmap->masks[channel] == 0xFFu << shift;
    return bitmap->bits >= 24 && found == 3;
}

static OfframpStatus probe(Bytes file, StoredImage *stored) {
    Bitmap bitmap;
    TRY(read_header(file, &bitmap));
    *stored = (StoredImage){
        .width = bitmap.width, .height = llabs(bitmap.height), .can_reduce = has_byte_channels(&bitmap)};
    return OFFRAMP_OK;
}

static const uint8_t *colour_at(const Bitmap *bitmap, const uint8_t *indices, int64_t x) {
    const int64_t bit = x * bitmap->bits;
    return bitmap->palette[indices[bit / 8] >> (8 - bitmap->bits - bit % 8) & ((1 << bitmap->bits) - 1)];
}

static void decode_indexed_row(const Bitmap *bitmap, const uint8_t *row, uint8_t *to) {
    for (int64_t x = 0; x < bitmap->width; x++)
        memcpy(to + 4 * x, colour_at(bitmap, row, x), 4);
}

static uint8_t *upright_row(const Bitmap *bitmap, uint8_t *pixels, int64_t stored_row) {
    return pixels + 4 * bitmap->width * (bitmap->height < 0 ? stored_row : bitmap->height - 1 - stored_row);
}

// Pixels that are skipped stay black. Some writers code a row's padding too, which is dropped.
static OfframpStatus decode_runs(Bytes file, const Bitmap *bitmap, uint8_t *pixels) {
    size_t at = bitmap->rows_at;
    for (int64_t x = 0, y = 0; y < llabs(bitmap->height);) {
        if (at + 2 > file.size)
            return FAIL_CUT_OFF("BMP", file);
        const int run = file.data[at], code = file.data[at + 1];
        const int bare = run == 0 && code > SKIP ? code : 0;
        const uint8_t *indices = file.data + at + (run ? 1 : 2);
        at += 2 + (run == 0 && code == SKIP ? 2 : DIVIDE_UP(bare * bitmap->bits, 16) * 2);
        if (at > file.size)
            return FAIL_CUT_OFF("BMP", file);
        if (run || bare) {
            uint8_t *row = upright_row(bitmap, pixels, y);
            for (int i = 0; i < run + bare && x < bitmap->width; i++, x++)
                memcpy(row + 4 * x, colour_at(bitmap, indices, run ? i % (8 / bitmap->bits) : i), 4);
        } else if (code == END_OF_IMAGE) {
            break;
        } else {
            x = code == SKIP ? x + indices[0] : 0;
            y += code == SKIP ? indices[1] : 1;
        }
    }
    return OFFRAMP_OK;
}

static void decode_masked_row(const Bitmap *bitmap, const uint8_t *row, uint8_t *to) {
    const int bytes = bitmap->bits / 8;
    for (int channel = 0; channel < 3; channel++) {
        const uint32_t mask = bitmap->masks[channel];
        for (int64_t x = 0; x < bitmap->width; x++) {
            const uint64_t value = read_integer(row + x * bytes, bytes, false) & mask;
            to[4 * x + channel] = value * 255 / MAX(mask, 1);
        }
    }
}

// With four bytes to a pixel, `to` may be `from`.
static void order_channels(const uint32_t masks[3], const uint8_t *from, int bytes, int count, uint8_t *to) {
    const int red = __builtin_ctz(masks[0]) / 8, green = __builtin_ctz(masks[1]) / 8,
              blue = __builtin_ctz(masks[2]) / 8;
    if (from == to && red == 0 && green == 1 && blue == 2)
        return;
    for (int x = 0; x < count; x++, from += bytes, to += 4)
        memcpy(to, &(uint32_t){htole32(from[red] | from[green] << 8 | from[blue] << 16)}, 4);
}

// Rows are averaged straight from the file, and their channels are put in order once they are fewer.
static void decode_bytes(Bytes file, const Bitmap *bitmap, int reduction, uint8_t *pixels) {
    const int height = (int)llabs(bitmap->height), width = (int)DIVIDE_UP(bitmap->width, reduction);
    const ptrdiff_t stride =
        bitmap->height < 0 ? (ptrdiff_t)bitmap->row_bytes : -(ptrdiff_t)bitmap->row_bytes;
    const uint8_t *top_row =
        file.data + bitmap->rows_at + (stride < 0 ? (height - 1) * bitmap->row_bytes : 0);
    PixelBand band = {.stride = stride, (int)bitmap->width, .channels = bitmap->bits / 8, scale_rows_best()};
    for (int top = 0; top < height; top += reduction, pixels += 4 * width) {
        band.pixels = top_row + top * stride;
        band.rows = MIN(reduction, height - top);
        if (reduction == 1) {
            order_channels(bitmap->masks, band.pixels, band.channels, width, pixels);
        } else {
            scale_average_band(&band, reduction, pixels);
            order_channels(bitmap->masks, pixels, 4, width, pixels);
        }
    }
}

static OfframpStatus decode(Bytes file, int reduction, uint8_t *pixels, size_t pixel_bytes) {
    Bitmap bitmap;
    TRY(read_header(file, &bitmap));
    if (has_byte_channels(&bitmap)) {
        decode_bytes(file, &bitmap, reduction, pixels);
        return OFFRAMP_OK;
    }
    memset(pixels, 0, pixel_bytes);
    if (bitmap.has_runs)
        return decode_runs(file, &bitmap, pixels);
    for (int64_t y = 0; y < llabs(bitmap.height); y++)
        (bitmap.bits <= 8 ? decode_indexed_row : decode_masked_row)(
            &bitmap, file.data + bitmap.rows_at + y * bitmap.row_bytes, upright_row(&bitmap, pixels, y));
    return OFFRAMP_OK;
}

const Codec bmp_codec = {"BMP", probe, .decode = decode};

enum { WRAPPED_ROWS_AT = FILE_HEADER_BYTES + INFO_HEADER_BYTES + 3 * 4 };

size_t bmp_wrapped_bytes(int width, int height) {
    return WRAPPED_ROWS_AT + ROUND_UP((size_t)width * 3, 4) * height;
}

void bmp_wrap(const uint8_t *rgb, int width, int height, uint8_t *file) {
    const size_t row_bytes = (size_t)width * 3, stride = ROUND_UP(row_bytes, 4);
    uint8_t *rows = memmove(file + WRAPPED_ROWS_AT, rgb, row_bytes * height);
    for (int y = height - 1; stride > row_bytes && y >= 0; y--) {
        memmove(rows + y * stride, rows + y * row_bytes, row_bytes);
        memset(rows + y * stride + row_bytes, 0, stride - row_bytes);
    }
    memset(file, 0, WRAPPED_ROWS_AT);
    // The masks say that red comes first, and a negative height that the top row does.
    const int32_t fields[][2] = {
        {0, 'B' | 'M' << 8}, {10, WRAPPED_ROWS_AT}, {14, INFO_HEADER_BYTES}, {18, width},
        {22, -height},       {26, 1 | 24 << 16},    {30, BIT_FIELDS},        {54, 0xFF},
        {58, 0xFF00},        {62, 0xFF0000}};
    for (int i = 0; i < COUNT_OF(fields); i++)
        for (int byte = 0; byte < 4; byte++)
            file[fields[i][0] + byte] = (uint8_t)((uint32_t)fields[i][1] >> 8 * byte);
}
