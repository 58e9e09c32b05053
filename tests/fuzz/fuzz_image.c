// Telling an image's format, its header, EXIF, and our own decoding of BMP.
#include <stdlib.h>
#include <string.h>

#include "engine/vision/decode.h"
#include "engine/vision/orientation.h"
#include "tests/fuzz/harness.h"

// Larger images only spend time in the codecs' libraries.
enum { MOST_PIXELS = 1 << 14 };

static void check_decoding(const uint8_t *data, size_t size, const OfframpImageInfo *info, int long_side) {
    OfframpDecoder *decoder;
    OfframpImage image;
    REQUIRE(ACCEPTS(offramp_decoder_create(&decoder)));
    if (ACCEPTS(offramp_decode(decoder, data, size, long_side, &image))) {
        const int reduction = decode_reduction(info, long_side);
        REQUIRE(image.width == DIVIDE_UP(info->width, reduction));
        REQUIRE(image.height == DIVIDE_UP(info->height, reduction));
        const size_t bytes = (size_t)image.stride * (size_t)image.height;
        REQUIRE(bytes <= decode_memory(data, size, long_side));
        static uint8_t copy[4 * MOST_PIXELS];
        REQUIRE(bytes <= sizeof copy);
        memcpy(copy, image.pixels, bytes);
        // What the buffer held before must not show through.
        memset((uint8_t *)image.pixels, 0x5A, bytes);
        REQUIRE(ACCEPTS(offramp_decode(decoder, data, size, long_side, &image)));
        REQUIRE(memcmp(copy, image.pixels, bytes) == 0);
    }
    offramp_decoder_free(decoder);
}

// As the frames of an MJPEG camera are decoded.
static void check_planes(const uint8_t *data, size_t size, const OfframpImageInfo *info) {
    YuvImage image;
    void *samples;
    if (!ACCEPTS(decode_planes(data, size, MOST_PIXELS, &image, &samples)))
        return;
    REQUIRE(yuv_info(&image).width == info->width && yuv_info(&image).height == info->height);
    Region region = {0};
    REQUIRE(ACCEPTS(yuv_keep(&image, &region)));
    region_free(&region);
    free(samples);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    // Inside an image, a read past the end of the EXIF block would go unseen.
    const int orientation = orientation_read((Bytes){data, size});
    REQUIRE(orientation >= 1 && orientation <= 8);

    OfframpImageInfo info;
    if (!ACCEPTS(offramp_image_probe(data, size, &info))) {
        REQUIRE(decode_memory(data, size, 0) == 0);
        return 0;
    }
    REQUIRE(MIN(info.width, info.height) >= 1 && MAX(info.width, info.height) <= IMAGE_MAX_SIDE);
    REQUIRE((int64_t)info.width * info.height <= IMAGE_MAX_PIXELS);
    REQUIRE(info.orientation >= 1 && info.orientation <= 8);
    if (info.width * info.height <= MOST_PIXELS)
        check_decoding(data, size, &info, (int)(size % 4) * 2);
    if (size % 2)
        check_planes(data, size, &info);
    return 0;
}
