#include "engine/ops/fused.h"

#include "base/fail.h"
#include "engine/graph/layer.h"

static OfframpStatus infer_like_input(const OpCall *call) {
    if (!type_is_real(call->inputs[0]->type))
        return FAIL(OFFRAMP_INVALID, "the input must be real numbers");
    call->outputs[0] = (Tensor){.type = call->inputs[0]->type, .shape = call->inputs[0]->shape};
    return OFFRAMP_OK;
}

static OfframpStatus infer_linear(const OpCall *call) {
    TRY(infer_like_input(call));
    const Layer *layer = call->node->layer;
    Shape *shape = &call->outputs[0].shape;
    if (!shape->rank || shape->dims[shape->rank - 1] != layer->inputs)
        return FAIL(OFFRAMP_INVALID, "the input must have rows of %d numbers", layer->inputs);
    if (!tensor_count(call->inputs[0]))
        return FAIL(OFFRAMP_UNSUPPORTED, "its input is empty");
    shape->dims[shape->rank - 1] = layer->outputs;
    return OFFRAMP_OK;
}

static int64_t linear_macs(const OpCall *call) {
    return tensor_count(&call->outputs[0]) * call->node->layer->inputs;
}

static void run_activation(const OpCall *call) {
    call->rows->activate(call->node->activation, call->inputs[0]->data, call->outputs[0].data,
                         tensor_count(call->inputs[0]));
}

const Op linear_op = {.name = "Linear", .required_inputs = 1, .infer = infer_linear, .macs = linear_macs};
const Op activation_op = {.name = "Activation",
                          .required_inputs = 1,
                          .infer = infer_like_input,
                          .run = run_activation,
                          .whole_axes = op_no_whole_axes};
const Op shuffle_op = {.name = "ChannelShuffle", .required_inputs = 1, .infer = infer_like_input};
