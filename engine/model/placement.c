// Which inputs a network takes, and where a frame goes in them.
#include <math.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "engine/model/model.h"

enum { USUAL_MULTIPLE = 32, LARGEST_MULTIPLE = 128, SIZE_STEPS = 4 };

static Shape image_shape(int width, int height) {
    return (Shape){4, {1, 3, height, width}};
}

static int scaled(int length, double scale) {
    return MAX((int)lround(length * scale), 1);
}

static OfframpRectangle centered(int width, int height, int outer_width, int outer_height) {
    return (OfframpRectangle){(outer_width - width) / 2, (outer_height - height) / 2, width, height};
}

// The frame fills the input: whole, or the middle part of it that has the input's shape.
static Placement fill(const OfframpModel *model, int width, int height, int input_width, int input_height,
                      bool crops) {
    const double scale =
        model->preprocessing.crop * fmin((double)width / input_width, (double)height / input_height);
    const OfframpRectangle from =
        crops ? centered(scaled(input_width, scale), scaled(input_height, scale), width, height)
              : (OfframpRectangle){0, 0, width, height};
    return (Placement){image_shape(input_width, input_height), from, {0, 0, input_width, input_height}};
}

// The frame keeps its shape, and is padded no further than the graph needs.
static Placement letterbox(const OfframpModel *model, int width, int height, int size) {
    int input_width = model->multiple ? size : model->info.width;
    int input_height = model->multiple ? size : model->info.height;
    const double scale = fmin((double)input_width / width, (double)input_height / height);
    OfframpRectangle to = {0, 0, scaled(width, scale), scaled(height, scale)};
    if (model->multiple) {
        input_width = ROUND_UP(to.width, model->multiple);
        input_height = ROUND_UP(to.height, model->multiple);
    }
    if (model->preprocessing.fit == FIT_CENTER)
        to = centered(to.width, to.height, input_width, input_height);
    return (Placement){image_shape(input_width, input_height), {0, 0, width, height}, to};
}

OfframpStatus placement_find(const OfframpModel *model, const OfframpInput *input, int width, int height,
                             Placement *placement) {
    const OfframpModelInfo *info = &model->info;
    const int exported = MAX(info->width, info->height), size = input->size ? input->size : exported;
    if (width < 1 || height < 1)
        return FAIL(OFFRAMP_INVALID, "the image is empty");
    if (size < 1 || size > MODEL_MAX_SIDE)
        return FAIL(OFFRAMP_INVALID, "the size must be from 1 to %d px", MODEL_MAX_SIDE);
    if (size != exported && !model->multiple)
        return FAIL(OFFRAMP_IMPOSSIBLE, "this model runs only at its exported size of %d px", exported);
    const Fit fit = model->preprocessing.fit;
    const bool crops = fit == FIT_CROP && !input->stretch;
    if (!input->stretch && (fit == FIT_CORNER || fit == FIT_CENTER))
        *placement = letterbox(model, width, height, size);
    else if (size == exported)
        *placement = fill(model, width, height, info->width, info->height, crops);
    else
        *placement = fill(model, width, height, ROUND_UP(size, model->multiple),
                          ROUND_UP(size, model->multiple), crops);
    return OFFRAMP_OK;
}

static OfframpStatus try_shape(const OfframpModel *model, int width, int height, bool *is_taken) {
    const Shape shape = image_shape(width, height);
    OfframpCost cost;
    const OfframpStatus status = network_cost(model->network, &shape, UINT32_MAX, &cost);
    *is_taken = status == OFFRAMP_OK;
    return status == OFFRAMP_NO_MEMORY ? status : OFFRAMP_OK;
}

// Odd multiples break a pyramid whose coarsest stride is larger, and unequal sides break a frozen shape.
static OfframpStatus find_multiple(OfframpModel *model) {
    if (model->head.kind == HEAD_PRIORS)
        return OFFRAMP_OK;
    const json_int_t named = json_integer_value(settings_input(model, "multiple"));
    for (json_int_t multiple = named > 0 ? named : USUAL_MULTIPLE;
         multiple <= LARGEST_MULTIPLE && !model->multiple; multiple *= 2) {
        bool is_taken;
        TRY(try_shape(model, 7 * (int)multiple, 5 * (int)multiple, &is_taken));
        model->multiple = is_taken ? (int)multiple : 0;
    }
    return OFFRAMP_OK;
}

static OfframpStatus add_size(OfframpModel *model, json_int_t size) {
    int *count = &model->info.size_count;
    if (size < 1 || size > MODEL_MAX_SIDE || *count == MODEL_MAX_SIZES ||
        (*count && size <= model->sizes[*count - 1]))
        return FAIL(OFFRAMP_INVALID, "its sizes must rise, to at most %d px, and be at most %d",
                    MODEL_MAX_SIDE, MODEL_MAX_SIZES);
    model->sizes[(*count)++] = (int)size;
    return OFFRAMP_OK;
}

OfframpStatus placement_probe(OfframpModel *model) {
    model->info.sizes = model->sizes;
    TRY(find_multiple(model));
    const json_t *named = model->multiple ? json_object_get(model->settings, "sizes") : NULL;
    for (size_t i = 0; i < json_array_size(named); i++)
        TRY(add_size(model, json_integer_value(json_array_get(named, i))));
    if (model->info.size_count > 0)
        return OFFRAMP_OK;
    // Even steps from half the exported size.
    const int exported = MAX(model->info.width, model->info.height);
    for (int step = 0, last = 0; model->multiple && step < SIZE_STEPS; step++) {
        const int size = ROUND_UP(exported * (SIZE_STEPS + step) / (2 * SIZE_STEPS), model->multiple);
        bool is_taken = false;
        if (size > last && size < exported)
            TRY(try_shape(model, size, size, &is_taken));
        if (is_taken)
            TRY(add_size(model, last = size));
    }
    return add_size(model, exported);
}
