#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "engine/ops/fused.h"
#include "engine/runtime/builder.h"
#include "engine/runtime/schedule.h"

OfframpStatus lower_plain(Builder *builder, const OpCall *call) {
    const Node *node = call->node;
    if (node->op->is_view) {
        TRY(builder_plain(builder, node->inputs[0]));
        builder->slots[node->outputs[0]->index].plain = builder->slots[node->inputs[0]->index].plain;
        return OFFRAMP_OK;
    }
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i])
            TRY(builder_plain(builder, node->inputs[i]));
    Region *region = &builder->plan->region;
    const Tensor **inputs = REGION_NEW(region, const Tensor *, node->input_count);
    Tensor *outputs = region_copy(region, call->outputs, (size_t)node->output_count * sizeof *outputs);
    if (!inputs || !outputs)
        return FAIL_NO_MEMORY();
    Step *step;
    TRY(builder_step(builder, STEP_PLAIN, node->op_type, &step));
    step->job.plain = (OpCall){node, call->opset, inputs, outputs, &builder->plan->rows};
    step->macs = node->op->macs ? node->op->macs(call) : 0;
    for (int i = 0; i < node->input_count; i++) {
        if (!node->inputs[i])
            continue;
        Tensor *input = region_copy(region, call->inputs[i], sizeof *input);
        if (!input)
            return FAIL_NO_MEMORY();
        inputs[i] = input;
        if (call->inputs[i] == builder_tensor(builder, node->inputs[i]))
            TRY(builder_use_plain(builder, step, node->inputs[i], &input->data));
        else if (!(input->data = region_copy(region, input->data, tensor_bytes(input)))) // A re-derived size.
            return FAIL_NO_MEMORY();
    }
    for (int i = 0; i < node->output_count; i++) {
        if (!node->outputs[i])
            continue;
        TRY(builder_new_plain(builder, node->outputs[i]));
        TRY(builder_use_plain(builder, step, node->outputs[i], &outputs[i].data));
    }
    return OFFRAMP_OK;
}

// Three channels in cells of four, as pixels come.
static OfframpStatus new_pixel_map(Builder *builder, const Shape *shape, Element element, View *view) {
    TRY(builder_new_map(builder, (int)shape->dims[2], (int)shape->dims[3], 4, element, view));
    view->buffer->is_input = true;
    view->channels = 3;
    return OFFRAMP_OK;
}

// In int8 the pixels are the levels, so normalisation is only their step and zero.
static OfframpStatus add_image(Builder *builder) {
    const NetworkSpec *spec = &builder->network->spec;
    const Value *value = builder->network->graph->inputs[0];
    const Shape *shape = &builder_tensor(builder, value)->shape;
    View pixels, image;
    TRY(new_pixel_map(builder, shape, ELEMENT_U8, &pixels));
    TRY(builder_use_map(builder, NULL, pixels, &builder->plan->inputs[0].map));
    image = pixels;
    if (builder->kernels->element != ELEMENT_U8 || spec->is_bgr) {
        Step *step;
        TRY(new_pixel_map(builder, shape, builder->kernels->element, &image));
        TRY(builder_step(builder, STEP_ROWS, "pixels", &step));
        PixelJob *job = &step->job.pixels;
        step->exits = builder->network->value_exits[value->index];
        step->kernel = builder->kernels->pixels;
        step->rows = image.height;
        job->swaps_red_and_blue = spec->is_bgr;
        for (int c = 0; c < 3; c++) {
            job->scale[c] = 1 / spec->std[c];
            job->shift[c] = -spec->mean[c] / spec->std[c];
        }
        TRY(builder_use_map(builder, step, pixels, &job->in));
        TRY(builder_use_map(builder, step, image, &job->out));
    }
    TRY(quantization_create(&builder->plan->region, 3, &image.quantization));
    for (int c = 0; c < 3; c++) {
        const float step = 1 / spec->std[c], zero = rintf(spec->mean[c]), mid_grey = 114;
        quantization_set(&image.quantization, c, -zero * step, (255 - zero) * step, (mid_grey - zero) * step);
    }
    builder_define(builder, value, image);
    builder->slots[value->index].is_map = true;
    return OFFRAMP_OK;
}

static OfframpStatus add_inputs(Builder *builder) {
    const Graph *graph = builder->network->graph;
    if (builder->network->spec.takes_image)
        return add_image(builder);
    for (int i = 0; i < graph->input_count; i++) {
        Tensor *input = &builder->plan->inputs[i].tensor;
        *input = *builder_tensor(builder, graph->inputs[i]);
        TRY(builder_new_plain(builder, graph->inputs[i]));
        builder->slots[graph->inputs[i]->index].plain->is_input = true;
        TRY(builder_use_plain(builder, NULL, graph->inputs[i], &input->data));
    }
    return OFFRAMP_OK;
}

static OfframpStatus add_outputs(Builder *builder) {
    const NetworkSpec *spec = &builder->network->spec;
    for (int i = 0; i < spec->output_count; i++) {
        const Value *value = spec->outputs[i].value;
        Port *port = &builder->plan->outputs[i];
        port->tensor = *builder_tensor(builder, value);
        if (!spec->outputs[i].is_map && !spec->outputs[i].is_lazy) {
            TRY(builder_plain(builder, value));
            TRY(builder_use_plain(builder, NULL, value, &port->tensor.data));
            continue;
        }
        if (!tensor_is_map(&port->tensor))
            return FAIL(OFFRAMP_INVALID, "the output '%s' is not shaped [1, C, H, W]", value->name);
        View view;
        TRY(builder_map(builder, value, ELEMENT_F32, &view));
        TRY(builder_use_map(builder, NULL, view, &port->map));
    }
    return OFFRAMP_OK;
}

// Every node is chosen before any is lowered, because a producer's element depends on its consumers.
static OfframpStatus choose_lowerings(Builder *builder, const OpCall *calls, Lowering **lowerings) {
    const Graph *graph = builder->network->graph;
    for (int i = 0; i < graph->output_count; i++)
        builder->slots[graph->outputs[i]->index].wants_floats = true;
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = graph->nodes[i];
        if (calls[i].outputs[0].data)
            continue;
        TRY(choose_map_lowering(builder, &calls[i], &lowerings[i]));
        for (int j = 0; lowerings[i] && j < node->output_count; j++)
            if (node->outputs[j])
                builder->slots[node->outputs[j]->index].is_map = true;
        if (lowerings[i])
            continue;
        lowerings[i] = node->op == &linear_op            ? lower_linear
                       : is_to_cells(builder, &calls[i]) ? lower_to_cells
                                                         : lower_plain;
        for (int j = 0; j < node->input_count; j++)
            if (node->inputs[j])
                builder->slots[node->inputs[j]->index].wants_floats = true;
    }
    return OFFRAMP_OK;
}

// What depends on the strides that the layout chose.
static OfframpStatus finish_step(Plan *plan, Step *step) {
    if (step->kernel == step->kernels->blend) {
        Map *b = &step->job.blend.b;
        b->row_stride = b->height == 1 ? 0 : b->row_stride;
        b->cell_stride = b->width == 1 ? 0 : b->cell_stride;
    }
    if (step->kind != STEP_CONV)
        return OFFRAMP_OK;
    ConvJob *job = &step->job.conv;
    int32_t *offsets = REGION_NEW(&plan->region, int32_t, job->filter->words);
    if (!offsets)
        return FAIL_NO_MEMORY();
    filter_word_offsets(step->node->layer, job->filter, &job->in, offsets);
    job->word_offsets = offsets;
    const size_t scratch_bytes = schedule_scratch_bytes(job, step->kernels);
    plan->scratch_bytes = MAX(plan->scratch_bytes, scratch_bytes);
    return OFFRAMP_OK;
}

static OfframpStatus build(Builder *builder, const Shape *shapes) {
    const Graph *graph = builder->network->graph;
    Plan *plan = builder->plan;
    OpCall *calls;
    TRY(inference_run(&builder->inference, graph, shapes, &builder->region, &calls));
    plan->shapes = region_copy(&plan->region, shapes, (size_t)graph->input_count * sizeof *shapes);
    plan->inputs = REGION_NEW(&plan->region, Port, graph->input_count);
    plan->outputs = REGION_NEW(&plan->region, Port, graph->output_count);
    builder->slots = REGION_NEW(&builder->region, Slot, graph->value_count);
    Lowering **lowerings = REGION_NEW(&builder->region, Lowering *, graph->node_count);
    if (!plan->shapes || !plan->inputs || !plan->outputs || !builder->slots || !lowerings)
        return FAIL_NO_MEMORY();

    TRY(add_inputs(builder));
    TRY(choose_lowerings(builder, calls, lowerings));
    for (int i = 0; i < graph->node_count; i++) {
        builder->node = graph->nodes[i];
        builder->state = &builder->network->nodes[i];
        if (lowerings[i])
            TRY(lowerings[i](builder, &calls[i]));
    }
    TRY(add_outputs(builder));
    TRY(layout_plan(builder));
    for (int i = 0; i < plan->step_count; i++)
        TRY(finish_step(plan, plan->steps[i]));
    return OFFRAMP_OK;
}

OfframpStatus plan_create(Network *network, OfframpPrecision precision, const Shape *shapes, Plan **plan) {
    if (!network_supports(network, precision))
        return FAIL(OFFRAMP_IMPOSSIBLE, precision == OFFRAMP_INT8
                                            ? "int8 needs a calibration: profile the model first"
                                            : "this CPU has no bf16 instructions");
    Builder builder = {
        .network = network, .plan = calloc(1, sizeof(Plan)), .kernels = network->tier->sets[precision]};
    if (!builder.plan)
        return FAIL_NO_MEMORY();
    builder.plan->precision = precision;
    builder.plan->rows = *network->tier->rows;
    if (builder.kernels->multiply_matrices)
        builder.plan->rows.multiply = builder.kernels->multiply_matrices;
    pthread_mutex_lock(&network->lock);
    const OfframpStatus status = build(&builder, shapes);
    pthread_mutex_unlock(&network->lock);
    region_free(&builder.region);
    if (status == OFFRAMP_OK)
        *plan = builder.plan;
    else
        plan_free(builder.plan);
    return status;
}

void plan_free(Plan *plan) {
    if (plan)
        region_free(&plan->region);
    free(plan);
}

void plan_bind(Plan *plan, const char *arena) {
    if (plan->arena == arena)
        return;
    plan->arena = arena;
    for (const Link *link = plan->links; link; link = link->next) {
        const char *address = arena + link->offset;
        memcpy(link->pointer, &address, sizeof address);
    }
}
