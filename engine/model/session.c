// Running frames.
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "engine/model/model.h"
#include "engine/vision/scale.h"
#include "engine/vision/yuv.h"

enum { PIXEL_BYTES = 4 };

struct OfframpSession {
    const OfframpModel *model;
    Runner *runner;
    HeadDecoder *decoder;
    bool has_frame;
    FrameView view;
    bool has_used[OFFRAMP_PRECISION_COUNT];
};

OfframpStatus offramp_session_create(OfframpModel *model, OfframpSession **session) {
    *session = NULL;
    OfframpSession *created = calloc(1, sizeof *created);
    if (!created)
        return FAIL_NO_MEMORY();
    created->model = model;
    created->decoder = head_decoder_create(&model->head);
    const OfframpStatus status =
        created->decoder ? runner_create(model->network, &created->runner) : FAIL_NO_MEMORY();
    if (status == OFFRAMP_OK)
        *session = created;
    else
        offramp_session_free(created);
    return status;
}

void offramp_session_free(OfframpSession *session) {
    if (!session)
        return;
    runner_free(session->runner);
    head_decoder_free(session->decoder);
    free(session);
}

Runner *session_runner(OfframpSession *session) {
    return session->runner;
}

static OfframpStatus check_exit(const OfframpModel *model, int exit) {
    if (exit < 0 || exit >= model->info.exit_count)
        return FAIL(OFFRAMP_INVALID, "the model has no exit %d: they count from 0 to %d", exit,
                    model->info.exit_count - 1);
    return OFFRAMP_OK;
}

static OfframpStatus check_precision(const OfframpModel *model, OfframpPrecision precision) {
    if ((unsigned)precision >= OFFRAMP_PRECISION_COUNT)
        return FAIL(OFFRAMP_INVALID, "there is no precision %d", (int)precision);
    if (model->info.precisions[precision])
        return OFFRAMP_OK;
    return FAIL(OFFRAMP_IMPOSSIBLE, precision == OFFRAMP_INT8
                                        ? "int8 needs a calibration, which `offramp profile` adds"
                                        : "bf16 needs a CPU that has AVX-512 BF16");
}

OfframpStatus offramp_model_cost(const OfframpModel *model, const OfframpInput *input, int width, int height,
                                 int exit, OfframpCost *cost) {
    TRY(check_exit(model, exit));
    return offramp_model_cost_of_exits(model, input, width, height, 1U << exit, cost);
}

OfframpStatus offramp_model_cost_of_exits(const OfframpModel *model, const OfframpInput *input, int width,
                                          int height, uint32_t exits, OfframpCost *cost) {
    Placement placement;
    TRY(placement_find(model, input, width, height, &placement));
    return network_cost(model->network, &placement.input, exits, cost);
}

static void fill_pixels(uint8_t *row, int first, int end, const uint8_t color[3]) {
    const uint8_t pixel[PIXEL_BYTES] = {color[0], color[1], color[2]};
    for (int x = first; x < end; x++)
        memcpy(row + x * PIXEL_BYTES, pixel, PIXEL_BYTES);
}

// Where the part `from` of a frame is to be scaled to.
typedef struct {
    OfframpRectangle from;
    uint8_t *pixels;
    ptrdiff_t stride;
    int width, height;
} Opening;

static Opening pad_around(OfframpSession *session, const Placement *placement) {
    const OfframpRectangle to = placement->to;
    const int height = (int)placement->input.dims[2], width = (int)placement->input.dims[3];
    ptrdiff_t stride;
    uint8_t *pixels = runner_image(session->runner, &stride);
    for (int y = 0; y < height; y++) {
        const bool has_frame = y >= to.y && y < to.y + to.height;
        fill_pixels(pixels + y * stride, 0, to.x, session->model->preprocessing.pad);
        fill_pixels(pixels + y * stride, has_frame ? to.x + to.width : to.x, width,
                    session->model->preprocessing.pad);
    }
    return (Opening){placement->from, pixels + to.y * stride + to.x * PIXEL_BYTES, stride, to.width,
                     to.height};
}

static OfframpStatus begin(OfframpSession *session, int width, int height, const OfframpInput *input,
                           Opening *opening) {
    const OfframpModel *model = session->model;
    session->has_frame = false;
    Placement placement;
    TRY(check_precision(model, input->precision));
    TRY(placement_find(model, input, width, height, &placement));
    TRY(runner_begin(session->runner, input->precision, &placement.input));
    // The weights have been packed by now.
    if (!session->has_used[input->precision])
        onnx_release_pages(model->file);
    session->has_used[input->precision] = session->has_frame = true;
    const OfframpRectangle to = placement.to;
    session->view = (FrameView){(float)to.x, (float)to.y, (float)to.width, (float)to.height, width, height};
    *opening = pad_around(session, &placement);
    return OFFRAMP_OK;
}

OfframpStatus offramp_session_begin(OfframpSession *session, const OfframpImage *image,
                                    const OfframpInput *input) {
    Opening to;
    TRY(begin(session, image->width, image->height, input, &to));
    const OfframpImage part = {image->pixels + to.from.y * image->stride + to.from.x * PIXEL_BYTES,
                               to.from.width, to.from.height, image->stride};
    image_scale(&part, to.pixels, to.stride, to.width, to.height);
    return OFFRAMP_OK;
}

OfframpStatus session_begin_yuv(OfframpSession *session, const YuvImage *image, const OfframpInput *input) {
    const OfframpImageInfo info = yuv_info(image);
    Opening to;
    TRY(begin(session, info.width, info.height, input, &to));
    const YuvImage part = yuv_crop(image, to.from.x, to.from.y, to.from.width, to.from.height);
    yuv_scale(&part, to.pixels, to.stride, to.width, to.height);
    return OFFRAMP_OK;
}

static OfframpStatus check_frame(const OfframpSession *session) {
    return session->has_frame
               ? OFFRAMP_OK
               : FAIL(OFFRAMP_INVALID, "the session has no frame: call offramp_session_begin first");
}

OfframpStatus offramp_session_run(OfframpSession *session, const OfframpRun *run, OfframpDetections *result) {
    *result = (OfframpDetections){0};
    TRY(check_frame(session));
    TRY(check_exit(session->model, run->exit));
    TRY(runner_compute(session->runner, run));
    return head_decode(session->decoder, session->runner, run, &session->view, result);
}

OfframpStatus offramp_session_read_tap(OfframpSession *session, int index, OfframpMap *map) {
    const OfframpModel *model = session->model;
    TRY(check_frame(session));
    if (index < 0 || index >= model->tap_count)
        return FAIL(OFFRAMP_INVALID, "there is no tap %d: the model was opened with %d", index,
                    model->tap_count);
    TRY(runner_compute(session->runner, &(OfframpRun){.exit = model->head.exit_count}));
    *map = runner_map(session->runner, model->head.output_count - model->tap_count + index);
    return OFFRAMP_OK;
}

OfframpRectangle offramp_session_frame_place(const OfframpSession *session) {
    const FrameView *view = &session->view;
    return (OfframpRectangle){(int)view->left, (int)view->top, (int)view->width, (int)view->height};
}

void offramp_session_time_layers(OfframpSession *session, bool enabled) {
    runner_time_layers(session->runner, enabled);
}

bool offramp_session_layer_time(const OfframpSession *session, int index, OfframpLayerTime *layer) {
    return session->has_frame && runner_layer_time(session->runner, index, layer);
}
