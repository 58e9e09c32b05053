// Operators that make a tensor from a shape or a few numbers.
#include <math.h>

#include "engine/ops/family.h"

static int shape_bound(const OpCall *call, const char *attribute, int64_t fallback) {
    const int rank = call->inputs[0]->shape.rank;
    const int64_t bound = node_integer(call->node, attribute, fallback);
    return (int)CLAMP(bound < 0 ? bound + rank : bound, 0, rank);
}

static OfframpStatus infer_shape(const OpCall *call) {
    const int count = shape_bound(call, "end", SHAPE_MAX_RANK) - shape_bound(call, "start", 0);
    op_set_output(call, TYPE_INT64, (Shape){1, {MAX(count, 0)}});
    return OFFRAMP_OK;
}

static void run_shape(const OpCall *call) {
    const int start = shape_bound(call, "start", 0);
    for (int i = 0; i < call->outputs[0].shape.dims[0]; i++)
        ((int64_t *)call->outputs[0].data)[i] = call->inputs[0]->shape.dims[start + i];
}

static OfframpStatus infer_size(const OpCall *call) {
    op_set_output(call, TYPE_INT64, (Shape){0});
    return OFFRAMP_OK;
}

static void run_size(const OpCall *call) {
    *(int64_t *)call->outputs[0].data = tensor_count(call->inputs[0]);
}

static OfframpStatus infer_range(const OpCall *call) {
    const Tensor *const *in = call->inputs;
    if (tensor_count(in[0]) != 1 || tensor_count(in[1]) != 1 || tensor_count(in[2]) != 1 ||
        tensor_at(in[2], 0) == 0)
        return OP_INVALID("it needs one start, one limit and one step that is not 0");
    const double count = ceil((tensor_at(in[1], 0) - tensor_at(in[0], 0)) / tensor_at(in[2], 0));
    op_set_output(call, in[0]->type, (Shape){1, {integer_from_real(fmax(count, 0))}});
    return OFFRAMP_OK;
}

static void run_range(const OpCall *call) {
    const double start = tensor_at(call->inputs[0], 0), step = tensor_at(call->inputs[2], 0);
    for (int64_t i = 0; i < call->outputs[0].shape.dims[0]; i++)
        tensor_set(&call->outputs[0], i, start + (double)i * step);
}

static const Value *fill_value(const OpCall *call) {
    static const float number = 0;
    static const Value zero = {.tensor.type = TYPE_FLOAT, .stored = &number};
    const Attribute *attribute = node_attribute(call->node, "value");
    return attribute && attribute->tensor ? attribute->tensor : &zero;
}

static OfframpStatus infer_constant_of_shape(const OpCall *call) {
    if (tensor_count(&fill_value(call)->tensor) != 1)
        return OP_INVALID("its value is not one number");
    call->outputs[0].type = fill_value(call)->tensor.type;
    return op_shape(op_integers(call, 0, "shape"), &call->outputs[0].shape);
}

static void run_constant_of_shape(const OpCall *call) {
    const Tensor *out = &call->outputs[0];
    union {
        float real;
        int64_t integer;
    } element;
    if (type_is_real(out->type))
        type_read_floats(out->type, fill_value(call)->stored, 0, 1, &element.real);
    else
        type_read_integers(out->type, fill_value(call)->stored, 0, 1, &element.integer);
    elements_fill(out->data, &element, tensor_element_size(out), tensor_count(out));
}

const Op generate_ops[] = {
    {"Shape", 1, .reads_only_shape = true, .infer = infer_shape, .run = run_shape},
    {"Size", 1, .reads_only_shape = true, .infer = infer_size, .run = run_size},
    {"Range", 3, .shape_inputs = 0x7, .infer = infer_range, .run = run_range},
    {"ConstantOfShape", 1, .shape_inputs = 1, .infer = infer_constant_of_shape, .run = run_constant_of_shape},
    {0},
};
