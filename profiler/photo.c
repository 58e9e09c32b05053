#include "profiler/photo.h"

#include "base/files.h"
#include "engine/vision/decode.h"

OfframpStatus photo_read(Region *region, const char *path, Frame *frame) {
    char *bytes;
    size_t size;
    TRY(in_file(path, read_file(region, path, IMAGE_MAX_BYTES, &bytes, &size)));
    return in_file(path, frame_probe(bytes, size, frame));
}
