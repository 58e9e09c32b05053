#include <string.h>

#include "base/fail.h"
#include "engine/graph/layer.h"
#include "engine/graph/passes.h"
#include "engine/ops/fused.h"

// Follows slices that together take every second row and column. Gives the map they start from, or NULL.
static Value *find_phase(const Graph *graph, Value *value, int64_t phase[2]) {
    int64_t period[2] = {1, 1};
    phase[0] = phase[1] = 0;
    while (period[0] * period[1] < 4 && node_is(value->producer, "Slice")) {
        const Node *slice = value->producer;
        const Tensor *inputs[REFERENCE_MAX_INPUTS];
        OpCall call;
        if (!reference_call(graph, slice, inputs, &call))
            return NULL;
        int64_t starts[SHAPE_MAX_RANK], steps[SHAPE_MAX_RANK];
        slice_ranges(&call, starts, steps);
        value = slice->inputs[0];
        for (int axis = 0; axis < 2; axis++) {
            if (steps[2 + axis] < 1 || steps[2 + axis] > 2 || steps[1] != 1)
                return NULL;
            phase[axis] = phase[axis] * steps[2 + axis] + starts[2 + axis];
            period[axis] *= steps[2 + axis];
        }
    }
    return period[0] == 2 && period[1] == 2 && phase[0] < 2 && phase[1] < 2 ? value : NULL;
}

static Value *find_focus_source(const Graph *graph, const Node *concat, int64_t phases[4][2]) {
    Value *source = find_phase(graph, concat->inputs[0], phases[0]);
    if (!source)
        return NULL;
    const int64_t *whole = source->tensor.shape.dims;
    for (int i = 1; i < 4; i++)
        if (find_phase(graph, concat->inputs[i], phases[i]) != source)
            return NULL;
    const Shape sampled = {4, {whole[0], 4 * whole[1], whole[2] / 2, whole[3] / 2}};
    const bool is_whole = shape_equal(&sampled, &concat->outputs[0]->tensor.shape);
    return is_whole && whole[2] % 2 == 0 && whole[3] % 2 == 0 ? source : NULL;
}

// Four interleaved samplings, joined and convolved, are one convolution of twice the size and stride.
static OfframpStatus fuse_focus(Graph *graph, Node *conv) {
    const Node *concat = sole_producer(conv->inputs[0], "Concat");
    Layer *layer = conv->layer;
    const Window old = layer->window;
    if (!concat || concat->input_count != 4 || layer->groups != 1 || old.dilation[0] * old.dilation[1] != 1 ||
        strcmp(node_text(conv, "auto_pad", "NOTSET"), "NOTSET") != 0)
        return OFFRAMP_OK;
    int64_t phases[4][2];
    Value *source = find_focus_source(graph, concat, phases);
    if (!source)
        return OFFRAMP_OK;
    const int length = layer_row_length(layer), taps = layer_taps(layer), channels = layer->inputs / 4;
    float *row = REGION_NEW(&graph->region, float, length);
    float *weights = REGION_NEW(&graph->region, float, (int64_t)layer->outputs *length);
    if (!row || !weights)
        return FAIL_NO_MEMORY();
    for (int output = 0; output < layer->outputs; output++) {
        layer_read_row(layer, output, row);
        for (int i = 0; i < length; i++) {
            const int64_t *phase = phases[i / taps / channels], channel = i / taps % channels;
            const int64_t y = phase[0] + 2L * (i % taps / old.size[1]), x = phase[1] + 2L * (i % old.size[1]);
            weights[(int64_t)output * length + (channel * 2 * old.size[0] + y) * 2 * old.size[1] + x] +=
                row[i];
        }
        layer->scale[output] = 1;
        layer->zero[output] = 0;
    }
    layer->type = TYPE_FLOAT;
    layer->stored = weights;
    layer->inputs = channels;
    for (int axis = 0; axis < 2; axis++) {
        layer->window.size[axis] *= 2;
        layer->window.stride[axis] *= 2;
        layer->window.pad_before[axis] *= 2;
        layer->window.pad_after[axis] *= 2;
    }
    conv->inputs[0] = source;
    return OFFRAMP_OK;
}

// [1, C, H, W] -> [1, groups, C / groups, H, W] -> axes 1 and 2 swapped -> [1, C, H, W].
static OfframpStatus fuse_shuffle(Graph *graph, Node *merge) {
    static const int64_t swap[] = {0, 2, 1, 3, 4};
    const Node *transpose = sole_producer(merge->inputs[0], "Transpose");
    const Node *divide = transpose ? sole_producer(transpose->inputs[0], "Reshape") : NULL;
    const Attribute *order = divide ? node_attribute(transpose, "perm") : NULL;
    if (!order || order->count != 5 || !order->integers || memcmp(order->integers, swap, sizeof swap) != 0)
        return OFFRAMP_OK;
    const Tensor *map = &divide->inputs[0]->tensor;
    const int64_t *divided = divide->outputs[0]->tensor.shape.dims;
    if (!shape_equal(&map->shape, &merge->outputs[0]->tensor.shape) || map->shape.rank != 4 ||
        map->shape.dims[0] != 1 || !type_is_real(map->type) || !tensor_count(map) ||
        divided[1] * divided[2] != map->shape.dims[1] || divided[0] != 1)
        return OFFRAMP_OK;
    const Attribute groups = {.name = "groups", .count = 1, .integers = &divided[1]};
    merge->attributes = region_copy(&graph->region, &groups, sizeof groups);
    if (!merge->attributes)
        return FAIL_NO_MEMORY();
    merge->attribute_count = 1;
    merge->op = &shuffle_op;
    merge->op_type = shuffle_op.name;
    merge->inputs[0] = divide->inputs[0];
    merge->input_count = 1;
    return OFFRAMP_OK;
}

OfframpStatus graph_fuse_rearrangements(Graph *graph) {
    for (int i = 0; i < graph->node_count; i++) {
        Node *node = graph->nodes[i];
        if (node_is(node, "Conv"))
            TRY(fuse_focus(graph, node));
        else if (node_is(node, "Reshape"))
            TRY(fuse_shuffle(graph, node));
    }
    graph_prune(graph);
    return OFFRAMP_OK;
}
