// Reductions over some axes.
#include <math.h>
#include <string.h>

#include "engine/ops/family.h"
#include "engine/ops/walk.h"

// Those up to MEAN sum numbers, and L2 and SUM_SQUARE their squares.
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

static double finish(const OpCall *call, double total, int64_t term_count) {
    return kind_of(call) == MEAN ? total / (double)term_count : kind_of(call) == L2 ? sqrt(total) : total;
}

// Sums whole rows of outputs at once, where the axis that is last is kept.
static void sum_across_rows(const OpCall *call, Walk *kept, Walk *reduced, int64_t term_count) {
    enum { CHUNK = 1024 };
    const WalkAxis row = walk_take_row(kept);
    float *out = memset(call->outputs[0].data, 0, tensor_bytes(&call->outputs[0])), squares[CHUNK];
    do {
        for (int64_t first = 0; first < row.count; first += CHUNK) {
            const int64_t count = MIN(CHUNK, row.count - first);
            do {
                const float *terms =
                    (const float *)call->inputs[0]->data + kept->offsets[0] + reduced->offsets[0] + first;
                if (kind_of(call) >= L2) {
                    call->rows->combine(ARITHMETIC_MULTIPLY, terms, 1, terms, 1, squares, count);
                    terms = squares;
                }
                call->rows->combine(ARITHMETIC_ADD, out, 1, terms, 1, out, count);
            } while (walk_next(reduced));
            for (const float *end = out + count; out < end; out++)
                *out = (float)finish(call, *out, term_count);
        }
    } while (walk_next(kept));
}

static void run(const OpCall *call) {
    const Kind kind = kind_of(call);
    const Tensor *in = call->inputs[0], *out = &call->outputs[0];
    const int64_t out_count = tensor_count(out), term_count = tensor_count(in) / MAX(out_count, 1);
    const bool sums_floats = type_is_real(in->type) && term_count > 0 && (kind <= MEAN || kind >= L2);
    Walk kept = {0}, reduced = {0};
    split_axes(call, &kept, &reduced);
    if (sums_floats && kept.rank > 0 && kept.axes[kept.rank - 1].strides[0] == 1) {
        sum_across_rows(call, &kept, &reduced, term_count);
        return;
    }
    const WalkAxis row = walk_take_row(&reduced);
    for (int64_t at = 0; at < out_count; at++, walk_next(&kept)) {
        double total = identity_of(kind, in->type);
        do {
            const int64_t first = kept.offsets[0] + reduced.offsets[0];
            if (sums_floats)
                total += floats_sum((const float *)in->data + first, row.count, 0, kind >= L2);
            else
                for (int64_t i = 0; i < row.count; i++)
                    total = accumulate(kind, total, tensor_at(in, first + i * row.strides[0]));
        } while (walk_next(&reduced));
        tensor_set(out, at, finish(call, total, term_count));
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
