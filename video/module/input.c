// From an open file or camera to packets.
#include "video/module/input.h"

#include <libavutil/time.h>

enum { GOODBYE_MICROSECONDS = 200000 };
// FFmpeg lists every frame of a live MP4 for as long as it is open. This many take some 10 MB.
enum { MOST_LISTED_FRAMES = 1 << 18 };

int input_is_interrupted(void *context) {
    const VideoInput *input = context;
    if (input->closed_by)
        return av_gettime_relative() > input->closed_by;
    return input->request.should_stop && input->request.should_stop(input->request.context);
}

void input_close(VideoInput *input) {
    if (!input)
        return;
    // An interrupted input could not send RTSP's TEARDOWN, and a camera would keep one of its few sessions.
    input->closed_by = av_gettime_relative() + GOODBYE_MICROSECONDS;
    avformat_close_input(&input->format);
    avio_closep(&input->body);
    av_free(input);
}

static VideoPacket describe(VideoInput *input, const AVPacket *data) {
    const double time_ms = !input->stream || data->dts == AV_NOPTS_VALUE
                               ? input->next_time_ms
                               : (double)data->dts * av_q2d(input->stream->time_base) * 1e3;
    input->next_time_ms = time_ms + input->frame_ms;
    input->packets++;
    return (VideoPacket){data->size, time_ms, .is_key = data->flags & AV_PKT_FLAG_KEY,
                         .is_hidden = data->flags & AV_PKT_FLAG_DISCARD};
}

static OfframpStatus explain_end(VideoInput *input, int code) {
    if (input_is_interrupted(input))
        return fail_with_code(AVERROR_EXIT);
    if (code == AVERROR(EIO) && input->request.protocol != VIDEO_FILE)
        return FAIL(OFFRAMP_SYSTEM, "the connection broke off");
    if (code != AVERROR_EOF)
        return fail_with_code(code);
    const int listed =
        input->stream && input->is_recording ? avformat_index_get_entries_count(input->stream) : 0;
    if (input->packets < listed)
        return FAIL(OFFRAMP_INVALID, "the video is cut off after %" PRId64 " of its %d frames",
                    input->packets, listed);
    return OFFRAMP_OK;
}

// A camera that sends other tracks alone never makes FFmpeg wait, so it would never ask whether to stop.
static int read_next(VideoInput *input, AVPacket *data) {
    for (; !input_is_interrupted(input); av_packet_unref(data)) {
        const int code = input->format ? av_read_frame(input->format, data)
                                       : stills_read(&input->stills, input->body, data);
        const bool is_ours = !input->stream || data->stream_index == input->stream->index;
        if (code < 0 ? code != AVERROR(EAGAIN) : is_ours && data->size > 0)
            return code;
    }
    return AVERROR_EXIT;
}

OfframpStatus input_read(VideoInput *input, VideoPacket **packet) {
    *packet = NULL;
    if (input->stream && !input->is_recording &&
        avformat_index_get_entries_count(input->stream) > MOST_LISTED_FRAMES)
        return FAIL(OFFRAMP_TOO_LARGE, "a live MP4 is opened again every %d frames, to bound its memory",
                    MOST_LISTED_FRAMES);
    Packet *read = av_mallocz(sizeof *read);
    if (!read || !(read->data = av_packet_alloc())) {
        av_free(read);
        return FAIL_NO_MEMORY();
    }
    const int code = read_next(input, read->data);
    // An interrupted read still gives the frame that the parser was holding.
    if (code < 0 || input_is_interrupted(input)) {
        packet_free(&read->packet);
        return explain_end(input, code);
    }
    read->packet = describe(input, read->data);
    *packet = &read->packet;
    return OFFRAMP_OK;
}

void packet_free(VideoPacket *packet) {
    if (packet)
        av_packet_free(&((Packet *)packet)->data);
    av_free(packet);
}
