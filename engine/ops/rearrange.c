// Operators that are one strided copy.
#include <string.h>

#include "engine/ops/family.h"
#include "engine/ops/walk.h"

// The source's axes in the order in which the output is written.
typedef struct {
    int rank;
    int64_t counts[WALK_MAX_RANK], strides[WALK_MAX_RANK];
    int64_t first;
} Source;

static void source_add(Source *source, int64_t count, int64_t stride) {
    source->counts[source->rank] = count;
    source->strides[source->rank++] = stride;
}

static int64_t stride_of(const Shape *shape, int axis) {
    return shape_product(shape, axis + 1, shape->rank);
}

static void copy_from(const OpCall *call, const Source *source) {
    int64_t stride = tensor_count(&call->outputs[0]);
    if (stride == 0)
        return;
    Walk walk = {.offsets = {0, source->first}};
    for (int axis = 0; axis < source->rank; axis++) {
        stride /= source->counts[axis];
        walk_add(&walk, (WalkAxis){source->counts[axis], {stride, source->strides[axis]}});
    }
    walk_copy(&walk, call->outputs[0].data, call->inputs[0]->data, tensor_element_size(call->inputs[0]),
              call->rows);
}

static void copy_permuted(const OpCall *call, const Shape *shape, const int *order) {
    Source source = {0};
    for (int axis = 0; axis < shape->rank; axis++)
        source_add(&source, shape->dims[order[axis]], stride_of(shape, order[axis]));
    copy_from(call, &source);
}

static OfframpStatus find_order(const OpCall *call, int order[SHAPE_MAX_RANK]) {
    const int rank = call->inputs[0]->shape.rank;
    const IntegerList list = op_integers(call, -1, "perm");
    for (int axis = 0; axis < rank; axis++)
        order[axis] = rank - 1 - axis;
    if (list.count != 0 && list.count != rank)
        return OP_INVALID("it orders %d axes of %d", list.count, rank);
    return op_axes(list, rank, order);
}

static OfframpStatus infer_transpose(const OpCall *call) {
    int order[SHAPE_MAX_RANK];
    TRY(find_order(call, order));
    TRY(op_infer_same(call));
    for (int axis = 0; axis < call->inputs[0]->shape.rank; axis++)
        call->outputs[0].shape.dims[axis] = call->inputs[0]->shape.dims[order[axis]];
    return OFFRAMP_OK;
}

static void run_transpose(const OpCall *call) {
    int order[SHAPE_MAX_RANK];
    if (find_order(call, order) == OFFRAMP_OK)
        copy_permuted(call, &call->inputs[0]->shape, order);
}

// Clamps a range to an axis, and gives its length.
static int64_t clamp_range(int64_t length, int64_t *start, int64_t end, int64_t step) {
    *start += *start < 0 ? length : 0;
    end += end < 0 ? length : 0;
    const int64_t last = step > 0 ? length : length - 1;
    *start = MAX(MIN(*start, last), 0);
    end = CLAMP(end, step > 0 ? 0 : -1, last);
    const int64_t span = step > 0 ? end - *start : *start - end;
    return span > 0 && length > 0 ? DIVIDE_UP(span, step > 0 ? step : -step) : 0;
}

static OfframpStatus find_ranges(const OpCall *call, int64_t *starts, int64_t *steps, Shape *shape) {
    const IntegerList firsts = op_integers(call, 1, "starts"), ends = op_integers(call, 2, "ends");
    const IntegerList named = op_integers(call, 3, "axes"), strides = op_integers(call, 4, "steps");
    *shape = call->inputs[0]->shape;
    const int count = firsts.count;
    if (count < 0 || count > shape->rank || ends.count != count || (named.count && named.count != count) ||
        (strides.count && strides.count != count))
        return OP_INVALID("its starts, ends, axes and steps do not match");
    int axes[SHAPE_MAX_RANK];
    for (int axis = 0; axis < SHAPE_MAX_RANK; axis++) {
        axes[axis] = axis;
        starts[axis] = 0;
        steps[axis] = 1;
    }
    TRY(op_axes(named, shape->rank, axes));
    for (int i = 0; i < count; i++) {
        const int axis = axes[i];
        if (strides.count)
            steps[axis] = CLAMP(strides.items[i], -TENSOR_MAX_ELEMENTS, TENSOR_MAX_ELEMENTS);
        if (steps[axis] == 0)
            return OP_INVALID("a step is 0");
        starts[axis] = firsts.items[i];
        shape->dims[axis] = clamp_range(shape->dims[axis], &starts[axis], ends.items[i], steps[axis]);
    }
    return OFFRAMP_OK;
}

void slice_ranges(const OpCall *call, int64_t starts[SHAPE_MAX_RANK], int64_t steps[SHAPE_MAX_RANK]) {
    Shape shape;
    (void)find_ranges(call, starts, steps, &shape);
}

static OfframpStatus infer_slice(const OpCall *call) {
    int64_t starts[SHAPE_MAX_RANK], steps[SHAPE_MAX_RANK];
    call->outputs[0].type = call->inputs[0]->type;
    return find_ranges(call, starts, steps, &call->outputs[0].shape);
}

static void run_slice(const OpCall *call) {
    int64_t starts[SHAPE_MAX_RANK] = {0}, steps[SHAPE_MAX_RANK] = {0};
    slice_ranges(call, starts, steps);
    const Shape *in = &call->inputs[0]->shape;
    Source source = {0};
    for (int axis = 0; axis < in->rank; axis++) {
        source.first += starts[axis] * stride_of(in, axis);
        source_add(&source, call->outputs[0].shape.dims[axis], steps[axis] * stride_of(in, axis));
    }
    copy_from(call, &source);
}

static OfframpStatus infer_expand(const OpCall *call) {
    call->outputs[0].type = call->inputs[0]->type;
    TRY(op_shape(op_integers(call, 1, "shape"), &call->outputs[0].shape));
    return op_broadcast(&call->outputs[0].shape, &call->inputs[0]->shape);
}

static void run_expand(const OpCall *call) {
    const Tensor *in = call->inputs[0], *out = &call->outputs[0];
    Walk walk = walk_broadcast(&out->shape, (const Shape *[]){&out->shape, &in->shape}, 2);
    walk_copy(&walk, out->data, in->data, tensor_element_size(in), call->rows);
}

static OfframpStatus infer_tile(const OpCall *call) {
    const Tensor *in = call->inputs[0];
    Shape shape;
    TRY(op_shape(op_integers(call, 1, "repeats"), &shape));
    if (shape.rank != in->shape.rank)
        return OP_INVALID("it repeats %d axes of %d", shape.rank, in->shape.rank);
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] *= in->shape.dims[axis];
    op_set_output(call, in->type, shape);
    return OFFRAMP_OK;
}

static void run_tile(const OpCall *call) {
    const Shape *in = &call->inputs[0]->shape;
    Source source = {0};
    for (int axis = 0; axis < in->rank; axis++) {
        source_add(&source, ((const int64_t *)call->inputs[1]->data)[axis], 0);
        source_add(&source, in->dims[axis], stride_of(in, axis));
    }
    copy_from(call, &source);
}

static OfframpStatus infer_blocks(const OpCall *call) {
    enum { LARGEST_BLOCK = 1024 };
    const int64_t block = node_integer(call->node, "blocksize", 0), *in = call->inputs[0]->shape.dims;
    const bool to_space = node_is(call->node, "DepthToSpace");
    if (call->inputs[0]->shape.rank != 4 || block < 1 || block > LARGEST_BLOCK ||
        (to_space ? in[1] % (block * block) : in[2] % block || in[3] % block))
        return OP_INVALID("its block size does not divide its input");
    op_set_output(call, call->inputs[0]->type,
                  to_space ? (Shape){4, {in[0], in[1] / (block * block), in[2] * block, in[3] * block}}
                           : (Shape){4, {in[0], in[1] * block * block, in[2] / block, in[3] / block}});
    return OFFRAMP_OK;
}

static void run_depth_to_space(const OpCall *call) {
    const int64_t block = node_integer(call->node, "blocksize", 0), *in = call->inputs[0]->shape.dims;
    const int64_t channels = call->outputs[0].shape.dims[1];
    if (!strcmp(node_text(call->node, "mode", "DCR"), "CRD"))
        copy_permuted(call, &(Shape){6, {in[0], channels, block, block, in[2], in[3]}},
                      (int[]){0, 1, 4, 2, 5, 3});
    else
        copy_permuted(call, &(Shape){6, {in[0], block, block, channels, in[2], in[3]}},
                      (int[]){0, 3, 4, 1, 5, 2});
}

static void run_space_to_depth(const OpCall *call) {
    const int64_t block = node_integer(call->node, "blocksize", 0), *in = call->inputs[0]->shape.dims;
    const bool is_channel_first = !strcmp(node_text(call->node, "mode", "DCR"), "CRD");
    copy_permuted(call, &(Shape){6, {in[0], in[1], in[2] / block, block, in[3] / block, block}},
                  is_channel_first ? (int[]){0, 1, 3, 5, 2, 4} : (int[]){0, 3, 5, 1, 2, 4});
}

const Op rearrange_ops[] = {
    {"Transpose", 1, .infer = infer_transpose, .run = run_transpose},
    {"Slice", 1, .shape_inputs = 0xF << 1, .infer = infer_slice, .run = run_slice},
    {"Expand", 2, .shape_inputs = 1 << 1, .infer = infer_expand, .run = run_expand},
    {"Tile", 2, .shape_inputs = 1 << 1, .infer = infer_tile, .run = run_tile},
    {"DepthToSpace", 1, .infer = infer_blocks, .run = run_depth_to_space},
    {"SpaceToDepth", 1, .infer = infer_blocks, .run = run_space_to_depth},
    {0},
};
