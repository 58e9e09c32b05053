// Steps for the operators without weights that run on maps.
#include <string.h>

#include "base/fail.h"
#include "engine/ops/fused.h"
#include "engine/ops/window.h"
#include "engine/runtime/builder.h"

static OfframpStatus native_input(Builder *builder, int index, View *view) {
    return builder_map(builder, builder->node->inputs[index], builder->kernels->element, view);
}

static OfframpStatus add_rows_step(Builder *builder, const char *description, Kernel *kernel, int rows,
                                   Step **step) {
    TRY(builder_step(builder, STEP_ROWS, description, step));
    (*step)->kernel = kernel;
    (*step)->rows = rows;
    return OFFRAMP_OK;
}

// The output of a step that computes new numbers, whose range calibration must see.
static OfframpStatus use_computed_output(Builder *builder, Step *step, Map *map) {
    const Value *value = builder->node->outputs[0];
    View out;
    TRY(builder_result(builder, value,
                       builder->slots[value->index].wants_floats ? ELEMENT_F32 : builder->kernels->element,
                       &out));
    step->rows = out.height;
    step->observed = value;
    step->observed_map = map;
    return builder_use_map(builder, step, out, map);
}

// The output of a step that only picks or moves numbers, which keep their levels.
static OfframpStatus moved_output(Builder *builder, const OpCall *call, Quantization quantization,
                                  View *out) {
    const int64_t *dims = call->outputs[0].shape.dims;
    TRY(builder_new_map(builder, (int)dims[2], (int)dims[3], (int)dims[1], builder->kernels->element, out));
    out->quantization = quantization;
    builder_define(builder, call->node->outputs[0], *out);
    return OFFRAMP_OK;
}

OfframpStatus lower_pool(Builder *builder, const OpCall *call) {
    const bool takes_largest = strstr(call->node->op_type, "Max");
    View in, out;
    Step *step;
    TRY(native_input(builder, 0, &in));
    TRY(add_rows_step(builder, takes_largest ? "max pool" : "mean pool",
                      takes_largest ? builder->kernels->max_pool : builder->kernels->mean_pool, 0, &step));
    PoolJob *job = &step->job.pool;
    job->window = window_of(call);
    job->counts_padding = node_integer(call->node, "count_include_pad", 0);
    TRY(builder_use_map(builder, step, in, &job->in));
    if (!takes_largest)
        return use_computed_output(builder, step, &job->out);
    TRY(moved_output(builder, call, in.quantization, &out));
    step->rows = out.height;
    return builder_use_map(builder, step, out, &job->out);
}

static const float *with_slack(Builder *builder, const float *numbers, int count) {
    float *copy = REGION_NEW(&builder->plan->region, float, count + KERNEL_SLACK_FLOATS);
    return copy ? memcpy(copy, numbers, (size_t)count * sizeof *copy) : NULL;
}

OfframpStatus lower_blend(Builder *builder, const OpCall *call) {
    const Node *node = call->node;
    Affine affine;
    TRY(node_affine(node, 1, &builder->region, &affine));
    const bool is_binary = !affine.input && node->op != &activation_op;
    const int whole = affine.input ? affine.input != node->inputs[0]
                                   : !shape_equal(&call->inputs[0]->shape, &call->outputs[0].shape);
    View a, b = {0};
    TRY(native_input(builder, whole, &a));
    if (is_binary)
        TRY(native_input(builder, !whole, &b));
    Step *step;
    TRY(add_rows_step(builder, node->op_type, builder->kernels->blend, 0, &step));
    BlendJob *job = &step->job.blend;
    job->activation = node->activation;
    job->multiplies = node_is(node, "Mul");
    if (affine.input) {
        job->scale = with_slack(builder, affine.scale, a.channels);
        job->shift = with_slack(builder, affine.shift, a.channels);
        if (!job->scale || !job->shift)
            return FAIL_NO_MEMORY();
    }
    TRY(builder_use_map(builder, step, a, &job->a));
    if (is_binary)
        TRY(builder_use_map(builder, step, b, &job->b));
    return use_computed_output(builder, step, &job->out);
}

// Samples for each row, then for each column. Without a call, they are the identity.
static OfframpStatus add_resample(Builder *builder, const OpCall *resize, View in, View out) {
    Sample *samples = REGION_NEW(&builder->plan->region, Sample, out.height + out.width);
    if (!samples)
        return FAIL_NO_MEMORY();
    bool mixes = false;
    for (int i = 0; i < out.height + out.width; i++) {
        const int index = i < out.height ? i : i - out.height;
        const ResizeSample source =
            resize ? resize_sample(resize, i < out.height ? 2 : 3, index) : (ResizeSample){index, index, 0};
        samples[i] = (Sample){source.low, source.high, source.weight};
        mixes |= source.weight != 0;
    }
    Step *step;
    TRY(add_rows_step(builder, resize ? "resize" : "copy",
                      mixes ? builder->kernels->bilinear : builder->kernels->nearest, out.height, &step));
    ResampleJob *job = &step->job.resample;
    job->rows = samples;
    job->columns = samples + out.height;
    TRY(builder_use_map(builder, step, in, &job->in));
    return builder_use_map(builder, step, out, &job->out);
}

OfframpStatus lower_resize(Builder *builder, const OpCall *call) {
    View in, out;
    TRY(native_input(builder, 0, &in));
    TRY(moved_output(builder, call, in.quantization, &out));
    return add_resample(builder, call, in, out);
}

static View channels_of(View whole, int first, int count) {
    whole.first_channel += first;
    whole.channels = count;
    whole.quantization = quantization_from(whole.quantization, first);
    return whole;
}

// How many parts, from the first on, make up all of a buffer that is free to move. 0 if they do not.
static int parts_of_free_buffer(const View *parts, int count) {
    const Buffer *buffer = parts[0].buffer;
    if (buffer->parent || buffer->is_input)
        return 0;
    for (int i = 0, channels = 0;
         i < count && parts[i].buffer == buffer && parts[i].first_channel == channels; i++) {
        channels += parts[i].channels;
        if (channels == buffer->channels)
            return i + 1;
    }
    return 0;
}

static OfframpStatus new_quantization(Builder *builder, int channels, Quantization *quantization) {
    *quantization = (Quantization){0};
    return element_is_level(builder->kernels->element)
               ? quantization_create(&builder->plan->region, channels, quantization)
               : OFFRAMP_OK;
}

OfframpStatus lower_concat(Builder *builder, const OpCall *call) {
    const int count = call->node->input_count;
    View *parts = REGION_NEW(&builder->region, View, count), out;
    if (!parts)
        return FAIL_NO_MEMORY();
    for (int i = 0; i < count; i++)
        TRY(native_input(builder, i, &parts[i]));
    Quantization joined;
    TRY(new_quantization(builder, (int)call->outputs[0].shape.dims[1], &joined));
    TRY(moved_output(builder, call, joined, &out));
    for (int i = 0, first = 0, placed_until = 0; i < count; first += parts[i++].channels) {
        for (int c = 0; joined.step && c < parts[i].channels; c++)
            quantization_copy(&joined, first + c, &parts[i].quantization, c);
        if (i < placed_until)
            continue;
        placed_until = i + parts_of_free_buffer(parts + i, count - i);
        if (placed_until > i) {
            parts[i].buffer->parent = out.buffer;
            parts[i].buffer->parent_offset = first * element_size(out.element);
        } else {
            TRY(add_resample(builder, NULL, parts[i], channels_of(out, first, parts[i].channels)));
        }
    }
    return OFFRAMP_OK;
}

// Split and Slice along the channels, which take no step.
OfframpStatus lower_channels(Builder *builder, const OpCall *call) {
    View in;
    TRY(native_input(builder, 0, &in));
    int64_t starts[SHAPE_MAX_RANK] = {0}, steps[SHAPE_MAX_RANK];
    if (node_is(call->node, "Slice"))
        slice_ranges(call, starts, steps);
    for (int i = 0, first = (int)starts[1]; i < call->node->output_count; i++) {
        const int channels = (int)call->outputs[i].shape.dims[1];
        if (call->node->outputs[i])
            builder_define(builder, call->node->outputs[i], channels_of(in, first, channels));
        first += channels;
    }
    return OFFRAMP_OK;
}

OfframpStatus lower_shuffle(Builder *builder, const OpCall *call) {
    View in, out;
    TRY(native_input(builder, 0, &in));
    const int groups = (int)node_integer(call->node, "groups", 1);
    Quantization shuffled;
    TRY(new_quantization(builder, in.channels, &shuffled));
    for (int c = 0; shuffled.step && c < in.channels; c++)
        quantization_copy(&shuffled, c, &in.quantization, c % groups * (in.channels / groups) + c / groups);
    TRY(moved_output(builder, call, shuffled, &out));
    Step *step;
    TRY(add_rows_step(builder, "shuffle", builder->kernels->shuffle, out.height, &step));
    step->job.shuffle.groups = groups;
    TRY(builder_use_map(builder, step, in, &step->job.shuffle.in));
    return builder_use_map(builder, step, out, &step->job.shuffle.out);
}

// A plain [1, H, W, C] tensor is laid out as a map is.
static View plain_cells(const Builder *builder, const Value *value) {
    const int64_t *dims = builder_tensor(builder, value)->shape.dims;
    return (View){.buffer = builder->slots[value->index].plain,
                  .channels = (int)dims[3],
                  .height = (int)dims[1],
                  .width = (int)dims[2],
                  .element = ELEMENT_F32};
}

OfframpStatus lower_to_cells(Builder *builder, const OpCall *call) {
    const Node *node = call->node;
    const Slot *slot = &builder->slots[node->inputs[0]->index];
    TRY(builder_new_plain(builder, node->outputs[0]));
    return builder_convert(builder, slot->floats.buffer ? slot->floats : slot->native,
                           plain_cells(builder, node->outputs[0]), builder->state->exits);
}

OfframpStatus lower_from_cells(Builder *builder, const OpCall *call) {
    const Value *input = call->node->inputs[0];
    Step *step;
    TRY(builder_plain(builder, input));
    TRY(add_rows_step(builder, "convert", builder->kernels->blend, 0, &step));
    TRY(builder_use_map(builder, step, plain_cells(builder, input), &step->job.blend.a));
    return use_computed_output(builder, step, &step->job.blend.out);
}
