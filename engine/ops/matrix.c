// Matrix products.
#include <inttypes.h>

#include "engine/ops/family.h"
#include "engine/ops/walk.h"

// A stack of matrices. A vector is one row on the left of a product, and one column on the right.
typedef struct {
    Shape stack;
    int64_t rows, columns;
} Matrices;

static Matrices matrices_of(const Tensor *tensor, bool is_left) {
    const Shape *shape = &tensor->shape;
    if (shape->rank == 1)
        return (Matrices){.rows = is_left ? 1 : shape->dims[0], .columns = is_left ? shape->dims[0] : 1};
    Matrices matrices = {*shape, shape->dims[shape->rank - 2], shape->dims[shape->rank - 1]};
    matrices.stack.rank -= 2;
    return matrices;
}

static OfframpStatus check_depths(int64_t left, int64_t right) {
    if (left != right)
        return OP_INVALID("it multiplies %" PRId64 " columns by %" PRId64 " rows", left, right);
    return left ? OFFRAMP_OK : OP_UNSUPPORTED("its matrices are empty");
}

static OfframpStatus infer_matmul(const OpCall *call) {
    TRY(op_infer_same_real(call));
    if (call->inputs[0]->shape.rank == 0 || call->inputs[1]->shape.rank == 0)
        return OP_INVALID("it cannot multiply by a scalar");
    const Matrices a = matrices_of(call->inputs[0], true), b = matrices_of(call->inputs[1], false);
    TRY(check_depths(a.columns, b.rows));
    Shape shape = a.stack;
    TRY(op_broadcast(&shape, &b.stack));
    if (call->inputs[0]->shape.rank > 1)
        shape.dims[shape.rank++] = a.rows;
    if (call->inputs[1]->shape.rank > 1)
        shape.dims[shape.rank++] = b.columns;
    call->outputs[0].shape = shape;
    return OFFRAMP_OK;
}

static void run_matmul(const OpCall *call) {
    Matrices a = matrices_of(call->inputs[0], true);
    const Matrices b = matrices_of(call->inputs[1], false);
    if (tensor_count(&call->outputs[0]) == 0)
        return;
    // A linear layer: one tall product reads its weights once.
    if (b.stack.rank == 0) {
        a.rows *= shape_product(&a.stack, 0, a.stack.rank);
        a.stack.rank = 0;
    }
    Shape stack = call->outputs[0].shape;
    stack.rank = MAX(a.stack.rank, b.stack.rank);
    Walk walk = walk_broadcast(&stack, (const Shape *[]){&stack, &a.stack, &b.stack}, 3);
    do
        call->rows->multiply((const float *)call->inputs[0]->data + walk.offsets[1] * a.rows * a.columns,
                             (const float *)call->inputs[1]->data + walk.offsets[2] * b.rows * b.columns,
                             (float *)call->outputs[0].data + walk.offsets[0] * a.rows * b.columns, a.rows,
                             a.columns, b.columns);
    while (walk_next(&walk));
}

static int64_t matmul_macs(const OpCall *call) {
    return tensor_count(&call->outputs[0]) * matrices_of(call->inputs[0], true).columns;
}

// With a vector, the stack's axes do not line up with the output's.
static int matmul_whole_axes(const OpCall *call) {
    return MIN(call->inputs[0]->shape.rank, call->inputs[1]->shape.rank) > 1 ? 2 : SHAPE_MAX_RANK;
}

// Gemm's operand as the product sees it. The steps go to the next row and the next column.
typedef struct {
    const float *data;
    int64_t rows, columns, row_step, column_step;
} Operand;

static Operand operand_of(const OpCall *call, int index) {
    const Tensor *tensor = call->inputs[index];
    const int64_t rows = tensor->shape.dims[0], columns = tensor->shape.dims[1];
    return node_integer(call->node, index ? "transB" : "transA", 0)
               ? (Operand){tensor->data, columns, rows, 1, columns}
               : (Operand){tensor->data, rows, columns, columns, 1};
}

static OfframpStatus infer_gemm(const OpCall *call) {
    TRY(op_infer_same_real(call));
    if (call->inputs[0]->shape.rank != 2 || call->inputs[1]->shape.rank != 2)
        return OP_INVALID("its inputs are not matrices");
    const Operand a = operand_of(call, 0), b = operand_of(call, 1);
    TRY(check_depths(a.columns, b.rows));
    Shape shape = call->outputs[0].shape = (Shape){2, {a.rows, b.columns}};
    if (op_input(call, 2))
        TRY(op_broadcast(&shape, &call->inputs[2]->shape));
    return shape_equal(&shape, &call->outputs[0].shape) ? OFFRAMP_OK : OP_INVALID("its bias is too large");
}

// Separate sums let the compiler use vectors, which is enough for a layer that waits on memory.
static float dot(const float *a, int64_t a_step, const float *b, int64_t b_step, int64_t count) {
    enum { LANES = 16 };
    float lanes[LANES] = {0}, sum = 0;
    int64_t i = 0;
    for (; a_step == 1 && b_step == 1 && i + LANES <= count; i += LANES)
#pragma GCC unroll 16
        for (int lane = 0; lane < LANES; lane++)
            lanes[lane] += a[i + lane] * b[i + lane];
    for (; i < count; i++)
        sum += a[i * a_step] * b[i * b_step];
    for (int lane = 0; lane < LANES; lane++)
        sum += lanes[lane];
    return sum;
}

static void run_gemm(const OpCall *call) {
    const Operand a = operand_of(call, 0), b = operand_of(call, 1);
    const Tensor *bias = op_input(call, 2), *result = &call->outputs[0];
    float *out = result->data;
    if (tensor_count(result) == 0)
        return;
    if (a.column_step == 1 && b.column_step == 1 && b.columns > 1)
        call->rows->multiply(a.data, b.data, out, a.rows, a.columns, b.columns);
    else
        for (int64_t column = 0; column < b.columns; column++)
            for (int64_t row = 0; row < a.rows; row++)
                out[row * b.columns + column] = dot(a.data + row * a.row_step, a.column_step,
                                                    b.data + column * b.column_step, b.row_step, a.columns);

    const float alpha = node_float(call->node, "alpha", 1), beta = node_float(call->node, "beta", 1);
    const float *added = bias ? bias->data : &(float){0};
    Walk walk = walk_broadcast(&result->shape,
                               (const Shape *[]){&result->shape, bias ? &bias->shape : &(Shape){0}}, 2);
    do
        out[walk.offsets[0]] = alpha * out[walk.offsets[0]] + beta * added[walk.offsets[1]];
    while (walk_next(&walk));
}

static int64_t gemm_macs(const OpCall *call) {
    return tensor_count(&call->outputs[0]) * operand_of(call, 0).columns;
}

const Op matrix_ops[] = {
    {"MatMul", 2, .infer = infer_matmul, .run = run_matmul, .macs = matmul_macs,
     .whole_axes = matmul_whole_axes},
    {"Gemm", 2, .infer = infer_gemm, .run = run_gemm, .macs = gemm_macs},
    {0},
};
