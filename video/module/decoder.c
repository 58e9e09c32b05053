// From packets to pictures.
#include <libavcodec/avcodec.h>
#include <libswscale/swscale.h>

#include "video/module/module.h"

enum { DISPLAY_MATRIX_BYTES = 9 * sizeof(int32_t) };

struct VideoDecoder {
    AVCodecContext *codec;        // NULL if each packet is an image file.
    VideoPicture *waiting;        // That of the last such file.
    struct SwsContext *converter; // For pixels that are not three planes of bytes.
    int orientation;
};

// The matrix takes a stored (p, q) to the upright (ap + cq, bp + dq). Other angles go to the nearest quarter.
static int orientation_of(const int32_t *matrix) {
    const double a = matrix[0], b = matrix[1], c = matrix[3], d = matrix[4];
    // By whether going right, and going down, goes backwards in the stored picture.
    static const int straight[2][2] = {{1, 4}, {2, 3}}, swapped[2][2] = {{5, 8}, {6, 7}};
    return fabs(a) >= fabs(b) ? straight[a < 0][d < 0] : swapped[c < 0][b < 0];
}

static OfframpStatus start(VideoDecoder *decoder, const AVStream *stream, const VideoRequest *request) {
    const AVCodecParameters *parameters = stream->codecpar;
    const AVCodec *codec = avcodec_find_decoder(parameters->codec_id);
    if (!codec)
        return FAIL(OFFRAMP_UNSUPPORTED, "FFmpeg has no decoder for the video's codec, %s",
                    avcodec_get_name(parameters->codec_id));
    if ((int64_t)parameters->width * parameters->height > VIDEO_MAX_PIXELS)
        return FAIL(OFFRAMP_TOO_LARGE, "the video is %dx%d; the limit is %d megapixels", parameters->width,
                    parameters->height, VIDEO_MAX_PIXELS / 1000000);
    if (!(decoder->codec = avcodec_alloc_context3(codec)))
        return FAIL_NO_MEMORY();
    int code = avcodec_parameters_to_context(decoder->codec, parameters);
    decoder->codec->thread_count = request->decoding_threads;
    decoder->codec->skip_loop_filter = request->skips_deblocking ? AVDISCARD_ALL : AVDISCARD_DEFAULT;
    decoder->codec->max_pixels = VIDEO_MAX_PIXELS;
    if (code < 0 || (code = avcodec_open2(decoder->codec, codec, NULL)) < 0)
        return fail_with_code(code);
    size_t bytes;
    const void *matrix = av_stream_get_side_data(stream, AV_PKT_DATA_DISPLAYMATRIX, &bytes);
    decoder->orientation = matrix && bytes >= DISPLAY_MATRIX_BYTES ? orientation_of(matrix) : 1;
    return OFFRAMP_OK;
}

OfframpStatus decoder_open(const AVStream *stream, const VideoRequest *request, VideoDecoder **decoder) {
    VideoDecoder *opened = av_mallocz(sizeof *opened);
    if (!opened)
        return FAIL_NO_MEMORY();
    const OfframpStatus status = stream ? start(opened, stream, request) : OFFRAMP_OK;
    if (status == OFFRAMP_OK)
        *decoder = opened;
    else
        decoder_close(opened);
    return status;
}

void decoder_close(VideoDecoder *decoder) {
    if (!decoder)
        return;
    avcodec_free_context(&decoder->codec);
    picture_free(decoder->waiting);
    sws_freeContext(decoder->converter);
    av_free(decoder);
}

OfframpStatus decoder_send(VideoDecoder *decoder, const VideoPacket *packet) {
    const AVPacket *data = packet ? ((const Packet *)packet)->data : NULL;
    if (!decoder->codec) {
        decoder_reset(decoder);
        return data ? picture_of_file(data, &decoder->waiting) : OFFRAMP_OK;
    }
    const int code = avcodec_send_packet(decoder->codec, data);
    return code < 0 ? fail_with_code(code) : OFFRAMP_OK;
}

void decoder_reset(VideoDecoder *decoder) {
    if (decoder->codec)
        avcodec_flush_buffers(decoder->codec);
    picture_free(decoder->waiting);
    decoder->waiting = NULL;
}

// H.264 may state it once for the frames that follow. In MJPEG each frame has its own EXIF.
static int orientation_of_frame(VideoDecoder *decoder, const AVFrame *frame) {
    const AVFrameSideData *matrix = av_frame_get_side_data(frame, AV_FRAME_DATA_DISPLAYMATRIX);
    if (!matrix || matrix->size < DISPLAY_MATRIX_BYTES)
        return decoder->orientation;
    const int orientation = orientation_of((const void *)matrix->data);
    if (decoder->codec->codec_id != AV_CODEC_ID_MJPEG)
        decoder->orientation = orientation;
    return orientation;
}

OfframpStatus decoder_receive(VideoDecoder *decoder, VideoPicture **picture) {
    *picture = decoder->waiting;
    decoder->waiting = NULL;
    if (!decoder->codec)
        return OFFRAMP_OK;
    AVFrame *frame = av_frame_alloc();
    const int code = frame ? avcodec_receive_frame(decoder->codec, frame) : AVERROR(ENOMEM);
    if (code >= 0)
        return picture_of_frame(frame, orientation_of_frame(decoder, frame), &decoder->converter, picture);
    av_frame_free(&frame);
    return code == AVERROR(EAGAIN) || code == AVERROR_EOF ? OFFRAMP_OK : fail_with_code(code);
}
