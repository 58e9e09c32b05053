#include <string.h>
#include <webp/decode.h>

#include "base/numbers.h"
#include "engine/vision/codec.h"

enum { RIFF_HEADER_BYTES = 12, CHUNK_HEADER_BYTES = 8 };
enum { LOSSY = 1 }; // In WebPBitstreamFeatures.

static Bytes find_exif(Bytes file) {
    for (size_t at = RIFF_HEADER_BYTES; at + CHUNK_HEADER_BYTES <= file.size;) {
        const Bytes body = {file.data + at + CHUNK_HEADER_BYTES, read_integer(file.data + at + 4, 4, false)};
        if (body.size > file.size - at - CHUNK_HEADER_BYTES)
            break;
        if (memcmp(file.data + at, "EXIF", 4) == 0)
            return body;
        at += CHUNK_HEADER_BYTES + body.size + body.size % 2;
    }
    return (Bytes){0};
}

static OfframpStatus probe(Bytes file, StoredImage *stored) {
    if (read_integer(file.data + 4, 4, false) > file.size - CHUNK_HEADER_BYTES)
        return FAIL_CUT_OFF("WebP", file);
    WebPBitstreamFeatures features;
    if (WebPGetFeatures(file.data, file.size, &features) != VP8_STATUS_OK)
        return FAIL(OFFRAMP_INVALID, "the WebP image has a damaged header");
    if (features.has_animation)
        return FAIL(OFFRAMP_UNSUPPORTED, "the WebP image is animated; send its frames one by one");
    // Lossless coding goes through a whole image of its own, and so may a lossy file's alpha plane.
    const size_t held = (features.format == LOSSY ? 0 : 4) + (features.has_alpha ? 5 : 0);
    *stored = (StoredImage){features.width, features.height, find_exif(file),
                            .scratch_bytes = held * (size_t)features.width * (size_t)features.height,
                            .can_reduce = held == 0};
    return OFFRAMP_OK;
}

static OfframpStatus decode(Bytes file, int reduction, uint8_t *pixels, size_t pixel_bytes) {
    WebPDecoderConfig config;
    if (!WebPInitDecoderConfig(&config) ||
        WebPGetFeatures(file.data, file.size, &config.input) != VP8_STATUS_OK)
        return FAIL(OFFRAMP_INVALID, "the WebP image has a damaged header");
    const int width = DIVIDE_UP(config.input.width, reduction);
    config.options.use_scaling = reduction > 1;
    config.options.scaled_width = width;
    config.options.scaled_height = DIVIDE_UP(config.input.height, reduction);
    config.output.colorspace = MODE_RGBA;
    config.output.is_external_memory = true;
    config.output.u.RGBA.rgba = pixels;
    config.output.u.RGBA.stride = 4 * width;
    config.output.u.RGBA.size = pixel_bytes;
    const VP8StatusCode status = WebPDecode(file.data, file.size, &config);
    if (status == VP8_STATUS_OUT_OF_MEMORY)
        return FAIL_NO_MEMORY();
    return status == VP8_STATUS_OK ? OFFRAMP_OK : FAIL(OFFRAMP_INVALID, "the WebP image is damaged");
}

const Codec webp_codec = {"WebP", probe, .decode = decode};
