#include "video/module/stills.h"

#include <libavutil/avstring.h>

#include "base/numbers.h"

// A shorter boundary would turn up inside a frame by chance.
enum { LEAST_BOUNDARY_BYTES = 5, FIRST_BYTES = 1 << 16 };

// FFmpeg reports the end of a body that has no stated length as an error.
static int failure_of(const AVIOContext *body) {
    return body->error && body->error != AVERROR(EIO) ? body->error : AVERROR_EOF;
}

// Returns its length without the space at its end. A long line is cut short.
static int read_line(AVIOContext *body, char line[PART_LINE_BYTES]) {
    int length = 0;
    for (int byte; (byte = avio_r8(body)) != '\n';) {
        if (body->eof_reached)
            return failure_of(body);
        if (length < PART_LINE_BYTES - 1)
            line[length++] = (char)byte;
    }
    while (length > 0 && av_isspace(line[length - 1]))
        length--;
    line[length] = '\0';
    return length;
}

typedef struct {
    long length;   // 0 if it is not stated.
    bool is_other; // Some cameras send events or sound between their frames.
} PartHead;

// It needs no line in particular, so it finds its place again after a length that was wrong.
static int read_head(Stills *stills, AVIOContext *body, PartHead *head) {
    static const char *const other_types[] = {"text/", "xml", "json", "audio/"};
    char line[PART_LINE_BYTES];
    bool has_begun = stills->is_past_boundary;
    int length = has_begun ? read_line(body, line) : 0;
    *head = (PartHead){0};
    while (length >= 0 && ((length = read_line(body, line)) > 0 || !has_begun)) {
        const char *value;
        if (length <= 0)
            continue;
        has_begun = true;
        if (!*stills->boundary && length >= LEAST_BOUNDARY_BYTES && av_strstart(line, "--", NULL))
            av_strlcpy(stills->boundary, line, sizeof stills->boundary);
        if (av_stristart(line, "Content-Length:", &value))
            head->length = strtol(value, NULL, 10);
        for (int i = 0; av_stristart(line, "Content-Type:", &value) && i < COUNT_OF(other_types); i++)
            head->is_other |= av_stristr(value, other_types[i]) != NULL;
    }
    return length;
}

// Reads up to `end` and past it. With no `end`, it reads the whole body.
static int read_until(AVIOContext *body, const char *end, AVPacket *packet) {
    const int end_bytes = end ? (int)strlen(end) : 0;
    for (int size = 0, code;;) {
        if (size > IMAGE_MAX_BYTES + end_bytes)
            return AVERROR(EFBIG);
        if (size == packet->size && (code = av_grow_packet(packet, MAX(size, FIRST_BYTES))) < 0)
            return code;
        if (end)
            packet->data[size] = (uint8_t)avio_r8(body);
        const int count =
            end ? !body->eof_reached : avio_read(body, packet->data + size, packet->size - size);
        if (count <= 0) {
            av_shrink_packet(packet, size);
            return size > 0 && failure_of(body) == AVERROR_EOF ? 0 : failure_of(body);
        }
        size += count;
        if (end && size >= end_bytes && packet->data[size - 1] == (uint8_t)end[end_bytes - 1] &&
            memcmp(packet->data + size - end_bytes, end, end_bytes) == 0) {
            av_shrink_packet(packet, size - end_bytes);
            return 0;
        }
    }
}

static int read_part(Stills *stills, AVIOContext *body, AVPacket *packet) {
    for (;; av_packet_unref(packet)) {
        PartHead head;
        int code = read_head(stills, body, &head);
        if (code < 0)
            return code;
        if (head.length > IMAGE_MAX_BYTES)
            return AVERROR(EFBIG);
        stills->is_past_boundary = head.length <= 0;
        code = head.length > 0 ? av_get_packet(body, packet, (int)head.length)
                               : read_until(body, *stills->boundary ? stills->boundary : "\r\n--", packet);
        if (code < 0 || !head.is_other || (packet->size > 0 && packet->data[0] == 0xFF))
            return code;
    }
}

// Some webcams leave out a JPEG's end marker. A frame that lacks pixels is refused all the same.
static int close_jpeg(AVPacket *packet) {
    static const uint8_t end[] = {0xFF, 0xD9};
    const int code = packet->size > 0 && packet->data[0] == 0xFF ? av_grow_packet(packet, sizeof end) : 1;
    if (code == 0)
        memcpy(packet->data + packet->size - sizeof end, end, sizeof end);
    return code;
}

int stills_read(Stills *stills, AVIOContext *body, AVPacket *packet) {
    const int code = stills->is_multipart ? read_part(stills, body, packet) : read_until(body, NULL, packet);
    if (code < 0)
        return code;
    for (; packet->size > 0 && av_isspace(packet->data[0]); packet->size--)
        packet->data++;
    packet->flags = AV_PKT_FLAG_KEY;
    return close_jpeg(packet);
}
