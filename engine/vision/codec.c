// Tells an image's format by its content, or what a camera or a client sent in its place.
#include "engine/vision/codec.h"

#include <ctype.h>
#include <string.h>

#include "base/numbers.h"

enum { TEXT_SAMPLE_BYTES = 256 };

typedef struct {
    size_t offset, length;
    const char *magic;
    const char *base64; // How the file starts in that coding.
    const Codec *codec;
    const char *other; // What it is, if it has no codec.
} Signature;

#define AT(offset, magic) offset, sizeof(magic) - 1, magic

static const Signature signatures[] = {
    {AT(0, "\xFF\xD8"), "/9j/", .codec = &jpeg_codec},
    {AT(0, "\x89PNG"), "iVBORw", .codec = &png_codec},
    {AT(8, "WEBP"), "UklGR", .codec = &webp_codec},
    {AT(0, "BM"), "Qk", .codec = &bmp_codec},
    {AT(0, "GIF8"), .other = "a GIF"},
    {AT(0, "II*\0"), .other = "a TIFF"},
    {AT(0, "MM\0*"), .other = "a TIFF"},
    {AT(4, "ftypavi"), .other = "an AVIF"},
    {AT(4, "ftyphei"), .other = "a HEIC"},
    {AT(4, "ftyp"), .other = "an MP4 or HEIF"},
    {AT(0, "\xFF\x0A"), .other = "a JPEG XL"},
    {AT(4, "JXL "), .other = "a JPEG XL"},
    {AT(4, "jP  "), .other = "a JPEG 2000"},
    {AT(0, "%PDF"), .other = "a PDF"},
    {AT(0, "\x1F\x8B"), .other = "a gzip"},
};

static bool is_base64_image(const char *text) {
    text += *text == '"';
    for (const Signature *known = signatures; known->codec; known++)
        if (strncmp(text, known->base64, strlen(known->base64)) == 0)
            return true;
    return strstr(text, ";base64,") != NULL;
}

static const char *describe_other(Bytes file) {
    const size_t sample = MIN(file.size, TEXT_SAMPLE_BYTES);
    char text[TEXT_SAMPLE_BYTES + 1] = {0};
    size_t length = 0;
    for (; length < sample && (file.data[length] >= ' ' || isspace(file.data[length])); length++)
        text[length] = (char)file.data[length];
    const char *start = text + strspn(text, " \t\r\n\xEF\xBB\xBF");
    if (strncmp(start, "--", 2) == 0 && strcasestr(start, "\nContent-"))
        return "a multipart body without its Content-Type and boundary";
    if (length < sample)
        return "in an unknown format";
    if (*start == '<')
        return strcasestr(start, "html") ? "an HTML page" : "XML or HTML";
    if (*start == '{' || *start == '[')
        return "JSON";
    return is_base64_image(start) ? "base64 text" : "text";
}

OfframpStatus codec_find(Bytes file, const Codec **codec) {
    if (file.size == 0)
        return FAIL(OFFRAMP_INVALID, "the image is empty");
    for (const Signature *known = signatures; known < signatures + COUNT_OF(signatures); known++) {
        if (file.size < known->offset + known->length ||
            memcmp(file.data + known->offset, known->magic, known->length) != 0)
            continue;
        if (!known->codec)
            return FAIL(OFFRAMP_UNSUPPORTED, "this is %s file, not a JPEG, PNG, WebP or BMP image",
                        known->other);
        *codec = known->codec;
        return OFFRAMP_OK;
    }
    return FAIL(OFFRAMP_INVALID, "this is %s, not a JPEG, PNG, WebP or BMP image", describe_other(file));
}
