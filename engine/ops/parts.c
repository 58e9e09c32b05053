// Dividing a call among threads, along the first axis of its output that is longer than 1.
#include "engine/ops/family.h"

enum { MOST_INPUTS = 3, SMALLEST_SHARED = 16384 };

int op_no_whole_axes(const OpCall *call) {
    (void)call;
    return 0;
}

// Counts from the last axis, which is 1, as broadcasting does. 0 if the call is to stay whole.
static int divided_axis(const OpCall *call) {
    const Node *node = call->node;
    const Shape *shape = &call->outputs[0].shape;
    if (!node->op->whole_axes || node->input_count > MOST_INPUTS || node->output_count > 1 ||
        tensor_count(&call->outputs[0]) < SMALLEST_SHARED)
        return 0;
    int back = shape->rank;
    while (shape->dims[shape->rank - back] == 1)
        back--;
    return back > node->op->whole_axes(call) ? back : 0;
}

int op_part_count(const OpCall *call) {
    const int back = divided_axis(call);
    return back ? (int)call->outputs[0].shape.dims[call->outputs[0].shape.rank - back] : 1;
}

// A tensor that is broadcast along the axis serves every part.
static Tensor part_of(Tensor tensor, int back, int begin, int end) {
    const int axis = tensor.shape.rank - back;
    if (axis < 0 || tensor.shape.dims[axis] == 1)
        return tensor;
    tensor.data =
        (char *)tensor.data + tensor_bytes(&tensor) / (size_t)tensor.shape.dims[axis] * (size_t)begin;
    tensor.shape.dims[axis] = end - begin;
    return tensor;
}

void op_run_parts(const void *whole_call, int begin, int end, void *scratch) {
    (void)scratch;
    OpCall call = *(const OpCall *)whole_call;
    const int back = divided_axis(&call);
    Tensor parts[MOST_INPUTS], output = call.outputs[0];
    const Tensor *inputs[MOST_INPUTS] = {0};
    if (back) {
        for (int i = 0; i < call.node->input_count; i++)
            if (call.inputs[i]) {
                parts[i] = part_of(*call.inputs[i], back, begin, end);
                inputs[i] = &parts[i];
            }
        output = part_of(output, back, begin, end);
        call.inputs = inputs;
        call.outputs = &output;
    }
    call.node->op->run(&call);
}
