// Casts and quantisation. Every real type is held as float, so a cast between them loses nothing.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/ops/family.h"

static OfframpStatus set_type(const OpCall *call, int64_t type) {
    if (type < 0 || type > TYPE_BFLOAT16 || !type_stored_size((Type)type))
        return OP_UNSUPPORTED("Offramp lacks ONNX element type %" PRId64, type);
    op_set_output(call, (Type)type, call->inputs[0]->shape);
    return OFFRAMP_OK;
}

static OfframpStatus infer_cast(const OpCall *call) {
    return set_type(call, op_input(call, 1) ? call->inputs[1]->type : node_integer(call->node, "to", 0));
}

static void run_cast(const OpCall *call) {
    const Tensor *in = call->inputs[0], *out = &call->outputs[0];
    if (type_is_real(in->type) && type_is_real(out->type)) {
        memcpy(out->data, in->data, tensor_bytes(in));
        return;
    }
    for (int64_t i = 0, count = tensor_count(in); i < count; i++)
        if (type_is_real(out->type))
            tensor_set(out, i, tensor_at(in, i));
        else if (!type_is_real(in->type))
            ((int64_t *)out->data)[i] = integer_wrap(out->type, ((const int64_t *)in->data)[i]);
        else if (out->type == TYPE_BOOL)
            tensor_set(out, i, tensor_at(in, i) != 0);
        else
            ((int64_t *)out->data)[i] = integer_wrap(out->type, integer_from_real(tensor_at(in, i)));
}

static OfframpStatus check_scales(const OpCall *call) {
    const Tensor *scales = call->inputs[1], *zeros = op_input(call, 2);
    if (node_integer(call->node, "block_size", 0))
        return OP_UNSUPPORTED("Offramp lacks quantisation in blocks");
    int axis = 0;
    if (tensor_count(scales) != 1)
        TRY(op_axis(node_integer(call->node, "axis", 1), call->inputs[0]->shape.rank, &axis));
    if ((tensor_count(scales) != 1 && tensor_count(scales) != call->inputs[0]->shape.dims[axis]) ||
        (zeros && tensor_count(zeros) != tensor_count(scales)) || !type_is_real(scales->type))
        return OP_INVALID("its scales and zero points do not fit its input");
    return OFFRAMP_OK;
}

static OfframpStatus infer_quantize(const OpCall *call) {
    TRY(check_scales(call));
    const int64_t named = node_integer(call->node, "output_dtype", TYPE_UNKNOWN);
    const int64_t type = op_input(call, 2) ? call->inputs[2]->type : (named ? named : TYPE_UINT8);
    if (type < TYPE_UINT8 || type > TYPE_INT16)
        return OP_UNSUPPORTED("Offramp quantises only to integers of 8 or 16 bits");
    return set_type(call, type);
}

static OfframpStatus infer_dequantize(const OpCall *call) {
    TRY(check_scales(call));
    return set_type(call, call->inputs[1]->type);
}

static void run_quantization(const OpCall *call) {
    const Tensor *in = call->inputs[0], *scales = call->inputs[1], *zeros = op_input(call, 2);
    const Tensor *out = &call->outputs[0];
    const int64_t count = tensor_count(in), channels = tensor_count(scales);
    const int64_t run =
        channels == 1 ? count : shape_product(&in->shape, op_checked_axis(call, 1) + 1, in->shape.rank);
    const float lowest = (float)type_lowest_level(out->type), highest = (float)type_highest_level(out->type);
    for (int64_t first = 0; first < count; first += run) {
        const float scale = (float)tensor_at(scales, first / run % channels);
        const float zero = zeros ? (float)tensor_at(zeros, first / run % channels) : 0;
        for (int64_t i = first; i < first + run; i++) {
            const float x = (float)tensor_at(in, i);
            tensor_set(out, i,
                       type_is_real(out->type) ? (x - zero) * scale
                                               : CLAMP(nearbyintf(x / scale) + zero, lowest, highest));
        }
    }
}

const Op convert_ops[] = {
    {"Cast", 1, .infer = infer_cast, .run = run_cast},
    {"CastLike", 2, .infer = infer_cast, .run = run_cast},
    {"QuantizeLinear", 2, .infer = infer_quantize, .run = run_quantization},
    {"DequantizeLinear", 2, .infer = infer_dequantize, .run = run_quantization},
    {0},
};
