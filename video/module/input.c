// From a file or a camera to packets.
#include <libavutil/avstring.h>
#include <sys/stat.h>

#include "video/module/module.h"

// No playlist is among these, nor anything else that names other files or hosts.
#define CONTAINERS                                                                                           \
    "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,ivf,nut,mxf,dhav,yuv4mpegpipe,h264,hevc,m4v,mpegvideo,mpjpeg," \
    "mjpeg,jpeg_pipe"
// For a video that states no times, as FFmpeg assumes.
#define USUAL_FRAME_MS 40.0

struct VideoInput {
    VideoRequest request;
    AVFormatContext *format;
    AVStream *stream;
    double frame_ms, next_time_ms;
    int64_t packets;
};

static int is_interrupted(void *context) {
    const VideoRequest *request = context;
    return request->should_stop && request->should_stop(request->context);
}

static int set_options(const VideoRequest *request, AVDictionary **options) {
    static const char *const by_protocol[] = {
        [VIDEO_FILE] = "protocol_whitelist=file;format_whitelist=" CONTAINERS,
        [VIDEO_HTTP] = "protocol_whitelist=http,https,tcp,tls;format_whitelist=" CONTAINERS,
        [VIDEO_RTSP] = "protocol_whitelist=tcp,tls,udp,rtp;format_whitelist=rtsp;rtsp_flags=prefer_tcp;"
                       "allowed_media_types=video",
    };
    int code = av_dict_parse_string(options, by_protocol[request->protocol], "=", ";", 0);
    if (code < 0 || request->protocol != VIDEO_HTTP)
        return code;
    // A proxy from the environment is for the internet, and would be sent the camera's password.
    code = av_dict_set(options, "http_proxy", "", 0);
    return code < 0 ? code : av_dict_set_int(options, "tls_verify", !request->trusts_any_certificate, 0);
}

static int open_format(VideoInput *input) {
    const VideoRequest *request = &input->request;
    // Without the prefix, a colon in a file's name would be taken for a protocol's.
    char *url = av_asprintf("%s%s", request->protocol == VIDEO_FILE ? "file:" : "", request->location);
    AVDictionary *options = NULL;
    int code =
        url && (input->format = avformat_alloc_context()) ? set_options(request, &options) : AVERROR(ENOMEM);
    if (code >= 0) {
        input->format->interrupt_callback = (AVIOInterruptCB){is_interrupted, &input->request};
        code = avformat_open_input(&input->format, url, NULL, &options);
    }
    av_dict_free(&options);
    av_free(url);
    return code;
}

static OfframpStatus explain_opening(const VideoRequest *request, int code) {
    if (code == AVERROR(EINVAL) || code == AVERROR_INVALIDDATA)
        return FAIL(OFFRAMP_UNSUPPORTED, request->protocol == VIDEO_RTSP
                                             ? "the server does not answer with an RTSP video stream"
                                             : "this is damaged, or is not a video that Offramp reads");
    if (code == AVERROR(EIO) && request->protocol != VIDEO_FILE)
        return FAIL(OFFRAMP_SYSTEM, "the host's name is unknown, or %s",
                    av_strstart(request->location, "https", NULL) && !request->trusts_any_certificate
                        ? "its certificate is not trusted (see trust_any_certificate)"
                        : "it broke off the connection");
    return fail_with_code(code);
}

static AVStream *find_video(const AVFormatContext *format) {
    for (unsigned i = 0; i < format->nb_streams; i++) {
        AVStream *stream = format->streams[i];
        if (stream->codecpar->codec_type == AVMEDIA_TYPE_VIDEO &&
            !(stream->disposition & AV_DISPOSITION_ATTACHED_PIC))
            return stream;
    }
    return NULL;
}

// Probing decodes frames, so it needs the limit too.
static int probe_streams(AVFormatContext *format) {
    const unsigned count = format->nb_streams;
    AVDictionary **options = av_calloc(count + 1, sizeof(AVDictionary *));
    int code = options ? 0 : AVERROR(ENOMEM);
    for (unsigned i = 0; code >= 0 && i < count; i++)
        code = av_dict_set_int(&options[i], "max_pixels", VIDEO_MAX_PIXELS, 0);
    if (code >= 0)
        code = avformat_find_stream_info(format, options);
    for (unsigned i = 0; options && i < count; i++)
        av_dict_free(&options[i]);
    av_free(options);
    return code;
}

static OfframpStatus start(VideoInput *input, VideoInfo *info) {
    // Nothing could interrupt a wait for a pipe or a device.
    struct stat file;
    if (input->request.protocol == VIDEO_FILE && stat(input->request.location, &file) == 0 &&
        !S_ISREG(file.st_mode))
        return FAIL(OFFRAMP_UNSUPPORTED, "a video must be a regular file");
    int code = open_format(input);
    if (code < 0)
        return explain_opening(&input->request, code);
    AVFormatContext *format = input->format;
    // Some MJPEG cameras state a length, and never reach it.
    const bool has_end =
        format->pb && avio_size(format->pb) > 0 && strcmp(format->iformat->name, "mpjpeg") != 0;
    info->is_recording = input->request.protocol == VIDEO_FILE || has_end;
    // Probing holds frames back, for seconds if it is let. Most cameras have said all that is needed by now.
    if (!info->is_recording)
        format->max_analyze_duration = AV_TIME_BASE / 2;
    if ((info->is_recording || !find_video(format)) && (code = probe_streams(format)) < 0)
        return explain_opening(&input->request, code);
    if (!(input->stream = find_video(format)))
        return FAIL(OFFRAMP_UNSUPPORTED, "it has no video track");
    for (unsigned i = 0; i < format->nb_streams; i++)
        if (format->streams[i] != input->stream)
            format->streams[i]->discard = AVDISCARD_ALL;
    const AVRational rate = av_guess_frame_rate(format, input->stream, NULL);
    input->frame_ms = rate.num > 0 && rate.den > 0 ? 1e3 / av_q2d(rate) : USUAL_FRAME_MS;
    info->codec = avcodec_get_name(input->stream->codecpar->codec_id);
    return OFFRAMP_OK;
}

OfframpStatus input_open(const VideoRequest *request, VideoInput **input, VideoDecoder **decoder,
                         VideoInfo *info) {
    VideoInput *opened = av_mallocz(sizeof *opened);
    if (!opened)
        return FAIL_NO_MEMORY();
    opened->request = *request;
    OfframpStatus status = start(opened, info);
    if (status == OFFRAMP_OK)
        status = decoder_open(opened->stream, request, decoder);
    if (status == OFFRAMP_OK)
        *input = opened;
    else
        input_close(opened);
    return status;
}

void input_close(VideoInput *input) {
    if (input)
        avformat_close_input(&input->format);
    av_free(input);
}

static VideoPacket describe(VideoInput *input, const AVPacket *data) {
    const double time_ms = data->dts == AV_NOPTS_VALUE
                               ? input->next_time_ms
                               : (double)data->dts * av_q2d(input->stream->time_base) * 1e3;
    input->next_time_ms = time_ms + input->frame_ms;
    input->packets++;
    return (VideoPacket){data->size, time_ms, .is_key = data->flags & AV_PKT_FLAG_KEY,
                         .is_hidden = data->flags & AV_PKT_FLAG_DISCARD};
}

static OfframpStatus explain_end(VideoInput *input, int code) {
    if (is_interrupted(&input->request))
        return fail_with_code(AVERROR_EXIT);
    if (code != AVERROR_EOF)
        return fail_with_code(code);
    const int listed = avformat_index_get_entries_count(input->stream);
    if (input->packets < listed)
        return FAIL(OFFRAMP_INVALID, "the video is cut off after %" PRId64 " of its %d frames",
                    input->packets, listed);
    return OFFRAMP_OK;
}

OfframpStatus input_read(VideoInput *input, VideoPacket **packet) {
    *packet = NULL;
    Packet *read = av_mallocz(sizeof *read);
    if (!read || !(read->data = av_packet_alloc())) {
        av_free(read);
        return FAIL_NO_MEMORY();
    }
    int code;
    do {
        av_packet_unref(read->data);
        // A camera that sends other tracks alone never makes FFmpeg wait, so it would never ask.
        code = is_interrupted(&input->request) ? AVERROR_EXIT : av_read_frame(input->format, read->data);
    } while (code == AVERROR(EAGAIN) ||
             (code >= 0 && (read->data->stream_index != input->stream->index || read->data->size == 0)));
    // An interrupted read still gives the frame that the parser was holding.
    if (code < 0 || is_interrupted(&input->request)) {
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
