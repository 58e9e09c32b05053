// Holds an image to the limits, decodes it, and turns it upright.
#include "engine/vision/decode.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "engine/vision/codec.h"
#include "engine/vision/orientation.h"
#include "engine/vision/scale.h"

// One huge image must not hold its memory for ever.
enum { KEPT_BUFFER_BYTES = 16 << 20 };
// Only JPEG is decoded faster the more it is reduced. The others stop at this long side, so that one decoding
// serves every usual path.
enum { MAX_REDUCTION = 8, SHARED_LONG_SIDE = 640 };

typedef struct {
    uint8_t *bytes;
    size_t capacity;
} Buffer;

struct OfframpDecoder {
    Buffer stored, upright;
};

typedef struct {
    const Codec *codec;
    OfframpImageInfo info;
    size_t scratch_bytes, plane_bytes;
    bool can_reduce;
} Header;

static OfframpStatus probe(Bytes file, Header *header) {
    if (file.size > IMAGE_MAX_BYTES)
        return FAIL(OFFRAMP_TOO_LARGE, "the image is larger than the limit of %d MiB", IMAGE_MAX_BYTES >> 20);
    const Codec *codec;
    TRY(codec_find(file, &codec));
    StoredImage stored = {0};
    TRY(codec->probe(file, &stored));
    const long long width = stored.width, height = stored.height;
    if (width < 1 || height < 1)
        return FAIL(OFFRAMP_INVALID, "the %s image has no pixels", codec->name);
    if (MAX(width, height) > IMAGE_MAX_SIDE || width * height > IMAGE_MAX_PIXELS)
        return FAIL(OFFRAMP_TOO_LARGE, "the image is %lldx%lld; the limit is %d megapixels, and %d a side",
                    width, height, IMAGE_MAX_PIXELS / 1000000, IMAGE_MAX_SIDE);
    const int orientation = orientation_read(stored.exif);
    const bool swapped = orientation_swaps_sides(orientation);
    *header =
        (Header){codec,
                 {codec->name, (int)(swapped ? height : width), (int)(swapped ? width : height), orientation},
                 stored.scratch_bytes,
                 stored.plane_bytes,
                 stored.can_reduce};
    return OFFRAMP_OK;
}

OfframpStatus offramp_image_probe(const void *bytes, size_t size, OfframpImageInfo *info) {
    Header header;
    TRY(probe((Bytes){bytes, size}, &header));
    *info = header.info;
    return OFFRAMP_OK;
}

OfframpStatus offramp_decoder_create(OfframpDecoder **decoder) {
    *decoder = calloc(1, sizeof **decoder);
    return *decoder ? OFFRAMP_OK : FAIL_NO_MEMORY();
}

void offramp_decoder_free(OfframpDecoder *decoder) {
    if (!decoder)
        return;
    free(decoder->stored.bytes);
    free(decoder->upright.bytes);
    free(decoder);
}

static OfframpStatus buffer_fit(Buffer *buffer, size_t size) {
    if (size <= buffer->capacity && buffer->capacity <= MAX(2 * size, KEPT_BUFFER_BYTES))
        return OFFRAMP_OK;
    free(buffer->bytes);
    buffer->bytes = size ? malloc(size) : NULL;
    buffer->capacity = buffer->bytes ? size : 0;
    return buffer->capacity == size ? OFFRAMP_OK : FAIL_NO_MEMORY();
}

int decode_reduction(const OfframpImageInfo *info, int long_side) {
    if (long_side <= 0)
        return 1;
    if (strcmp(info->format, jpeg_codec.name) != 0)
        long_side = MAX(long_side, SHARED_LONG_SIDE);
    int reduction = 1;
    while (reduction < MAX_REDUCTION && MAX(info->width, info->height) / (2 * reduction) >= long_side)
        reduction *= 2;
    return reduction;
}

static size_t reduced_bytes(const OfframpImageInfo *info, int reduction) {
    return 4 * (size_t)DIVIDE_UP(info->width, reduction) * (size_t)DIVIDE_UP(info->height, reduction);
}

static size_t stored_bytes(const Header *header, int reduction) {
    return reduced_bytes(&header->info, header->can_reduce ? reduction : 1);
}

static size_t upright_bytes(const Header *header, int reduction) {
    return header->info.orientation == ORIENTATION_UPRIGHT ? 0 : reduced_bytes(&header->info, reduction);
}

size_t decode_memory(const void *bytes, size_t size, int long_side) {
    Header header;
    if (probe((Bytes){bytes, size}, &header) != OFFRAMP_OK)
        return 0;
    const int reduction = decode_reduction(&header.info, long_side);
    return stored_bytes(&header, reduction) + upright_bytes(&header, reduction) + header.scratch_bytes;
}

void decoder_trim(OfframpDecoder *decoder) {
    if (decoder->stored.capacity + decoder->upright.capacity <= KEPT_BUFFER_BYTES)
        return;
    free(decoder->stored.bytes);
    free(decoder->upright.bytes);
    *decoder = (OfframpDecoder){0};
}

// A file that its codec cannot reduce is reduced here, so that it gives the same pixels as one that can.
static OfframpStatus decode_stored(const Header *header, Bytes file, int reduction, uint8_t *pixels) {
    const int own_reduction = header->can_reduce ? reduction : 1;
    TRY(header->codec->decode(file, own_reduction, pixels, stored_bytes(header, reduction)));
    const OfframpImageInfo *info = &header->info;
    const bool swapped = orientation_swaps_sides(info->orientation);
    const int width = swapped ? info->height : info->width, height = swapped ? info->width : info->height;
    PixelBand band = {pixels, 4 * (ptrdiff_t)width, width, .channels = 4, scale_rows_best()};
    for (int top = 0; own_reduction != reduction && top < height; top += reduction) {
        band.rows = MIN(reduction, height - top);
        scale_average_band(&band, reduction, pixels);
        band.pixels += band.rows * band.stride;
        pixels += 4 * DIVIDE_UP(width, reduction);
    }
    return OFFRAMP_OK;
}

OfframpStatus offramp_decode(OfframpDecoder *decoder, const void *bytes, size_t size, int long_side,
                             OfframpImage *image) {
    const Bytes file = {bytes, size};
    Header header;
    TRY(probe(file, &header));
    const OfframpImageInfo info = header.info;
    const int reduction = decode_reduction(&info, long_side);
    const int width = DIVIDE_UP(info.width, reduction), height = DIVIDE_UP(info.height, reduction);
    const bool turned = info.orientation != ORIENTATION_UPRIGHT;
    TRY(buffer_fit(&decoder->stored, stored_bytes(&header, reduction)));
    TRY(buffer_fit(&decoder->upright, upright_bytes(&header, reduction)));
    TRY(decode_stored(&header, file, reduction, decoder->stored.bytes));
    if (turned)
        orientation_apply(info.orientation, decoder->stored.bytes, decoder->upright.bytes, width, height);
    *image = (OfframpImage){turned ? decoder->upright.bytes : decoder->stored.bytes, width, height,
                            4 * (ptrdiff_t)width};
    return OFFRAMP_OK;
}

OfframpStatus decode_recognise(const void *bytes, size_t size) {
    const Codec *codec;
    return codec_find((Bytes){bytes, size}, &codec);
}

static OfframpStatus decode_through_rgb(const Codec *codec, Bytes file, uint8_t *samples, YuvImage *image) {
    const size_t pixel_bytes = 4 * (size_t)image->width * (size_t)image->height;
    uint8_t *pixels = malloc(pixel_bytes);
    const OfframpStatus status = pixels ? codec->decode(file, 1, pixels, pixel_bytes) : FAIL_NO_MEMORY();
    if (status == OFFRAMP_OK)
        yuv_from_rgb(pixels, samples, image);
    free(pixels);
    return status;
}

OfframpStatus decode_planes(const void *bytes, size_t size, int most_pixels, YuvImage *image,
                            void **samples) {
    const Bytes file = {bytes, size};
    Header header;
    TRY(probe(file, &header));
    const OfframpImageInfo info = header.info;
    if (info.width * info.height > most_pixels)
        return FAIL(OFFRAMP_TOO_LARGE, "the frame is %dx%d; the limit is %d megapixels", info.width,
                    info.height, most_pixels / 1000000);
    const bool swapped = orientation_swaps_sides(info.orientation);
    *image = (YuvImage){.width = swapped ? info.height : info.width,
                        .height = swapped ? info.width : info.height,
                        .orientation = info.orientation,
                        .matrix = YUV_BT601,
                        .is_full_range = true};
    if (!(*samples = malloc(header.plane_bytes ? header.plane_bytes : 3 * (size_t)info.width * info.height)))
        return FAIL_NO_MEMORY();
    const OfframpStatus status = header.plane_bytes
                                     ? header.codec->decode_planes(file, *samples, image->planes)
                                     : decode_through_rgb(header.codec, file, *samples, image);
    if (status != OFFRAMP_OK)
        free(*samples);
    return status;
}
