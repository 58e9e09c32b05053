// decode_image FILE LONG_SIDE [WIDTH HEIGHT]
//
// Decodes an image, and scales it if a size is given. A LONG_SIDE of -1 decodes it as a camera's frame. It
// prints a line with the upright size, the size that follows and the memory that decoding was said to take,
// and then the pixels. A refusal exits with 2.
#include <stdio.h>
#include <stdlib.h>

#include "base/fail.h"
#include "engine/vision/decode.h"
#include "engine/vision/scale.h"
#include "profiler/photo.h"

static int number(const char *text) {
    return (int)strtol(text, NULL, 10);
}

static OfframpStatus decode_as_video(const Frame *frame, Region *region, OfframpImage *image) {
    YuvImage planes;
    void *samples;
    TRY(decode_planes(frame->bytes, frame->size, IMAGE_MAX_PIXELS, &planes, &samples));
    const OfframpStatus status = yuv_to_image(&planes, IMAGE_MAX_SIDE, region, image);
    free(samples);
    return status;
}

static OfframpStatus print_image(Region *region, OfframpDecoder *decoder, int argc, char **argv) {
    Frame frame;
    OfframpImage image;
    const int long_side = number(argv[2]);
    TRY(photo_read(region, argv[1], &frame));
    TRY(long_side < 0 ? decode_as_video(&frame, region, &image)
                      : offramp_decode(decoder, frame.bytes, frame.size, long_side, &image));
    if (argc == 5) {
        const int width = number(argv[3]), height = number(argv[4]);
        uint8_t *scaled = region_alloc(region, (size_t)width * height, 4);
        image_scale(&image, scaled, 4 * width, width, height);
        image = (OfframpImage){scaled, width, height, 4 * width};
    }
    printf("%d %d %d %d %zu\n", frame.info.width, frame.info.height, image.width, image.height,
           decode_memory(frame.bytes, frame.size, long_side));
    fwrite(image.pixels, image.stride, image.height, stdout);
    return OFFRAMP_OK;
}

int main(int argc, char **argv) {
    OfframpDecoder *decoder;
    if (argc < 3 || offramp_decoder_create(&decoder) != OFFRAMP_OK)
        return EXIT_FAILURE;
    Region region = {0};
    const OfframpStatus status = print_image(&region, decoder, argc, argv);
    region_free(&region);
    offramp_decoder_free(decoder);
    if (status == OFFRAMP_OK)
        return EXIT_SUCCESS;
    fputs(offramp_error(), stderr);
    return 2;
}
