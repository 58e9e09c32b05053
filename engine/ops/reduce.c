// Reductions over some axes.
#include <math.h>

#include "engine/ops/family.h"
#include "engine/ops/walk.h"

typedef enum {
    SUM,
    MEAN,
    PRODUCT,
    SMALLEST,
    LARGEST,
    L1,
    L2,
    SUM_SQUARE,
    RUNNING_SUM,
    ARG_MIN,
    ARG_MAX,
    KIND_COUNT
} Kind;

static Kind kind_of(const OpCall *call) {
    return (Kind)(call->node->op - reduce_ops);
}

static OfframpStatus find_axes(const OpCall *call, uint32_t *set) {
    const int rank = call->inputs[0]->shape.rank;
    const int64_t axis = node_integer(call->node, "axis", 0);
    const IntegerList list =
        kind_of(call) >= ARG_MIN ? (IntegerList){&axis, 1} : op_integers(call, 1, "axes");
    TRY(op_axis_set(list, rank, set));
    if (list.count == 0 && !node_integer(call->node, "noop_with_empty_axes", 0))
        *set = (1U << rank) - 1;
    return OFFRAMP_OK;
}

uint32_t reduce_axes(const OpCall *call) {
    uint32_t set = 0;
    return find_axes(call, &set) == OFFRAMP_OK ? set : 0;
}

static OfframpStatus infer(const OpCall *call) {
    const Tensor *in = call->inputs[0];
    uint32_t set;
    TRY(find_axes(call, &set));
    Shape shape = {0};
    for (int axis = 0; axis < in->shape.rank; axis++)
        if (!(set >> axis & 1))
            shape.dims[shape.rank++] = in->shape.dims[axis];
        else if (node_integer(call->node, "keepdims", 1))
            shape.dims[shape.rank++] = 1;
    op_set_output(call, kind_of(call) >= ARG_MIN ? TYPE_INT64 : in->type, shape);
    return OFFRAMP_OK;
}

static double identity_of(Kind kind, Type type) {
    if (kind == SMALLEST)
        return type == TYPE_BOOL ? 1 : INFINITY;
    if (kind == LARGEST)
        return type == TYPE_BOOL ? 0 : -INFINITY;
    return kind == PRODUCT;
}

static double accumulate(Kind kind, double total, double x) {
    switch (kind) {
    case PRODUCT:
        return total * x;
    case SMALLEST:
        return x < total || isnan(x) ? x : total;
    case LARGEST:
        return x > total || isnan(x) ? x : total;
    case L1:
        return total + fabs(x);
    case L2:
    case SUM_SQUARE:
        return total + x * x;
    default:
        return total + x;
    }
}

// `kept` steps from one output to the next, and `reduced` through the elements of one output.
static void split_axes(const OpCall *call, Walk *kept, Walk *reduced) {
    const Shape *shape = &call->inputs[0]->shape;
    const uint32_t set = reduce_axes(call);
    for (int axis = 0; axis < shape->rank; axis++)
        walk_add(set >> axis & 1 ? reduced : kept,
                 (WalkAxis){shape->dims[axis], {shape_product(shape, axis + 1, shape->rank)}});
}

static void run(const OpCall *call) {
    const Kind kind = kind_of(call);
    const Tensor *in = call->inputs[0], *out = &call->outputs[0];
    const int64_t out_count = tensor_count(out), in_count = tensor_count(in);
    Walk kept = {0}, reduced = {0};
    split_axes(call, &kept, &reduced);
    const WalkAxis row = walk_take_row(&reduced);
    for (int64_t at = 0; at < out_count; at++, walk_next(&kept)) {
        double total = identity_of(kind, in->type);
        do
            for (int64_t i = 0; i < row.count; i++)
                total = accumulate(kind, total,
                                   tensor_at(in, kept.offsets[0] + reduced.offsets[0] + i * row.strides[0]));
        while (walk_next(&reduced));
        if (kind == MEAN)
            total /= (double)in_count / (double)out_count;
        tensor_set(out, at, kind == L2 ? sqrt(total) : total);
    }
}

static void run_arg(const OpCall *call) {
    const Tensor *in = call->inputs[0], *out = &call->outputs[0];
    const double sign = kind_of(call) == ARG_MAX ? 1 : -1;
    const bool takes_last = node_integer(call->node, "select_last_index", 0);
    Walk kept = {0}, reduced = {0};
    split_axes(call, &kept, &reduced);
    const WalkAxis row = walk_take_row(&reduced);
    for (int64_t at = 0, count = tensor_count(out); at < count; at++, walk_next(&kept)) {
        int64_t best = 0;
        for (int64_t i = 1; i < row.count; i++) {
            const double x = sign * tensor_at(in, kept.offsets[0] + i * row.strides[0]);
            const double leader = sign * tensor_at(in, kept.offsets[0] + best * row.strides[0]);
            if (x > leader || (takes_last && x == leader))
                best = i;
        }
        ((int64_t *)out->data)[at] = best;
    }
}

static OfframpStatus infer_running_sum(const OpCall *call) {
    if (op_integers(call, 1, "axis").count != 1)
        return OP_INVALID("it needs one axis");
    uint32_t set;
    TRY(find_axes(call, &set));
    return op_infer_same(call);
}

static void run_running_sum(const OpCall *call) {
    const Tensor *in = call->inputs[0], *out = &call->outputs[0];
    const bool excludes = node_integer(call->node, "exclusive", 0);
    const bool reverses = node_integer(call->node, "reverse", 0);
    Walk kept = {0}, summed = {0};
    split_axes(call, &kept, &summed);
    const WalkAxis row = walk_take_row(&summed);
    for (int64_t left = tensor_count(in); left > 0; left -= row.count, walk_next(&kept)) {
        double total = 0;
        for (int64_t i = 0; i < row.count; i++) {
            const int64_t at = kept.offsets[0] + (reverses ? row.count - 1 - i : i) * row.strides[0];
            tensor_set(out, at, excludes ? total : total + tensor_at(in, at));
            total += tensor_at(in, at);
        }
    }
}

#define ROW(name)                                                                                            \
    { name, 1, .shape_inputs = 1 << 1, .infer = infer, .run = run }

const Op reduce_ops[KIND_COUNT + 1] = {
    [SUM] = ROW("ReduceSum"),
    [MEAN] = ROW("ReduceMean"),
    [PRODUCT] = ROW("ReduceProd"),
    [SMALLEST] = ROW("ReduceMin"),
    [LARGEST] = ROW("ReduceMax"),
    [L1] = ROW("ReduceL1"),
    [L2] = ROW("ReduceL2"),
    [SUM_SQUARE] = ROW("ReduceSumSquare"),
    [RUNNING_SUM] = {"CumSum", 2, .shape_inputs = 1 << 1, .infer = infer_running_sum, .run = run_running_sum},
    [ARG_MIN] = {"ArgMin", 1, .infer = infer, .run = run_arg},
    [ARG_MAX] = {"ArgMax", 1, .infer = infer, .run = run_arg},
};
