// From one of FFmpeg's frames, or an image file, to a picture.
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>

#include "video/module/module.h"

typedef struct {
    VideoPicture picture; // First, so that one can be cast to the other.
    AVFrame *frame;       // Either this holds the samples,
    void *samples;        // or this does.
} Picture;

static bool is_rgb(const AVPixFmtDescriptor *format) {
    return format->flags & (AV_PIX_FMT_FLAG_RGB | AV_PIX_FMT_FLAG_PAL);
}

static bool is_planar_yuv(const AVPixFmtDescriptor *format) {
    return !is_rgb(format) && format->nb_components >= 3 && format->comp[0].depth == 8 &&
           format->comp[2].plane == 2;
}

// YUV and grey keep their matrix and range. RGB becomes BT.601 with the full range.
static int convert(struct SwsContext **converter, const AVFrame *from, AVFrame *to) {
    const AVPixFmtDescriptor *format = av_pix_fmt_desc_get(from->format);
    const bool is_grey = format->nb_components < 3 && !is_rgb(format);
    const int is_full = from->color_range == AVCOL_RANGE_JPEG || is_rgb(format) ||
                        (is_grey && from->color_range != AVCOL_RANGE_MPEG);
    to->format = format->log2_chroma_h || is_grey ? AV_PIX_FMT_YUV420P : AV_PIX_FMT_YUV444P;
    to->width = from->width;
    to->height = from->height;
    to->color_range = is_full ? AVCOL_RANGE_JPEG : AVCOL_RANGE_MPEG;
    to->colorspace = is_rgb(format) ? AVCOL_SPC_BT470BG : from->colorspace;
    *converter = sws_getCachedContext(*converter, from->width, from->height, from->format, to->width,
                                      to->height, to->format, SWS_POINT, NULL, NULL, NULL);
    if (!*converter)
        return AVERROR(ENOTSUP);
    const int *matrix = sws_getCoefficients(SWS_CS_ITU601);
    sws_setColorspaceDetails(*converter, matrix, is_full, matrix, is_full, 0, 1 << 16, 1 << 16);
    return sws_scale_frame(*converter, to, from);
}

static int make_planar(struct SwsContext **converter, AVFrame **frame) {
    if (is_planar_yuv(av_pix_fmt_desc_get((*frame)->format)))
        return 0;
    AVFrame *planar = av_frame_alloc();
    const int code = planar ? convert(converter, *frame, planar) : AVERROR(ENOMEM);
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

OfframpStatus picture_of_frame(AVFrame *frame, int orientation, struct SwsContext **converter,
                               VideoPicture **picture) {
    const bool is_intra = frame->pict_type == AV_PICTURE_TYPE_I;
    Picture *made = av_malloc(sizeof *made);
    const int code = made ? make_planar(converter, &frame) : AVERROR(ENOMEM);
    if (code < 0) {
        av_frame_free(&frame);
        av_free(made);
        return fail_with_code(code);
    }
    *made = (Picture){{image_of(frame, orientation), is_intra}, .frame = frame};
    *picture = &made->picture;
    return OFFRAMP_OK;
}

OfframpStatus picture_of_file(const AVPacket *file, VideoPicture **picture) {
    Picture *made = av_mallocz(sizeof *made);
    const OfframpStatus status = made ? host->decode_planes(file->data, file->size, VIDEO_MAX_PIXELS,
                                                            &made->picture.image, &made->samples)
                                      : FAIL_NO_MEMORY();
    if (status != OFFRAMP_OK) {
        av_free(made);
        return status;
    }
    made->picture.is_intra = true;
    *picture = &made->picture;
    return OFFRAMP_OK;
}

void picture_free(VideoPicture *picture) {
    if (!picture)
        return;
    av_frame_free(&((Picture *)picture)->frame);
    free(((Picture *)picture)->samples);
    av_free(picture);
}
