// What is to be looked at.
#ifndef OFFRAMP_PIPELINE_FRAME_H
#define OFFRAMP_PIPELINE_FRAME_H

#include "engine/vision/yuv.h"

// An encoded image, a video's picture, or a canvas. It owns nothing that it points at.
typedef struct {
    const void *bytes; // Only for an encoded image.
    size_t size;
    OfframpImageInfo info; // Of the part that the model sees.
    YuvImage picture;
    // Where that part lies in the upright frame, which is what boxes refer to.
    int x, y, whole_width, whole_height;
    // If there are any, objects with other labels are left out.
    char *const *labels;
    int label_count;
    OfframpImage canvas; // Pixels that are at the model's scale already, so a path's size does not apply.
} Frame;

// Reads only the header, so it is cheap enough to come before admission.
OfframpStatus frame_probe(const void *bytes, size_t size, Frame *frame);

Frame frame_of_picture(const YuvImage *picture);

// Takes a picture or a canvas into a session.
OfframpStatus frame_begin(const Frame *frame, OfframpSession *session, const OfframpInput *input);

// Lets the model see only this part of a whole picture.
void frame_narrow(Frame *frame, int x, int y, int width, int height);

// Gives the frame its own copy of all that it points at.
OfframpStatus frame_keep(Frame *frame, Region *region);

// The upright image in RGB, as offramp_decode gives it. A picture's pixels go in the region.
OfframpStatus frame_to_image(const Frame *frame, int long_side, OfframpDecoder *decoder, Region *region,
                             OfframpImage *image);

// The long side to decode to, so that a square of `size` can be filled without enlarging either side.
int frame_side_for_square(const Frame *frame, int size);

// The most memory that decoding takes for a path of size `long_side`.
size_t frame_decode_bytes(const Frame *frame, int long_side);

#endif
