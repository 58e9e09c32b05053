#include "pipeline/frame.h"

#include <limits.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "engine/vision/decode.h"

OfframpStatus frame_probe(const void *bytes, size_t size, Frame *frame) {
    OfframpImageInfo info;
    TRY(offramp_image_probe(bytes, size, &info));
    *frame = (Frame){bytes, size, info, .whole_width = info.width, .whole_height = info.height};
    return OFFRAMP_OK;
}

Frame frame_of_picture(const YuvImage *picture) {
    const OfframpImageInfo info = yuv_info(picture);
    return (Frame){NULL,     yuv_bytes(picture),        info,
                   *picture, .whole_width = info.width, .whole_height = info.height};
}

OfframpStatus frame_begin(const Frame *frame, OfframpSession *session, const OfframpInput *input) {
    if (!frame->canvas.pixels)
        return session_begin_yuv(session, &frame->picture, input);
    const OfframpInput unscaled = {input->precision, .size = MAX(frame->canvas.width, frame->canvas.height)};
    return offramp_session_begin(session, &frame->canvas, &unscaled);
}

void frame_narrow(Frame *frame, int x, int y, int width, int height) {
    frame->picture = yuv_crop(&frame->picture, x, y, width, height);
    frame->info = yuv_info(&frame->picture);
    frame->size = yuv_bytes(&frame->picture);
    frame->x = x;
    frame->y = y;
}

OfframpStatus frame_keep(Frame *frame, Region *region) {
    char **labels = REGION_NEW(region, char *, frame->label_count);
    if (!labels)
        return FAIL_NO_MEMORY();
    for (int i = 0; i < frame->label_count; i++)
        if (!(labels[i] = region_string(region, frame->labels[i])))
            return FAIL_NO_MEMORY();
    frame->labels = labels;
    if (!frame->bytes)
        return yuv_keep(&frame->picture, region);
    frame->bytes = region_copy(region, frame->bytes, frame->size);
    return frame->bytes ? OFFRAMP_OK : FAIL_NO_MEMORY();
}

OfframpStatus frame_to_image(const Frame *frame, int long_side, OfframpDecoder *decoder, Region *region,
                             OfframpImage *image) {
    return frame->bytes ? offramp_decode(decoder, frame->bytes, frame->size, long_side, image)
                        : yuv_to_image(&frame->picture, long_side ? long_side : INT_MAX, region, image);
}

int frame_side_for_square(const Frame *frame, int size) {
    const OfframpImageInfo *info = &frame->info;
    return (int)DIVIDE_UP((int64_t)size * MAX(info->width, info->height), MIN(info->width, info->height));
}

size_t frame_decode_bytes(const Frame *frame, int long_side) {
    return frame->bytes ? decode_memory(frame->bytes, frame->size, frame_side_for_square(frame, long_side))
                        : 0;
}
