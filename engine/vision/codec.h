// What each image format provides to decode.c.
#ifndef OFFRAMP_ENGINE_VISION_CODEC_H
#define OFFRAMP_ENGINE_VISION_CODEC_H

#include "base/fail.h"
#include "engine/vision/yuv.h"

typedef struct {
    const uint8_t *data;
    size_t size;
} Bytes;

// The image as it is stored, before any rotation.
typedef struct {
    int64_t width, height;
    Bytes exif;           // Empty if there is none.
    size_t scratch_bytes; // What the codec holds for the whole image, beside the pixels.
    size_t plane_bytes;   // 0 unless it holds planes that a YuvImage can describe.
    bool can_reduce;      // The codec can give it reduced, and never hold its pixels at full size.
} StoredImage;

typedef struct {
    const char *name;
    // Fails if the file is cut off, so that no work is spent on it.
    OfframpStatus (*probe)(Bytes file, StoredImage *stored);
    // Fills `pixels` with rows that have no padding, from a file that `probe` accepted. `reduction`
    // is 1 unless the file `can_reduce`.
    OfframpStatus (*decode)(Bytes file, int reduction, uint8_t *pixels, size_t pixel_bytes);
    // Lays out and fills such planes in `samples`.
    OfframpStatus (*decode_planes)(Bytes file, uint8_t *samples, YuvPlane planes[3]);
} Codec;

extern const Codec jpeg_codec, png_codec, webp_codec, bmp_codec;

// Tells the format by the first bytes. A failure says what the file is instead.
OfframpStatus codec_find(Bytes file, const Codec **codec);

#define FAIL_CUT_OFF(format, file)                                                                           \
    FAIL(OFFRAMP_INVALID, "the " format " image is cut off after %zu bytes", (file).size)

// An unsigned integer of up to four bytes.
static inline uint32_t read_integer(const uint8_t *bytes, int count, bool big_endian) {
    uint32_t value = 0;
    for (int i = 0; i < count; i++)
        value = value << 8 | bytes[big_endian ? i : count - 1 - i];
    return value;
}

#endif
