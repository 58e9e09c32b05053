#include "engine/runtime/builder.h"

#include "base/fail.h"
#include "base/numbers.h"

OfframpStatus builder_step(Builder *builder, StepKind kind, const char *description, Step **step) {
    *step = REGION_NEW(&builder->plan->region, Step, 1);
    StepList *entry = REGION_NEW(&builder->region, StepList, 1);
    if (!*step || !entry)
        return FAIL_NO_MEMORY();
    **step = (Step){.kind = kind,
                    .node = builder->node,
                    .description = description,
                    .kernels = builder->kernels,
                    .exits = builder->state ? builder->state->exits : 0,
                    .lazy_output = -1,
                    .position = builder->plan->step_count++};
    *entry = (StepList){*step, builder->steps};
    builder->steps = entry;
    return OFFRAMP_OK;
}

static OfframpStatus add_buffer(Builder *builder, Buffer buffer, Buffer **added) {
    buffer.next = builder->buffers;
    *added = region_copy(&builder->region, &buffer, sizeof buffer);
    if (!*added)
        return FAIL_NO_MEMORY();
    builder->buffers = *added;
    return OFFRAMP_OK;
}

OfframpStatus builder_new_map(Builder *builder, int height, int width, int channels, Element element,
                              View *view) {
    if (channels > INT32_MAX / 8)
        return FAIL(OFFRAMP_TOO_LARGE, "a map has %d channels", channels);
    *view = (View){.channels = channels, .height = height, .width = width, .element = element};
    const int cell_bytes = channels * element_size(element);
    return add_buffer(
        builder, (Buffer){.height = height, .width = width, .channels = channels, .cell_bytes = cell_bytes},
        &view->buffer);
}

OfframpStatus builder_new_plain(Builder *builder, const Value *value) {
    return add_buffer(builder,
                      (Buffer){.is_plain = true, .bytes = tensor_bytes(builder_tensor(builder, value))},
                      &builder->slots[value->index].plain);
}

OfframpStatus builder_quantization(Builder *builder, const Value *value, View *view) {
    if (!element_is_level(view->element))
        return OFFRAMP_OK;
    if (builder->network->calibrated_channels[value->index] != view->channels)
        return FAIL(OFFRAMP_INVALID, "the model's calibration does not cover '%s': profile the model again",
                    value->name);
    view->quantization = builder->network->calibration[value->index];
    return OFFRAMP_OK;
}

static View *form_of(const Builder *builder, const Value *value, Element element) {
    Slot *slot = &builder->slots[value->index];
    return element == ELEMENT_F32 ? &slot->floats : &slot->native;
}

void builder_define(Builder *builder, const Value *value, View view) {
    *form_of(builder, value, view.element) = view;
}

OfframpStatus builder_result(Builder *builder, const Value *value, Element element, View *view) {
    // A mean over a whole map may come without its last two axes.
    const Shape *shape = &builder_tensor(builder, value)->shape;
    const int height = shape->rank == 4 ? (int)shape->dims[2] : 1,
              width = shape->rank == 4 ? (int)shape->dims[3] : 1;
    TRY(builder_new_map(builder, height, width, (int)shape->dims[1], element, view));
    TRY(builder_quantization(builder, value, view));
    builder_define(builder, value, *view);
    return OFFRAMP_OK;
}

static OfframpStatus add_use(Builder *builder, Use use) {
    use.next = builder->uses;
    Use *added = region_copy(&builder->region, &use, sizeof use);
    if (!added)
        return FAIL_NO_MEMORY();
    builder->uses = added;
    return OFFRAMP_OK;
}

OfframpStatus builder_use_map(Builder *builder, const Step *step, View view, Map *map) {
    *map = (Map){.height = view.height,
                 .width = view.width,
                 .channels = view.channels,
                 .element = view.element,
                 .levels = {view.quantization.step, view.quantization.inverse_step, view.quantization.zero}};
    return add_use(builder, (Use){.step = step, .view = view, .map = map});
}

OfframpStatus builder_use_plain(Builder *builder, const Step *step, const Value *value, void **pointer) {
    const Tensor *tensor = builder_tensor(builder, value);
    if (!tensor->data)
        return add_use(
            builder,
            (Use){.step = step, .view.buffer = builder->slots[value->index].plain, .pointer = pointer});
    // Data that was worked out from shapes would go with the builder.
    *pointer = value_is_constant(value)
                   ? tensor->data
                   : region_copy(&builder->plan->region, tensor->data, tensor_bytes(tensor));
    return *pointer ? OFFRAMP_OK : FAIL_NO_MEMORY();
}

OfframpStatus builder_convert(Builder *builder, View from, View to, uint32_t exits) {
    Step *step;
    TRY(builder_step(builder, STEP_ROWS, "convert", &step));
    step->exits = exits;
    step->kernel = builder->kernels->blend;
    step->rows = to.height;
    TRY(builder_use_map(builder, step, from, &step->job.blend.a));
    return builder_use_map(builder, step, to, &step->job.blend.out);
}

void transpose_rows(const void *transpose_job, int begin, int end, void *scratch) {
    (void)scratch;
    const TransposeJob *job = transpose_job;
    const Map *map = &job->map;
    const ptrdiff_t plane = (ptrdiff_t)map->height * map->width, cell = map->cell_stride / 4;
    const int rows = map->row_stride == map->width * map->cell_stride ? end - begin : 1;
    for (int y = begin; y < end; y += rows) {
        float *cells = (float *)map_cell(map, y, 0),
              *planes = (float *)job->plain + (ptrdiff_t)y * map->width;
        if (job->fills_map)
            job->rows->transpose(planes, plane, cells, cell, map->channels, (ptrdiff_t)rows * map->width);
        else
            job->rows->transpose(cells, cell, planes, plane, (ptrdiff_t)rows * map->width, map->channels);
    }
}

// A conversion serves every exit that needs the value, not only the one that first asks for it.
static OfframpStatus add_transpose(Builder *builder, const Value *value, View view, bool fills_map) {
    Step *step;
    TRY(builder_step(builder, STEP_ROWS, fills_map ? "to map" : "to planes", &step));
    TransposeJob *job = &step->job.transpose;
    step->exits = builder->network->value_exits[value->index];
    step->kernel = transpose_rows;
    step->rows = view.height;
    job->fills_map = fills_map;
    job->rows = builder->network->tier->rows;
    if (fills_map) {
        step->observed = value;
        step->observed_map = &job->map;
    }
    TRY(builder_use_map(builder, step, view, &job->map));
    return builder_use_plain(builder, step, value, &job->plain);
}

OfframpStatus builder_map(Builder *builder, const Value *value, Element element, View *view) {
    Slot *slot = &builder->slots[value->index];
    if (!slot->native.buffer && !slot->floats.buffer) {
        TRY(builder_result(builder, value, ELEMENT_F32, view));
        TRY(add_transpose(builder, value, *view, true));
    }
    *view = *form_of(builder, value, element);
    if (view->buffer)
        return OFFRAMP_OK;
    const View from = element == ELEMENT_F32 ? slot->native : slot->floats;
    TRY(builder_result(builder, value, element, view));
    return builder_convert(builder, from, *view, builder->network->value_exits[value->index]);
}

OfframpStatus builder_plain(Builder *builder, const Value *value) {
    if (builder->slots[value->index].plain || builder_tensor(builder, value)->data)
        return OFFRAMP_OK;
    View view;
    TRY(builder_map(builder, value, ELEMENT_F32, &view));
    TRY(builder_new_plain(builder, value));
    return add_transpose(builder, value, view, false);
}
