// Picking and placing elements by index. `run` clamps indices that are out of range, which only those
// computed from a frame can be.
#include <inttypes.h>
#include <string.h>

#include "engine/ops/family.h"
#include "engine/ops/walk.h"

// The indices are for `depth` axes in turn, from `axis` on.
static OfframpStatus check_known_indices(const OpCall *call, int axis, int64_t depth) {
    const int64_t *indices = call->inputs[1]->data;
    for (int64_t i = 0, count = tensor_count(call->inputs[1]); indices && i < count; i++) {
        const int64_t length = call->inputs[0]->shape.dims[axis + i % depth];
        if (indices[i] < -length || indices[i] >= length)
            return OP_INVALID("its index %" PRId64 " is outside an axis of %" PRId64, indices[i], length);
    }
    return OFFRAMP_OK;
}

static OfframpStatus check_indices(const OpCall *call, int *axis) {
    TRY(op_axis(node_integer(call->node, "axis", 0), call->inputs[0]->shape.rank, axis));
    if (type_is_real(call->inputs[1]->type))
        return OP_INVALID("its indices are not integers");
    if (call->inputs[0]->shape.dims[*axis] == 0 && tensor_count(call->inputs[1]) > 0)
        return OP_INVALID("it picks from an empty axis");
    return check_known_indices(call, *axis, 1);
}

static int64_t index_at(const OpCall *call, int axis, int64_t position) {
    const int64_t length = call->inputs[0]->shape.dims[axis];
    const int64_t index = ((const int64_t *)call->inputs[1]->data)[position];
    return CLAMP(index < 0 ? index + length : index, 0, length - 1);
}

static OfframpStatus infer_gather(const OpCall *call) {
    const Shape *in = &call->inputs[0]->shape, *indices = &call->inputs[1]->shape;
    int axis;
    TRY(check_indices(call, &axis));
    if (in->rank + indices->rank - 1 > SHAPE_MAX_RANK)
        return OP_UNSUPPORTED("its output has more than %d axes", SHAPE_MAX_RANK);
    Shape shape = {0};
    for (int i = 0; i < in->rank; i++) {
        if (i != axis)
            shape.dims[shape.rank++] = in->dims[i];
        for (int j = 0; i == axis && j < indices->rank; j++)
            shape.dims[shape.rank++] = indices->dims[j];
    }
    op_set_output(call, call->inputs[0]->type, shape);
    return OFFRAMP_OK;
}

static void run_gather(const OpCall *call) {
    const Tensor *in = call->inputs[0];
    const int axis = op_checked_axis(call, 0);
    const int64_t outer = shape_product(&in->shape, 0, axis), count = tensor_count(call->inputs[1]);
    const int64_t bytes =
        shape_product(&in->shape, axis + 1, in->shape.rank) * (int64_t)tensor_element_size(in);
    for (int64_t i = 0; bytes && i < outer * count; i++)
        memcpy((char *)call->outputs[0].data + i * bytes,
               (const char *)in->data +
                   (i / count * in->shape.dims[axis] + index_at(call, axis, i % count)) * bytes,
               (size_t)bytes);
}

static OfframpStatus infer_elements(const OpCall *call) {
    const Shape *in = &call->inputs[0]->shape, *indices = &call->inputs[1]->shape;
    int axis;
    TRY(check_indices(call, &axis));
    for (int i = 0; i < in->rank; i++)
        if (indices->rank != in->rank || (i != axis && indices->dims[i] > in->dims[i]))
            return OP_INVALID("its indices do not line up with its input");
    op_set_output(call, call->inputs[0]->type, *indices);
    return OFFRAMP_OK;
}

static void run_elements(const OpCall *call) {
    const Tensor *in = call->inputs[0], *out = &call->outputs[0];
    const int axis = op_checked_axis(call, 0), rank = in->shape.rank;
    const int64_t size = (int64_t)tensor_element_size(in), stride = shape_product(&in->shape, axis + 1, rank);
    Walk walk = {0};
    for (int i = 0; i < rank; i++)
        walk_add(&walk,
                 (WalkAxis){out->shape.dims[i], {i == axis ? 0 : shape_product(&in->shape, i + 1, rank)}});
    for (int64_t at = 0, count = tensor_count(out); at < count; at++, walk_next(&walk))
        memcpy((char *)out->data + at * size,
               (const char *)in->data + (walk.offsets[0] + index_at(call, axis, at) * stride) * size,
               (size_t)size);
}

static OfframpStatus infer_scatter(const OpCall *call) {
    const Tensor *in = call->inputs[0], *indices = call->inputs[1], *updates = call->inputs[2];
    if (strcmp(node_text(call->node, "reduction", "none"), "none") != 0)
        return OP_UNSUPPORTED("Offramp lacks its reductions");
    const int last = indices->shape.rank - 1;
    const int64_t depth = last < 0 ? 0 : indices->shape.dims[last];
    if (type_is_real(indices->type) || depth < 1 || depth > in->shape.rank ||
        type_is_real(updates->type) != type_is_real(in->type) ||
        tensor_count(updates) !=
            tensor_count(indices) / depth * shape_product(&in->shape, (int)depth, in->shape.rank))
        return OP_INVALID("its indices and updates do not line up with its input");
    if (tensor_count(in) == 0)
        return OP_UNSUPPORTED("its input is empty");
    TRY(check_known_indices(call, 0, depth));
    return op_infer_same(call);
}

static void run_scatter(const OpCall *call) {
    const Tensor *in = call->inputs[0], *indices = call->inputs[1];
    const int depth = (int)indices->shape.dims[indices->shape.rank - 1];
    const int64_t bytes = shape_product(&in->shape, depth, in->shape.rank) * (int64_t)tensor_element_size(in);
    char *out = memcpy(call->outputs[0].data, in->data, tensor_bytes(in));
    for (int64_t i = 0, count = tensor_count(indices) / depth; i < count; i++) {
        int64_t at = 0;
        for (int axis = 0; axis < depth; axis++)
            at = at * in->shape.dims[axis] + index_at(call, axis, i * depth + axis);
        memcpy(out + at * bytes, (const char *)call->inputs[2]->data + i * bytes, (size_t)bytes);
    }
}

const Op gather_ops[] = {
    {"Gather", 2, .infer = infer_gather, .run = run_gather},
    {"GatherElements", 2, .infer = infer_elements, .run = run_elements},
    {"ScatterND", 3, .infer = infer_scatter, .run = run_scatter},
    {0},
};
