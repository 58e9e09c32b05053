// Which nodes run on channels-last maps. The rest run as plain operators, between transposes.
#include <string.h>

#include "base/fail.h"
#include "engine/ops/fused.h"
#include "engine/runtime/builder.h"

static bool have_same_cells(const Tensor *a, const Tensor *b) {
    return tensor_is_map(a) && tensor_is_map(b) && a->shape.dims[2] == b->shape.dims[2] &&
           a->shape.dims[3] == b->shape.dims[3];
}

// One operand is as large as the output, and the other has its channels.
static bool is_blend(const OpCall *call) {
    const Tensor *out = &call->outputs[0];
    for (int i = 0; i < 2; i++)
        if (!tensor_is_map(call->inputs[i]) || call->inputs[i]->shape.dims[1] != out->shape.dims[1])
            return false;
    return have_same_cells(call->inputs[0], out) || have_same_cells(call->inputs[1], out);
}

static bool joins_channels(const OpCall *call) {
    int64_t channels = 0;
    for (int i = 0; i < call->node->input_count; i++) {
        if (!call->inputs[i] || !have_same_cells(call->inputs[i], &call->outputs[0]))
            return false;
        channels += call->inputs[i]->shape.dims[1];
    }
    return channels == call->outputs[0].shape.dims[1];
}

static bool picks_channels(const OpCall *call) {
    for (int i = 0; i < call->node->output_count; i++)
        if (!have_same_cells(call->inputs[0], &call->outputs[i]))
            return false;
    int64_t starts[SHAPE_MAX_RANK], steps[SHAPE_MAX_RANK] = {1, 1, 1, 1};
    if (node_is(call->node, "Slice"))
        slice_ranges(call, starts, steps);
    return steps[1] == 1 && steps[2] == 1 && steps[3] == 1;
}

// A convolution that keeps its input's cells may be lazy, and then it must read that input itself.
static bool pads_for_convolution(const OpCall *call) {
    const Value *padded = call->node->outputs[0];
    const Node *reader = padded->consumer;
    int before[2], after[2];
    return padded->use_count == 1 && node_is(reader, "Conv") && reader->inputs[0] == padded &&
           !have_same_cells(&padded->tensor, &reader->outputs[0]->tensor) && tensor_is_map(call->inputs[0]) &&
           pad_adds_border(call, before, after);
}

static bool transposes(const OpCall *call, const int64_t order[4]) {
    const Attribute *given = node_attribute(call->node, "perm");
    return node_is(call->node, "Transpose") && tensor_is_map(call->inputs[0]) && given && given->count == 4 &&
           !memcmp(given->integers, order, 4 * sizeof *order);
}

bool is_to_cells(const Builder *builder, const OpCall *call) {
    return transposes(call, (int64_t[]){0, 2, 3, 1}) && builder->slots[call->node->inputs[0]->index].is_map;
}

// The reverse, where a map is wanted next. Attention orders axes this way too, for a MatMul or a Reshape.
static bool is_from_cells(const OpCall *call) {
    const Node *reader = call->node->outputs[0]->consumer;
    return transposes(call, (int64_t[]){0, 3, 1, 2}) &&
           (node_is(reader, "Conv") || node_is(reader, "Add") || node_is(reader, "Mul"));
}

static Lowering *lowering_by_shapes(const OpCall *call) {
    const Node *node = call->node;
    if (node_is(node, "ReduceMean"))
        return tensor_is_map(call->inputs[0]) && reduce_axes(call) == (1 << 2 | 1 << 3) ? lower_pool : NULL;
    if (!tensor_is_map(&call->outputs[0]))
        return NULL;
    if (node->op == &activation_op || ((node_is(node, "Add") || node_is(node, "Mul")) && is_blend(call)))
        return lower_blend;
    if (node_is(node, "Pad"))
        return pads_for_convolution(call) ? lower_border : NULL;
    if (node_is(node, "Concat"))
        return joins_channels(call) ? lower_concat : NULL;
    if (node_is(node, "Split") || node_is(node, "Slice"))
        return picks_channels(call) ? lower_channels : NULL;
    if (node_is(node, "Resize") || node_is(node, "Upsample"))
        return tensor_is_map(call->inputs[0]) &&
                       call->inputs[0]->shape.dims[1] == call->outputs[0].shape.dims[1]
                   ? lower_resize
                   : NULL;
    return NULL;
}

OfframpStatus choose_map_lowering(Builder *builder, const OpCall *call, Lowering **lowering) {
    const Node *node = call->node;
    *lowering = NULL;
    if (node->op == &linear_op)
        return OFFRAMP_OK;
    if (!node->op->run && !node->op->is_view) {
        *lowering = node->layer ? lower_conv : node->op == &shuffle_op ? lower_shuffle : lower_pool;
        return OFFRAMP_OK;
    }
    if (is_from_cells(call)) {
        *lowering = lower_from_cells;
        return OFFRAMP_OK;
    }
    bool reads_map = false;
    for (int i = 0; i < node->input_count; i++)
        reads_map |= node->inputs[i] && builder->slots[node->inputs[i]->index].is_map;
    if (!reads_map)
        return OFFRAMP_OK;
    Affine affine = {0};
    if (tensor_is_map(&call->outputs[0]))
        TRY(node_affine(node, 1, &builder->region, &affine));
    *lowering = affine.input ? lower_blend : lowering_by_shapes(call);
    return OFFRAMP_OK;
}
