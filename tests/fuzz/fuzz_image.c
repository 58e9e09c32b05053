// Telling an image's format, its header, EXIF, our own decoding of BMP, and the parts of an MJPEG stream.
#include <stdlib.h>
#include <string.h>

#include "engine/vision/decode.h"
#include "engine/vision/orientation.h"
#include "tests/fuzz/harness.h"
#include "video/module/stills.h"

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

static int give_bytes(void *context, uint8_t *to, int room) {
    Bytes *left = context;
    const size_t size = MIN(left->size, (size_t)room);
    memcpy(to, left->data, size);
    *left = (Bytes){left->data + size, left->size - size};
    return size ? (int)size : AVERROR_EOF;
}

static void check_parts(Bytes left) {
    enum { BUFFER_BYTES = 32, END_MARKER_BYTES = 2 };
    const Bytes whole = left;
    AVIOContext *body =
        avio_alloc_context(av_malloc(BUFFER_BYTES), BUFFER_BYTES, 0, &left, give_bytes, NULL, NULL);
    AVPacket *packet = av_packet_alloc();
    Stills stills = {.is_multipart = true};
    for (size_t count = 0; stills_read(&stills, body, packet) >= 0; av_packet_unref(packet)) {
        // Reading goes forward, and a frame is a piece of the body but for the end marker that it is given.
        REQUIRE(++count <= whole.size);
        REQUIRE(packet->size <= END_MARKER_BYTES ||
                memmem(whole.data, whole.size, packet->data, (size_t)packet->size - END_MARKER_BYTES));
    }
    av_packet_free(&packet);
    av_free(body->buffer);
    avio_context_free(&body);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size > 0 && *data == '-')
        check_parts((Bytes){data, size});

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
