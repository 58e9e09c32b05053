// Opens a file or a camera, and finds its video.
#include <libavutil/avstring.h>
#include <libavutil/opt.h>
#include <sys/stat.h>

#include "video/module/input.h"

// No playlist is among these, nor anything else that names other files or hosts.
#define CONTAINERS                                                                                           \
    "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,ivf,nut,mxf,dhav,yuv4mpegpipe,h264,hevc,m4v,mpegvideo,mpjpeg," \
    "mjpeg"
// For a video that states no times, as FFmpeg assumes.
#define USUAL_FRAME_MS 40.0

enum { PEEK_BYTES = 256, LIVE_PROBE_BYTES = 128 << 10 };

static int set_options(const VideoRequest *request, AVDictionary **options) {
    static const char *const by_protocol[] = {
        [VIDEO_FILE] = "protocol_whitelist=file",
        [VIDEO_HTTP] = "protocol_whitelist=http,https,tcp,tls",
        [VIDEO_RTSP] = "protocol_whitelist=tcp,tls,udp,rtp;rtsp_flags=prefer_tcp;"
                       "allowed_media_types=video",
    };
    const int code = av_dict_parse_string(options, by_protocol[request->protocol], "=", ";", 0);
    if (code < 0 || request->protocol != VIDEO_HTTP)
        return code;
    // With no file named, each connection reads all of the system's certificates, even to check none.
    return request->trusts_any_certificate ? av_dict_set(options, "ca_file", "/dev/null", 0)
                                           : av_dict_set(options, "tls_verify", "1", 0);
}

static int open_body(VideoInput *input) {
    const VideoRequest *request = &input->request;
    // Without the prefix, a colon in a file's name would be taken for a protocol's.
    char *url = av_asprintf("%s%s", request->protocol == VIDEO_FILE ? "file:" : "", request->location);
    AVDictionary *options = NULL;
    int code = url ? set_options(request, &options) : AVERROR(ENOMEM);
    if (code >= 0)
        code = avio_open2(&input->body, url, AVIO_FLAG_READ, &(AVIOInterruptCB){input_is_interrupted, input},
                          &options);
    av_dict_free(&options);
    av_free(url);
    return code;
}

// NULL unless it is among the CONTAINERS. The name counts where the content says nothing.
static const AVInputFormat *tell_container(AVIOContext *body, const char *name) {
    const AVInputFormat *container = NULL;
    av_probe_input_buffer2(body, &container, name, NULL, 0, avio_size(body) > 0 ? 0 : LIVE_PROBE_BYTES);
    // This one fails on a video that has no length.
    if (container == av_find_input_format("jpeg_pipe"))
        return av_find_input_format("mjpeg");
    return container && av_match_list(container->name, CONTAINERS, ',') > 0 ? container : NULL;
}

static int open_format(VideoInput *input, const AVInputFormat *container) {
    if (!container)
        return AVERROR_INVALIDDATA;
    AVDictionary *options = NULL;
    int code =
        (input->format = avformat_alloc_context()) ? set_options(&input->request, &options) : AVERROR(ENOMEM);
    if (code >= 0) {
        input->format->interrupt_callback = (AVIOInterruptCB){input_is_interrupted, input};
        input->format->pb = input->body;
        code = avformat_open_input(&input->format, input->request.location, container, &options);
    }
    av_dict_free(&options);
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

static OfframpStatus start_video(VideoInput *input, const AVInputFormat *container) {
    int code = open_format(input, container);
    if (code < 0)
        return explain_opening(&input->request, code);
    AVFormatContext *format = input->format;
    input->is_recording =
        input->request.protocol == VIDEO_FILE || (input->body && avio_size(input->body) > 0);
    // Probing holds frames back, for seconds if it is let. Most cameras have said all that is needed by now.
    if (!input->is_recording)
        format->max_analyze_duration = AV_TIME_BASE / 2;
    if ((input->is_recording || !find_video(format)) && (code = probe_streams(format)) < 0)
        return explain_opening(&input->request, code);
    if (!(input->stream = find_video(format)))
        return FAIL(OFFRAMP_UNSUPPORTED, "it has no video track");
    for (unsigned i = 0; i < format->nb_streams; i++)
        if (format->streams[i] != input->stream)
            format->streams[i]->discard = AVDISCARD_ALL;
    const AVRational rate = av_guess_frame_rate(format, input->stream, NULL);
    input->frame_ms = rate.num > 0 && rate.den > 0 ? 1e3 / av_q2d(rate) : USUAL_FRAME_MS;
    return OFFRAMP_OK;
}

static bool has_type(AVIOContext *body, const char *prefix) {
    uint8_t *type = NULL;
    av_opt_get(body, "mime_type", AV_OPT_SEARCH_CHILDREN, &type);
    const bool has = type && av_stristart((const char *)type, prefix, NULL);
    av_free(type);
    return has;
}

static OfframpStatus start_http(VideoInput *input) {
    AVIOContext *body = input->body;
    const AVInputFormat *parts = av_find_input_format("mpjpeg");
    // By a name such as snapshot.jpg, FFmpeg would see a series of files.
    const AVInputFormat *container = has_type(body, "multipart/") ? parts : tell_container(body, "");
    if ((input->stills.is_multipart = container == parts))
        return OFFRAMP_OK;
    if (container && !has_type(body, "image/"))
        return start_video(input, container);
    // Probing has left these in the buffer.
    uint8_t first[PEEK_BYTES];
    const int count = avio_read_partial(body, first, sizeof first);
    avio_seek(body, 0, SEEK_SET);
    input->is_recording = true;
    return host->recognise(first, count > 0 ? count : 0);
}

static OfframpStatus start(VideoInput *input) {
    if (input->request.protocol == VIDEO_RTSP)
        return start_video(input, av_find_input_format("rtsp"));
    // Nothing could interrupt a wait for a pipe or a device.
    struct stat file;
    if (input->request.protocol == VIDEO_FILE && stat(input->request.location, &file) == 0 &&
        !S_ISREG(file.st_mode))
        return FAIL(OFFRAMP_UNSUPPORTED, "a video must be a regular file");
    const int code = open_body(input);
    if (code < 0)
        return explain_opening(&input->request, code);
    return input->request.protocol == VIDEO_HTTP
               ? start_http(input)
               : start_video(input, tell_container(input->body, input->request.location));
}

OfframpStatus input_open(const VideoRequest *request, VideoInput **input, VideoDecoder **decoder,
                         VideoInfo *info) {
    VideoInput *opened = av_mallocz(sizeof *opened);
    if (!opened)
        return FAIL_NO_MEMORY();
    opened->request = *request;
    OfframpStatus status = start(opened);
    if (status == OFFRAMP_OK)
        status = decoder_open(opened->stream, request, decoder);
    if (status != OFFRAMP_OK) {
        input_close(opened);
        return status;
    }
    *info =
        (VideoInfo){avcodec_get_name(opened->stream ? opened->stream->codecpar->codec_id : AV_CODEC_ID_MJPEG),
                    opened->is_recording};
    *input = opened;
    return OFFRAMP_OK;
}
