// A convolution along one axis, as in efficient channel attention. Those are tiny, so the loops are plain.
#include <string.h>

#include "engine/ops/family.h"

typedef struct {
    int64_t groups, stride, dilation, pad_before, pad_after;
} Line;

static Line line_of(const OpCall *call) {
    const Node *node = call->node;
    const IntegerList pads = op_integers(call, -1, "pads");
    return (Line){node_integer(node, "group", 1), node_integer(node, "strides", 1),
                  node_integer(node, "dilations", 1), pads.count == 2 ? pads.items[0] : 0,
                  pads.count == 2 ? pads.items[1] : 0};
}

static OfframpStatus infer(const OpCall *call) {
    TRY(op_infer_same_real(call));
    if (strncmp(node_text(call->node, "auto_pad", ""), "SAME_", strlen("SAME_")) == 0)
        return OP_UNSUPPORTED("Offramp lacks automatic padding along one axis");
    const Shape *in = &call->inputs[0]->shape, *weights = &call->inputs[1]->shape;
    const Tensor *bias = op_input(call, 2);
    const Line line = line_of(call);
    if (MIN(MIN(line.groups, line.stride), line.dilation) < 1 || MIN(line.pad_before, line.pad_after) < 0 ||
        (line.groups | line.stride | line.dilation | line.pad_before | line.pad_after) > TENSOR_MAX_ELEMENTS)
        return OP_INVALID("its groups, stride, dilation or padding are out of range");
    if (in->rank != 3 || weights->rank != 3 || in->dims[1] != weights->dims[1] * line.groups ||
        weights->dims[0] % line.groups != 0 || (bias && tensor_count(bias) != weights->dims[0]))
        return OP_INVALID("its weights do not fit its input");
    const int64_t room =
        in->dims[2] + line.pad_before + line.pad_after - (weights->dims[2] - 1) * line.dilation - 1;
    if (room < 0)
        return OP_INVALID("the input is smaller than the kernel");
    call->outputs[0].shape = (Shape){3, {in->dims[0], weights->dims[0], room / line.stride + 1}};
    return OFFRAMP_OK;
}

static void run(const OpCall *call) {
    const Tensor *bias = op_input(call, 2);
    const Line line = line_of(call);
    const int64_t *dims = call->outputs[0].shape.dims, length = call->inputs[0]->shape.dims[2];
    const int64_t channels = call->inputs[1]->shape.dims[1], taps = call->inputs[1]->shape.dims[2];
    float *out = call->outputs[0].data;
    for (int64_t row = 0; row < dims[0] * dims[1]; row++) {
        const int64_t filter = row % dims[1], group = row / (dims[1] / line.groups);
        const float *in = (const float *)call->inputs[0]->data + group * channels * length;
        const float *weights = (const float *)call->inputs[1]->data + filter * channels * taps;
        for (int64_t x = 0; x < dims[2]; x++) {
            float sum = bias ? (float)tensor_at(bias, filter) : 0;
            for (int64_t tap = 0; tap < taps; tap++) {
                const int64_t at = x * line.stride + tap * line.dilation - line.pad_before;
                for (int64_t c = 0; at >= 0 && at < length && c < channels; c++)
                    sum += in[c * length + at] * weights[c * taps + tap];
            }
            *out++ = sum;
        }
    }
}

static int64_t macs(const OpCall *call) {
    return tensor_count(&call->outputs[0]) * shape_product(&call->inputs[1]->shape, 1, 3);
}

const Op conv1d_ops[] = {
    {"Conv1d", 2, .infer = infer, .run = run, .macs = macs},
    {0},
};
