#include "engine/vision/jpeg.h"
#include "engine/vision/jpeg_errors.h"

enum { WRITE_QUALITY = 90 };

static OfframpStatus write_with(j_compress_ptr jpeg, const OfframpImage *image, FILE *file) {
    if (setjmp(((JpegErrors *)jpeg->err)->exit))
        return OFFRAMP_SYSTEM;
    jpeg_create_compress(jpeg);
    jpeg_stdio_dest(jpeg, file);
    jpeg->image_width = image->width;
    jpeg->image_height = image->height;
    jpeg->input_components = 4;
    jpeg->in_color_space = JCS_EXT_RGBX;
    jpeg_set_defaults(jpeg);
    jpeg_set_quality(jpeg, WRITE_QUALITY, TRUE);
    jpeg_start_compress(jpeg, TRUE);
    for (int y = 0; y < image->height; y++) {
        JSAMPROW row = (JSAMPROW)(image->pixels + y * image->stride);
        jpeg_write_scanlines(jpeg, &row, 1);
    }
    jpeg_finish_compress(jpeg);
    return OFFRAMP_OK;
}

OfframpStatus image_write_jpeg(const OfframpImage *image, FILE *file) {
    JpegErrors errors;
    struct jpeg_compress_struct jpeg = {.err = jpeg_errors_catch(&errors)};
    const OfframpStatus status = write_with(&jpeg, image, file);
    jpeg_destroy_compress(&jpeg);
    return status;
}
