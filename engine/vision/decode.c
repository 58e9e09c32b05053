// Tells an image's format by its content, holds it to the limits, and turns it upright.
#include "engine/vision/decode.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/numbers.h"
#include "engine/vision/codec.h"
#include "engine/vision/orientation.h"

// One huge image must not hold its memory for ever.
enum { KEPT_BUFFER_BYTES = 16 << 20 };
enum { TEXT_SAMPLE_BYTES = 256, JPEG_MAX_REDUCTION = 8 };

typedef struct {
    uint8_t *bytes;
    size_t capacity;
} Buffer;

struct OfframpDecoder {
    Buffer stored, upright;
};

typedef struct {
    size_t offset;
    const char *magic;
    const Codec *codec;
    const char *other; // What it is, if it has no codec.
} Signature;

static const Signature signatures[] = {
    {0, "\xFF\xD8", .codec = &jpeg_codec},  {0, "\x89PNG", .codec = &png_codec},
    {8, "WEBP", .codec = &webp_codec},      {0, "BM", .codec = &bmp_codec},
    {0, "GIF8", .other = "a GIF"},          {0, "II*", .other = "a TIFF"},
    {4, "ftypavif", .other = "an AVIF"},    {4, "ftyphei", .other = "a HEIC"},
    {4, "ftyp", .other = "an MP4 or HEIF"}, {0, "%PDF", .other = "a PDF"},
};

// Says what a camera or a client sent in place of an image.
static const char *describe_other(Bytes file) {
    const size_t sample = MIN(file.size, TEXT_SAMPLE_BYTES);
    char text[TEXT_SAMPLE_BYTES + 1] = {0};
    for (size_t i = 0; i < sample; i++) {
        if (file.data[i] < ' ' && !isspace(file.data[i]))
            return "in an unknown format";
        text[i] = (char)file.data[i];
    }
    const char *start = text + strspn(text, " \t\r\n\xEF\xBB\xBF");
    if (*start == '<')
        return strcasestr(start, "html") ? "an HTML page" : "XML or HTML";
    if (*start == '{' || *start == '[')
        return "JSON";
    if (strstr(start, "/9j/") || strstr(start, "iVBORw0KGgo"))
        return "base64 text";
    return "text";
}

static OfframpStatus find_codec(Bytes file, const Codec **codec) {
    for (const Signature *known = signatures; known < signatures + COUNT_OF(signatures); known++) {
        const size_t length = strlen(known->magic);
        if (file.size < known->offset + length ||
            memcmp(file.data + known->offset, known->magic, length) != 0)
            continue;
        if (!known->codec)
            return FAIL(OFFRAMP_UNSUPPORTED, "this is %s file, not a JPEG, PNG, WebP or BMP image",
                        known->other);
        *codec = known->codec;
        return OFFRAMP_OK;
    }
    return FAIL(OFFRAMP_INVALID, "this is %s, not a JPEG, PNG, WebP or BMP image", describe_other(file));
}

typedef struct {
    const Codec *codec;
    OfframpImageInfo info;
    size_t scratch_bytes;
} Header;

static OfframpStatus probe(Bytes file, Header *header) {
    if (file.size == 0)
        return FAIL(OFFRAMP_INVALID, "the image is empty");
    if (file.size > IMAGE_MAX_BYTES)
        return FAIL(OFFRAMP_TOO_LARGE, "the image is larger than the limit of %d MiB", IMAGE_MAX_BYTES >> 20);
    const Codec *codec;
    TRY(find_codec(file, &codec));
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
                 stored.scratch_bytes};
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
    if (long_side <= 0 || strcmp(info->format, jpeg_codec.name) != 0)
        return 1;
    int reduction = 1;
    while (reduction < JPEG_MAX_REDUCTION && MAX(info->width, info->height) / (2 * reduction) >= long_side)
        reduction *= 2;
    return reduction;
}

static size_t reduced_bytes(const OfframpImageInfo *info, int reduction) {
    return 4 * (size_t)DIVIDE_UP(info->width, reduction) * (size_t)DIVIDE_UP(info->height, reduction);
}

size_t decode_memory(const void *bytes, size_t size, int long_side) {
    Header header;
    if (probe((Bytes){bytes, size}, &header) != OFFRAMP_OK)
        return 0;
    const size_t copies = header.info.orientation == ORIENTATION_UPRIGHT ? 1 : 2;
    return copies * reduced_bytes(&header.info, decode_reduction(&header.info, long_side)) +
           header.scratch_bytes;
}

void decoder_trim(OfframpDecoder *decoder) {
    if (decoder->stored.capacity + decoder->upright.capacity <= KEPT_BUFFER_BYTES)
        return;
    free(decoder->stored.bytes);
    free(decoder->upright.bytes);
    *decoder = (OfframpDecoder){0};
}

OfframpStatus offramp_decode(OfframpDecoder *decoder, const void *bytes, size_t size, int long_side,
                             OfframpImage *image) {
    const Bytes file = {bytes, size};
    Header header;
    TRY(probe(file, &header));
    const OfframpImageInfo info = header.info;
    const int reduction = decode_reduction(&info, long_side);
    const int width = DIVIDE_UP(info.width, reduction), height = DIVIDE_UP(info.height, reduction);
    const size_t pixel_bytes = reduced_bytes(&info, reduction);
    const bool turned = info.orientation != ORIENTATION_UPRIGHT;
    TRY(buffer_fit(&decoder->stored, pixel_bytes));
    TRY(buffer_fit(&decoder->upright, turned ? pixel_bytes : 0));
    TRY(header.codec->decode(file, reduction, decoder->stored.bytes, pixel_bytes));
    if (turned)
        orientation_apply(info.orientation, decoder->stored.bytes, decoder->upright.bytes, width, height);
    *image = (OfframpImage){turned ? decoder->upright.bytes : decoder->stored.bytes, width, height,
                            4 * (ptrdiff_t)width};
    return OFFRAMP_OK;
}
