// Concat and Split.
#include <inttypes.h>
#include <string.h>

#include "engine/ops/family.h"

// Copies between a whole and its part, which starts `*offset` bytes into each of the whole's rows.
static void copy_part(const Tensor *whole, const Tensor *part, int axis, bool to_whole, size_t *offset) {
    const size_t rows = (size_t)shape_product(&whole->shape, 0, axis);
    if (tensor_count(part) == 0)
        return;
    const size_t whole_row = tensor_bytes(whole) / rows, part_row = tensor_bytes(part) / rows;
    for (size_t row = 0; part->data && row < rows; row++) {
        char *in_whole = (char *)whole->data + row * whole_row + *offset;
        char *in_part = (char *)part->data + row * part_row;
        memcpy(to_whole ? in_whole : in_part, to_whole ? in_part : in_whole, part_row);
    }
    *offset += part_row;
}

static OfframpStatus infer_concat(const OpCall *call) {
    const Tensor *first = call->inputs[0];
    int axis;
    TRY(op_axis(node_integer(call->node, "axis", 1), first->shape.rank, &axis));
    Shape shape = first->shape;
    for (int i = 1; i < call->node->input_count; i++) {
        const Tensor *part = call->inputs[i];
        Shape rest = part ? part->shape : (Shape){0};
        rest.dims[axis] = first->shape.dims[axis];
        if (!part || !shape_equal(&rest, &first->shape) ||
            type_is_real(part->type) != type_is_real(first->type))
            return OP_INVALID("its input %d does not line up with the first", i);
        shape.dims[axis] += part->shape.dims[axis];
    }
    op_set_output(call, first->type, shape);
    return OFFRAMP_OK;
}

static void run_concat(const OpCall *call) {
    const int axis = op_checked_axis(call, 1);
    size_t offset = 0;
    for (int i = 0; i < call->node->input_count; i++)
        copy_part(&call->outputs[0], call->inputs[i], axis, true, &offset);
}

static OfframpStatus infer_split(const OpCall *call) {
    const Tensor *whole = call->inputs[0];
    const IntegerList lengths = op_integers(call, 1, "split");
    const int count = call->node->output_count;
    int axis;
    TRY(op_axis(node_integer(call->node, "axis", 0), whole->shape.rank, &axis));
    if (lengths.count && lengths.count != count)
        return OP_INVALID("it has %d lengths for %d outputs", lengths.count, count);
    const int64_t total = whole->shape.dims[axis];
    int64_t left = total;
    for (int i = 0; i < count; i++) {
        const int64_t length = lengths.count ? lengths.items[i] : MIN(DIVIDE_UP(total, count), left);
        if (length < 0 || length > left || (i == count - 1 && length != left))
            return OP_INVALID("its lengths do not add up to %" PRId64, total);
        left -= length;
        call->outputs[i].type = whole->type;
        call->outputs[i].shape = whole->shape;
        call->outputs[i].shape.dims[axis] = length;
    }
    return OFFRAMP_OK;
}

static void run_split(const OpCall *call) {
    const int axis = op_checked_axis(call, 0);
    size_t offset = 0;
    for (int i = 0; i < call->node->output_count; i++)
        copy_part(call->inputs[0], &call->outputs[i], axis, false, &offset);
}

const Op join_ops[] = {
    {"Concat", 1, .infer = infer_concat, .run = run_concat},
    {"Split", 1, .shape_inputs = 1 << 1, .infer = infer_split, .run = run_split},
    {0},
};
