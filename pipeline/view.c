#include "pipeline/view.h"

#include <math.h>
#include <string.h>

#include "base/fail.h"
#include "engine/model/model.h"
#include "engine/vision/scale.h"

enum { PIXEL_BYTES = 4 };

static Rect rect_of_input(const Placement *placement) {
    return (Rect){0, 0, (int)placement->input.dims[3], (int)placement->input.dims[2]};
}

OfframpStatus view_tile(const PipelineModel *model, int row, Rect *tile) {
    const OfframpInput input = pipeline_model_input(model, row);
    Placement placement;
    TRY(placement_find(model->engine, &input, input.size, input.size, &placement));
    *tile = rect_of_input(&placement);
    return OFFRAMP_OK;
}

View view_resized(const View *view, int side) {
    const int width = rect_width(view->source), height = rect_height(view->source);
    const double scale = (double)side / MAX(width, height);
    View resized = *view;
    resized.all = resized.picture =
        (Rect){0, 0, MAX((int)lround(width * scale), 1), MAX((int)lround(height * scale), 1)};
    return resized;
}

OfframpStatus view_of(const PipelineModel *model, int row, const Frame *frame, View *view) {
    const OfframpModel *engine = model->engine;
    const OfframpImageInfo *info = &frame->info;
    const OfframpInput input = pipeline_model_input(model, row);
    Placement placement;
    TRY(placement_find(engine, &input, info->width, info->height, &placement));
    const OfframpRectangle to = placement.to;
    const Fit fit = engine->preprocessing.fit;
    const bool keeps_shape =
        model->info->task == OFFRAMP_DETECTOR && (fit == FIT_CORNER || fit == FIT_CENTER);
    *view = (View){.all = rect_of_input(&placement),
                   .picture = {to.x, to.y, to.x + to.width, to.y + to.height},
                   .source = {frame->x, frame->y, frame->x + info->width, frame->y + info->height},
                   .multiple = keeps_shape ? engine->multiple : 0};
    memcpy(view->pad, engine->preprocessing.pad, sizeof view->pad);
    return OFFRAMP_OK;
}

OfframpStatus view_price(const PipelineModel *model, int row, const Frame *frame, View *view) {
    OfframpCost cost;
    TRY(pipeline_model_cost(model, row, frame->info.width, frame->info.height, &cost));
    view->gmacs_per_pixel = (double)cost.macs * 1e-9 / (double)rect_area(view->all);
    return OFFRAMP_OK;
}

// Takes a position from one span to the same place in another.
static double carry(double position, int from, int from_length, int to, int to_length) {
    return to + (position - from) * to_length / from_length;
}

static double carry_x(double x, Rect from, Rect to) {
    return carry(x, from.left, rect_width(from), to.left, rect_width(to));
}

static double carry_y(double y, Rect from, Rect to) {
    return carry(y, from.top, rect_height(from), to.top, rect_height(to));
}

static Rect carry_rect(Rect rect, Rect from, Rect to) {
    const int left = CLAMP((int)lround(carry_x(rect.left, from, to)), to.left, to.right - 1);
    const int top = CLAMP((int)lround(carry_y(rect.top, from, to)), to.top, to.bottom - 1);
    return (Rect){left, top, CLAMP((int)lround(carry_x(rect.right, from, to)), left + 1, to.right),
                  CLAMP((int)lround(carry_y(rect.bottom, from, to)), top + 1, to.bottom)};
}

Rect view_rect_of(const View *view, const OfframpDetection *detection) {
    return (Rect){(int)floor(carry_x(detection->x_min, view->source, view->picture)),
                  (int)floor(carry_y(detection->y_min, view->source, view->picture)),
                  (int)ceil(carry_x(detection->x_max, view->source, view->picture)),
                  (int)ceil(carry_y(detection->y_max, view->source, view->picture))};
}

Rect view_to_frame(const View *view, Rect rect) {
    return carry_rect(rect, view->picture, view->source);
}

static Rect on_canvas_of(const Patch *patch, Rect in_view) {
    return rect_move(in_view, patch->x - patch->from.left, patch->y - patch->from.top);
}

void view_paint(const View *view, const Frame *frame, const OfframpImage *decoded, const Layout *layout,
                uint8_t *pixels) {
    const ptrdiff_t stride = PIXEL_BYTES * (ptrdiff_t)layout->width;
    const uint8_t pad[PIXEL_BYTES] = {view->pad[0], view->pad[1], view->pad[2]};
    for (int x = 0; x < layout->width; x++)
        memcpy(pixels + x * PIXEL_BYTES, pad, PIXEL_BYTES);
    for (int y = 1; y < layout->height; y++)
        memcpy(pixels + y * stride, pixels, (size_t)stride);
    for (const Patch *patch = layout->patches; patch < layout->patches + layout->count; patch++) {
        const Rect shown = rect_meet(patch->from, view->picture), to = on_canvas_of(patch, shown);
        if (rect_area(shown) == 0)
            continue;
        uint8_t *corner = pixels + to.top * stride + to.left * PIXEL_BYTES;
        if (frame->bytes) {
            const Rect from = carry_rect(shown, view->picture, (Rect){0, 0, decoded->width, decoded->height});
            const OfframpImage part = {decoded->pixels + from.top * decoded->stride + from.left * PIXEL_BYTES,
                                       rect_width(from), rect_height(from), decoded->stride};
            image_scale(&part, corner, stride, rect_width(to), rect_height(to));
        } else {
            const Rect from = rect_move(view_to_frame(view, shown), -frame->x, -frame->y);
            const YuvImage part =
                yuv_crop(&frame->picture, from.left, from.top, rect_width(from), rect_height(from));
            yuv_scale(&part, corner, stride, rect_width(to), rect_height(to));
        }
    }
}

static int clearance_of(Rect rect, Rect shown, Rect picture) {
    int least = INT16_MAX;
    if (shown.left > picture.left)
        least = MIN(least, rect.left - shown.left);
    if (shown.top > picture.top)
        least = MIN(least, rect.top - shown.top);
    if (shown.right < picture.right)
        least = MIN(least, shown.right - rect.right);
    if (shown.bottom < picture.bottom)
        least = MIN(least, shown.bottom - rect.bottom);
    return least;
}

bool view_find(const View *view, const Layout *layout, const OfframpDetection *on_canvas, Find *find) {
    const int x = (int)((on_canvas->x_min + on_canvas->x_max) / 2);
    const int y = (int)((on_canvas->y_min + on_canvas->y_max) / 2);
    for (int i = 0; i < layout->count; i++) {
        const Patch *patch = &layout->patches[i];
        const Rect shown = rect_meet(patch->from, view->picture), to = on_canvas_of(patch, shown);
        if (!rects_overlap(to, (Rect){x, y, x + 1, y + 1}))
            continue;
        const Rect source = view_to_frame(view, shown);
        OfframpDetection box = *on_canvas;
        box.x_min = (float)fmax(carry_x(box.x_min, to, source), view->source.left);
        box.y_min = (float)fmax(carry_y(box.y_min, to, source), view->source.top);
        box.x_max = (float)fmin(carry_x(box.x_max, to, source), view->source.right);
        box.y_max = (float)fmin(carry_y(box.y_max, to, source), view->source.bottom);
        const Rect rect = view_rect_of(view, &box);
        *find = (Find){box, rect, i, clearance_of(rect, shown, view->picture)};
        return true;
    }
    return false;
}
