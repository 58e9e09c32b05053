#include <spng.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "engine/vision/codec.h"
#include "engine/vision/scale.h"

enum {
    SIGNATURE_BYTES = 8,
    CHUNK_FRAME_BYTES = 12, // Length, type and checksum.
    HEADER_BYTES = 13,
    MAX_METADATA_BYTES = 32 << 20, // Text and colour profiles are compressed, and spng unpacks them.
};

static OfframpStatus probe(Bytes file, StoredImage *stored) {
    for (size_t at = SIGNATURE_BYTES; at + CHUNK_FRAME_BYTES <= file.size;) {
        const uint8_t *type = file.data + at + 4;
        const Bytes body = {type + 4, read_integer(file.data + at, 4, true)};
        if (body.size > file.size - at - CHUNK_FRAME_BYTES)
            break;
        if (at == SIGNATURE_BYTES) {
            if (memcmp(type, "IHDR", 4) != 0 || body.size != HEADER_BYTES)
                return FAIL(OFFRAMP_INVALID, "the PNG image does not start with its header");
            stored->width = read_integer(body.data, 4, true);
            stored->height = read_integer(body.data + 4, 4, true);
            const int depth = body.data[8], colours = body.data[9], interlacing = body.data[12];
            stored->can_reduce =
                depth == 8 && interlacing == SPNG_INTERLACE_NONE &&
                (colours == SPNG_COLOR_TYPE_TRUECOLOR || colours == SPNG_COLOR_TYPE_TRUECOLOR_ALPHA);
        }
        if (memcmp(type, "eXIf", 4) == 0)
            stored->exif = body;
        if (memcmp(type, "IEND", 4) == 0)
            return OFFRAMP_OK;
        at += CHUNK_FRAME_BYTES + body.size;
    }
    return FAIL_CUT_OFF("PNG", file);
}

// Takes the rows as they are stored, a band at a time. It returns spng's error.
static int decode_reduced(spng_ctx *png, int reduction, uint8_t *pixels) {
    struct spng_ihdr header;
    int error = spng_decode_image(png, NULL, 0, SPNG_FMT_PNG, SPNG_DECODE_PROGRESSIVE);
    if (error || (error = spng_get_ihdr(png, &header)))
        return error;
    const int width = (int)header.width, channels = header.color_type == SPNG_COLOR_TYPE_TRUECOLOR ? 3 : 4;
    const size_t row_bytes = (size_t)width * channels;
    uint8_t *rows = malloc(row_bytes * reduction);
    if (!rows)
        return SPNG_EMEM;
    PixelBand band = {rows, (ptrdiff_t)row_bytes, width, .channels = channels, scale_rows_best()};
    for (; !error; pixels += 4 * DIVIDE_UP(width, reduction)) {
        // The last row comes with SPNG_EOI.
        for (band.rows = 0; band.rows < reduction && !error; band.rows++)
            error = spng_decode_row(png, rows + band.rows * row_bytes, row_bytes);
        if (!error || error == SPNG_EOI)
            scale_average_band(&band, reduction, pixels);
    }
    free(rows);
    return error == SPNG_EOI ? 0 : error;
}

static OfframpStatus decode(Bytes file, int reduction, uint8_t *pixels, size_t pixel_bytes) {
    spng_ctx *png = spng_ctx_new(SPNG_CTX_IGNORE_ADLER32); // Each chunk's CRC covers the same bytes.
    if (!png)
        return FAIL_NO_MEMORY();
    spng_set_chunk_limits(png, MAX_METADATA_BYTES, MAX_METADATA_BYTES);
    spng_set_png_buffer(png, file.data, file.size);
    const int error = reduction > 1 ? decode_reduced(png, reduction, pixels)
                                    : spng_decode_image(png, pixels, pixel_bytes, SPNG_FMT_RGBA8, 0);
    spng_ctx_free(png);
    if (error == SPNG_EMEM)
        return FAIL_NO_MEMORY();
    return error ? FAIL(OFFRAMP_INVALID, "the PNG image cannot be read: %s", spng_strerror(error))
                 : OFFRAMP_OK;
}

const Codec png_codec = {"PNG", probe, .decode = decode};
