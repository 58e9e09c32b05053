// Steps for convolutions and for products with constant matrices.
#include <stdio.h>
#include <string.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "engine/ops/window.h"
#include "engine/runtime/builder.h"
#include "engine/runtime/schedule.h"

// A bf16 word is two channels, and the second may not be a stranger's, which could be NaN.
static const KernelSet *kernels_for(const Builder *builder, const Layer *layer) {
    const bool is_depthwise = layer->groups > 1 && layer->outputs == layer->groups;
    if (builder->kernels->element == ELEMENT_BF16 && layer->inputs == 1 && !is_depthwise)
        return builder->network->tier->sets[OFFRAMP_FP32];
    return builder->kernels;
}

static OfframpStatus add_padding(Builder *builder, ConvJob *job, View in) {
    const int size = element_size(in.element);
    char *cell = REGION_NEW(&builder->plan->region, char, in.channels *size + KERNEL_SLACK_BYTES);
    if (!cell)
        return FAIL_NO_MEMORY();
    // The engine is little-endian throughout, so a 16-bit level's low byte comes first.
    for (ptrdiff_t c = 0; c < in.channels && element_is_level(in.element); c++)
        cell[c * size] =
            (char)((int)CLAMP(in.quantization.zero[c], 0, 255) ^ (in.element == ELEMENT_S8 ? 0x80 : 0));
    job->padding = cell;
    for (int axis = 0; axis < 2; axis++) {
        in.buffer->border_before[axis] = MAX(in.buffer->border_before[axis], job->window.pad_before[axis]);
        in.buffer->border_after[axis] = MAX(in.buffer->border_after[axis], job->window.pad_after[axis]);
    }
    return OFFRAMP_OK;
}

static OfframpStatus describe(Builder *builder, Step *step, View in, View out) {
    static const char *const methods[METHOD_COUNT] = {"direct", "depthwise", "winograd2", "winograd4"};
    const Window *window = &step->job.conv.window;
    char text[128];
    snprintf(text, sizeof text, "%s %dx%d/%d %d>%d %dx%d",
             step->lazy_output >= 0 ? "lazy" : methods[step->job.conv.filter->method], window->size[1],
             window->size[0], window->stride[1], in.channels, out.channels, out.width, out.height);
    step->description = region_string(&builder->plan->region, text);
    return step->description ? OFFRAMP_OK : FAIL_NO_MEMORY();
}

static OfframpStatus add_layer_step(Builder *builder, const OpCall *call, Window window, View in, View out,
                                    Step **added) {
    const Layer *layer = call->node->layer;
    const OfframpPrecision precision = builder->plan->precision;
    TRY(builder_step(builder, STEP_CONV, "", added));
    Step *step = *added;
    ConvJob *job = &step->job.conv;
    step->kernels = kernels_for(builder, layer);
    step->lazy_output = builder->state->lazy_output;
    step->macs = call->node->op->macs(call);
    step->observed = call->node->outputs[0];
    step->observed_map = &job->out;

    // The reference input decides, so that every size shares one copy of the weights.
    const int64_t *usual = call->node->outputs[0]->tensor.shape.dims;
    const Method method =
        schedule_method(layer, step->kernels, (int)usual[2], (int)usual[3], step->lazy_output >= 0);
    const Filter **filter = &builder->state->filters[precision];
    if (!*filter)
        TRY(filter_pack(&builder->network->stores[precision], layer, step->kernels, method, &in.quantization,
                        filter));
    step->kernel = step->kernels->conv[method];
    *job = (ConvJob){.window = window,
                     .filter = *filter,
                     .activation = layer->activation,
                     .rectifies_sum = layer->rectifies_sum};
    if (window.pad_before[0] || window.pad_before[1] || window.pad_after[0] || window.pad_after[1])
        TRY(add_padding(builder, job, in));
    TRY(builder_use_map(builder, step, in, &job->in));
    TRY(builder_use_map(builder, step, out, &job->out));
    return describe(builder, step, in, out);
}

OfframpStatus lower_conv(Builder *builder, const OpCall *call) {
    const Node *node = call->node;
    const Element element = kernels_for(builder, node->layer)->element;
    View in, out, residual = {0};
    const Slot *slot = &builder->slots[node->inputs[0]->index];
    TRY(builder_map(builder, slot->unpadded ? slot->unpadded : node->inputs[0], element, &in));
    Window window = window_of(call);
    for (int axis = 0; axis < 2; axis++) {
        window.pad_before[axis] += slot->pad_before[axis];
        window.pad_after[axis] += slot->pad_after[axis];
    }
    if (node->input_count > 1)
        TRY(builder_map(builder, node->inputs[1], element, &residual));
    const bool wants_floats = builder->slots[node->outputs[0]->index].wants_floats;
    TRY(builder_result(builder, node->outputs[0], wants_floats ? ELEMENT_F32 : element, &out));
    Step *step;
    TRY(add_layer_step(builder, call, window, in, out, &step));
    return residual.buffer ? builder_use_map(builder, step, residual, &step->job.conv.residual) : OFFRAMP_OK;
}

OfframpStatus lower_border(Builder *builder, const OpCall *call) {
    Slot *slot = &builder->slots[call->node->outputs[0]->index];
    slot->unpadded = call->node->inputs[0];
    pad_adds_border(call, slot->pad_before, slot->pad_after);
    return OFFRAMP_OK;
}

// A plain tensor's rows are the cells of a map that is one cell high.
static View rows_as_cells(const Builder *builder, const Value *value) {
    const Shape *shape = &builder_tensor(builder, value)->shape;
    return (View){.buffer = builder->slots[value->index].plain,
                  .channels = (int)shape->dims[shape->rank - 1],
                  .height = 1,
                  .width = (int)shape_product(shape, 0, shape->rank - 1),
                  .element = ELEMENT_F32};
}

OfframpStatus lower_linear(Builder *builder, const OpCall *call) {
    const Node *node = call->node;
    const Value *input = node->inputs[0];
    if (call->inputs[0]->data)
        return FAIL(OFFRAMP_UNSUPPORTED, "node '%s' multiplies two constants", node->name);
    TRY(builder_plain(builder, input));
    TRY(builder_new_plain(builder, node->outputs[0]));
    View in = rows_as_cells(builder, input);
    const Element element = kernels_for(builder, node->layer)->element;
    if (element != ELEMENT_F32) {
        const View floats = in;
        TRY(builder_new_map(builder, 1, floats.width, floats.channels, element, &in));
        TRY(builder_quantization(builder, input, &in));
        TRY(builder_convert(builder, floats, in, builder->state->exits));
    }
    Step *step;
    TRY(add_layer_step(builder, call, node->layer->window, in, rows_as_cells(builder, node->outputs[0]),
                       &step));
    // The output stays in float. It is the input that needs a range.
    step->observed = input;
    step->observed_map = &step->job.conv.in;
    return OFFRAMP_OK;
}
