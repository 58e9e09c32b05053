#include "engine/ops/window.h"

#include <string.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "engine/graph/layer.h"

// Far past any real network, and small enough that products of these fit an int.
enum { MAX_EXTENT = 1024 };

static OfframpStatus read_list(const Node *node, const char *name, int count, int lowest, int *out) {
    const Attribute *list = node_attribute(node, name);
    if (list && (!list->integers || list->count != count))
        return FAIL(OFFRAMP_UNSUPPORTED, "'%s' must have %d numbers: only 2-D windows are supported", name,
                    count);
    for (int i = 0; i < count; i++) {
        const int64_t number = list ? list->integers[i] : lowest;
        if (number < lowest || number > MAX_EXTENT)
            return FAIL(OFFRAMP_INVALID, "'%s' must lie between %d and %d", name, lowest, MAX_EXTENT);
        out[i] = (int)number;
    }
    return OFFRAMP_OK;
}

OfframpStatus window_parse(const Node *node, int64_t height, int64_t width, Window *window) {
    if (MIN(height, width) < 1 || MAX(height, width) > MAX_EXTENT)
        return FAIL(OFFRAMP_INVALID, "a kernel's sides must lie between 1 and %d", MAX_EXTENT);
    int pads[4];
    TRY(read_list(node, "pads", 4, 0, pads));
    *window = (Window){
        .size = {(int)height, (int)width}, .pad_before = {pads[0], pads[1]}, .pad_after = {pads[2], pads[3]}};
    TRY(read_list(node, "strides", 2, 1, window->stride));
    return read_list(node, "dilations", 2, 1, window->dilation);
}

static OfframpStatus resolve_window(const OpCall *call, Window *window) {
    const Node *node = call->node;
    const Shape *in = &call->inputs[0]->shape;
    if (in->rank != 4 || in->dims[0] != 1 || !shape_product(in, 0, 4) || !type_is_real(call->inputs[0]->type))
        return FAIL(OFFRAMP_UNSUPPORTED, "the input must be real numbers of shape [1, C, H, W]");
    if (node->layer) {
        *window = node->layer->window;
    } else if (node_attribute(node, "kernel_shape")) {
        int size[2];
        TRY(read_list(node, "kernel_shape", 2, 1, size));
        TRY(window_parse(node, size[0], size[1], window));
    } else {
        *window =
            (Window){.size = {(int)in->dims[2], (int)in->dims[3]}, .stride = {1, 1}, .dilation = {1, 1}};
    }
    const char *auto_pad = node_text(node, "auto_pad", "NOTSET");
    for (int axis = 0; axis < 2 && strncmp(auto_pad, "SAME_", 5) == 0; axis++) {
        const int length = (int)in->dims[2 + axis];
        const int last_start = (DIVIDE_UP(length, window->stride[axis]) - 1) * window->stride[axis];
        const int total = MAX(0, last_start + window_span(window, axis) - length);
        window->pad_before[axis] = strcmp(auto_pad, "SAME_UPPER") == 0 ? total / 2 : total - total / 2;
        window->pad_after[axis] = total - window->pad_before[axis];
    }
    return OFFRAMP_OK;
}

Window window_of(const OpCall *call) {
    Window window = {0};
    resolve_window(call, &window);
    return window;
}

static OfframpStatus infer_window(const OpCall *call) {
    Window window;
    TRY(resolve_window(call, &window));
    if (call->node->output_count > 1 && call->node->outputs[1])
        return FAIL(OFFRAMP_UNSUPPORTED, "the output of indices is not supported");
    const bool rounds_up = !call->node->layer && node_integer(call->node, "ceil_mode", 0);
    Tensor *out = &call->outputs[0];
    *out = (Tensor){.type = call->inputs[0]->type, .shape = call->inputs[0]->shape};
    for (int axis = 0; axis < 2; axis++) {
        const int64_t reach = out->shape.dims[2 + axis] + window.pad_before[axis];
        const int64_t stride = window.stride[axis];
        const int64_t room =
            reach + window.pad_after[axis] - window_span(&window, axis) + (rounds_up ? stride - 1 : 0);
        if (room < 0)
            return FAIL(OFFRAMP_INVALID, "the input is smaller than the kernel");
        // Rounding up may not add a window that starts in the padding.
        out->shape.dims[2 + axis] = room / stride + !(rounds_up && room / stride * stride >= reach);
    }
    return OFFRAMP_OK;
}

static OfframpStatus infer_conv(const OpCall *call) {
    const Layer *layer = call->node->layer;
    if (!layer)
        return FAIL(OFFRAMP_UNSUPPORTED, "the weights must be constant");
    TRY(infer_window(call));
    Shape *out = &call->outputs[0].shape;
    if (out->dims[1] != (int64_t)layer->inputs * layer->groups)
        return FAIL(OFFRAMP_INVALID, "the input has %lld channels, but the weights take %lld",
                    (long long)out->dims[1], (long long)layer->inputs * layer->groups);
    out->dims[1] = layer->outputs;
    const Tensor *residual = op_input(call, 1);
    if (residual && !shape_equal(&residual->shape, out))
        return FAIL(OFFRAMP_INVALID, "the maps that are added differ in shape");
    return OFFRAMP_OK;
}

static int64_t conv_macs(const OpCall *call) {
    return tensor_count(&call->outputs[0]) * layer_row_length(call->node->layer);
}

const Op window_ops[] = {
    {.name = "Conv", .required_inputs = 1, .infer = infer_conv, .macs = conv_macs},
    {.name = "MaxPool", .required_inputs = 1, .infer = infer_window},
    {.name = "AveragePool", .required_inputs = 1, .infer = infer_window},
    {.name = "GlobalMaxPool", .required_inputs = 1, .infer = infer_window},
    {.name = "GlobalAveragePool", .required_inputs = 1, .infer = infer_window},
    {0},
};
