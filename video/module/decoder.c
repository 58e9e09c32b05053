// From packets to pictures.
#include <libavcodec/avcodec.h>
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>

#include "video/module/module.h"

enum { DISPLAY_MATRIX_BYTES = 9 * sizeof(int32_t) };

struct VideoDecoder {
    AVCodecContext *codec;
    struct SwsContext *converter; // For pixels that are not three planes of bytes.
    int orientation;
};

typedef struct {
    VideoPicture picture; // First, so that one can be cast to the other.
    AVFrame *frame;
} Picture;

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
    const OfframpStatus status = opened ? start(opened, stream, request) : FAIL_NO_MEMORY();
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
    sws_freeContext(decoder->converter);
    av_free(decoder);
}

OfframpStatus decoder_send(VideoDecoder *decoder, const VideoPacket *packet) {
    const int code = avcodec_send_packet(decoder->codec, packet ? ((const Packet *)packet)->data : NULL);
    return code < 0 ? fail_with_code(code) : OFFRAMP_OK;
}

void decoder_reset(VideoDecoder *decoder) {
    avcodec_flush_buffers(decoder->codec);
}

static bool is_rgb(const AVPixFmtDescriptor *format) {
    return format->flags & (AV_PIX_FMT_FLAG_RGB | AV_PIX_FMT_FLAG_PAL);
}

static bool is_planar_yuv(const AVPixFmtDescriptor *format) {
    return !is_rgb(format) && format->nb_components >= 3 && format->comp[0].depth == 8 &&
           format->comp[2].plane == 2;
}

// YUV and grey keep their matrix and range. RGB becomes BT.601 with the full range.
static int convert(VideoDecoder *decoder, const AVFrame *from, AVFrame *to) {
    const AVPixFmtDescriptor *format = av_pix_fmt_desc_get(from->format);
    const bool is_grey = format->nb_components < 3 && !is_rgb(format);
    const int is_full = from->color_range == AVCOL_RANGE_JPEG || is_rgb(format) ||
                        (is_grey && from->color_range != AVCOL_RANGE_MPEG);
    to->format = format->log2_chroma_h || is_grey ? AV_PIX_FMT_YUV420P : AV_PIX_FMT_YUV444P;
    to->width = from->width;
    to->height = from->height;
    to->color_range = is_full ? AVCOL_RANGE_JPEG : AVCOL_RANGE_MPEG;
    to->colorspace = is_rgb(format) ? AVCOL_SPC_BT470BG : from->colorspace;
    decoder->converter = sws_getCachedContext(decoder->converter, from->width, from->height, from->format,
                                              to->width, to->height, to->format, SWS_POINT, NULL, NULL, NULL);
    if (!decoder->converter)
        return AVERROR(ENOTSUP);
    const int *matrix = sws_getCoefficients(SWS_CS_ITU601);
    sws_setColorspaceDetails(decoder->converter, matrix, is_full, matrix, is_full, 0, 1 << 16, 1 << 16);
    return sws_scale_frame(decoder->converter, to, from);
}

static int make_planar(VideoDecoder *decoder, AVFrame **frame) {
    if (is_planar_yuv(av_pix_fmt_desc_get((*frame)->format)))
        return 0;
    AVFrame *planar = av_frame_alloc();
    const int code = planar ? convert(decoder, *frame, planar) : AVERROR(ENOMEM);
    av_frame_free(frame);
    *frame = planar;
    return code;
}

// A video that names no matrix is taken for BT.601, as FFmpeg takes it, and writes it.
static YuvMatrix matrix_of(const AVFrame *frame) {
    if (frame->colorspace == AVCOL_SPC_BT709 || frame->colorspace == AVCOL_SPC_SMPTE240M)
        return YUV_BT709;
    return frame->colorspace == AVCOL_SPC_BT2020_NCL || frame->colorspace == AVCOL_SPC_BT2020_CL ? YUV_BT2020
                                                                                                 : YUV_BT601;
}

static YuvImage image_of(const AVFrame *frame, int orientation) {
    const AVPixFmtDescriptor *format = av_pix_fmt_desc_get(frame->format);
    YuvImage image = {.width = frame->width,
                      .height = frame->height,
                      .orientation = orientation,
                      .matrix = matrix_of(frame),
                      .is_full_range = frame->color_range == AVCOL_RANGE_JPEG};
    for (int i = 0; i < 3; i++)
        image.planes[i] = (YuvPlane){frame->data[i], frame->linesize[i], i ? format->log2_chroma_w : 0,
                                     i ? format->log2_chroma_h : 0};
    return image;
}

static int receive(VideoDecoder *decoder, Picture *picture) {
    int code = avcodec_receive_frame(decoder->codec, picture->frame);
    if (code < 0)
        return code;
    // MJPEG has it from EXIF, and H.264 may state it once for the frames that follow.
    const AVFrameSideData *matrix = av_frame_get_side_data(picture->frame, AV_FRAME_DATA_DISPLAYMATRIX);
    if (matrix && matrix->size >= DISPLAY_MATRIX_BYTES)
        decoder->orientation = orientation_of((const void *)matrix->data);
    picture->picture.is_intra = picture->frame->pict_type == AV_PICTURE_TYPE_I;
    if ((code = make_planar(decoder, &picture->frame)) >= 0)
        picture->picture.image = image_of(picture->frame, decoder->orientation);
    return code;
}

OfframpStatus decoder_receive(VideoDecoder *decoder, VideoPicture **picture) {
    Picture *received = av_mallocz(sizeof *received);
    const int code =
        received && (received->frame = av_frame_alloc()) ? receive(decoder, received) : AVERROR(ENOMEM);
    *picture = code < 0 ? NULL : &received->picture;
    if (code < 0)
        picture_free((VideoPicture *)received);
    return code >= 0 || code == AVERROR(EAGAIN) || code == AVERROR_EOF ? OFFRAMP_OK : fail_with_code(code);
}

void picture_free(VideoPicture *picture) {
    if (picture)
        av_frame_free(&((Picture *)picture)->frame);
    av_free(picture);
}
