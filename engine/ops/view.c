// Operators that give the same elements another shape.
#include <inttypes.h>

#include "engine/ops/family.h"

static OfframpStatus infer_reshape(const OpCall *call) {
    const Tensor *in = call->inputs[0];
    const IntegerList list = op_integers(call, 1, "shape");
    const bool copies_zeros = !node_integer(call->node, "allowzero", 0);
    int64_t dims[SHAPE_MAX_RANK] = {0};
    int free_axis = -1;
    for (int axis = 0; axis < MIN(list.count, SHAPE_MAX_RANK); axis++) {
        dims[axis] = list.items[axis];
        if (dims[axis] == 0 && copies_zeros && axis < in->shape.rank)
            dims[axis] = in->shape.dims[axis];
        if (dims[axis] == -1 && free_axis < 0) {
            free_axis = axis;
            dims[axis] = 1;
        }
    }
    Shape shape;
    TRY(op_shape((IntegerList){dims, list.count}, &shape));
    const int64_t count = tensor_count(in), named = shape_product(&shape, 0, shape.rank);
    if (free_axis < 0 ? named != count : named == 0 || count % named != 0)
        return OP_INVALID("%" PRId64 " elements do not fit its shape, which names %" PRId64, count, named);
    if (free_axis >= 0)
        shape.dims[free_axis] = count / named;
    op_set_output(call, in->type, shape);
    return OFFRAMP_OK;
}

static OfframpStatus infer_flatten(const OpCall *call) {
    const Shape *in = &call->inputs[0]->shape;
    int axis = in->rank;
    if (node_integer(call->node, "axis", 1) != in->rank)
        TRY(op_axis(node_integer(call->node, "axis", 1), in->rank, &axis));
    op_set_output(call, call->inputs[0]->type,
                  (Shape){2, {shape_product(in, 0, axis), shape_product(in, axis, in->rank)}});
    return OFFRAMP_OK;
}

static OfframpStatus infer_squeeze(const OpCall *call) {
    const Shape *in = &call->inputs[0]->shape;
    uint32_t set;
    TRY(op_axis_set(op_integers(call, 1, "axes"), in->rank, &set));
    Shape shape = {0};
    for (int axis = 0; axis < in->rank; axis++)
        if (set ? !(set >> axis & 1) : in->dims[axis] != 1)
            shape.dims[shape.rank++] = in->dims[axis];
        else if (in->dims[axis] != 1)
            return OP_INVALID("axis %d is %" PRId64 " long, not 1", axis, in->dims[axis]);
    op_set_output(call, call->inputs[0]->type, shape);
    return OFFRAMP_OK;
}

static OfframpStatus infer_unsqueeze(const OpCall *call) {
    const Shape *in = &call->inputs[0]->shape;
    const IntegerList list = op_integers(call, 1, "axes");
    Shape shape = {.rank = in->rank + MAX(list.count, 0)};
    if (shape.rank > SHAPE_MAX_RANK)
        return OP_UNSUPPORTED("its output has more than %d axes", SHAPE_MAX_RANK);
    uint32_t set;
    TRY(op_axis_set(list, shape.rank, &set));
    for (int axis = 0, next = 0; axis < shape.rank; axis++)
        shape.dims[axis] = set >> axis & 1 ? 1 : in->dims[next++];
    op_set_output(call, call->inputs[0]->type, shape);
    return OFFRAMP_OK;
}

static OfframpStatus infer_dropout(const OpCall *call) {
    const Tensor *training = op_input(call, 2);
    if (training && tensor_count(training) && tensor_at(training, 0) != 0)
        return OP_UNSUPPORTED("it is in training mode; export the model in eval mode");
    TRY(op_drop_extra_outputs(call));
    return op_infer_same(call);
}

const Op view_ops[] = {
    {"Reshape", 2, .shape_inputs = 1 << 1, .is_view = true, .infer = infer_reshape},
    {"Flatten", 1, .is_view = true, .infer = infer_flatten},
    {"Squeeze", 1, .shape_inputs = 1 << 1, .is_view = true, .infer = infer_squeeze},
    {"Unsqueeze", 1, .shape_inputs = 1 << 1, .is_view = true, .infer = infer_unsqueeze},
    {"Identity", 1, .is_view = true, .infer = op_infer_same},
    {"Dropout", 1, .shape_inputs = 1 << 2, .is_view = true, .infer = infer_dropout},
    {0},
};
