#include "video/module/module.h"

#include <stdarg.h>

const VideoHost *host;

void fail_set_message(const char *format, ...) {
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    host->set_message("%s", message);
}

OfframpStatus fail_with_code(int code) {
    switch (code) {
    case AVERROR(ENOMEM):
        return FAIL_NO_MEMORY();
    case AVERROR_EXIT:
        return FAIL(OFFRAMP_CANCELLED, "reading was stopped");
    case AVERROR_HTTP_UNAUTHORIZED:
    case AVERROR_HTTP_FORBIDDEN:
        return FAIL(OFFRAMP_FORBIDDEN, "the camera refused the user name or the password");
    case AVERROR_HTTP_NOT_FOUND:
        return FAIL(OFFRAMP_NOT_FOUND, "the server has no stream at that path");
    case AVERROR_INVALIDDATA:
        return FAIL(OFFRAMP_INVALID, "the video is damaged");
    case AVERROR_EOF:
        return FAIL(OFFRAMP_INVALID, "the video breaks off");
    case AVERROR(EFBIG):
        return FAIL(OFFRAMP_TOO_LARGE, "a frame is larger than the limit of %d MiB", IMAGE_MAX_BYTES >> 20);
    default:
        return FAIL(OFFRAMP_SYSTEM, "%s", av_err2str(code));
    }
}

__attribute__((visibility("default"))) VideoEntry offramp_video_entry;

const VideoLibrary *offramp_video_entry(const VideoHost *program) {
    static const VideoLibrary library = {input_open,      input_close,   decoder_close,
                                         input_read,      packet_free,   decoder_send,
                                         decoder_receive, decoder_reset, picture_free};
    host = program;
    // FFmpeg's log has URLs with their passwords.
    av_log_set_level(AV_LOG_QUIET);
    avformat_network_init();
    return &library;
}
