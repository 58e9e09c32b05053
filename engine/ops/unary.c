// Functions of one number that have no row kernel.
#include <math.h>

#include "engine/ops/family.h"

// Those before CEIL take integers too.
typedef enum {
    ABS,
    NEG,
    SIGN,
    NOT,
    CEIL,
    FLOOR,
    ROUND,
    RECIPROCAL,
    SQRT,
    EXP,
    LOG,
    SIN,
    COS,
    TANH,
    ERF,
    SOFTPLUS,
    MISH,
    ELU,
    SELU,
    KIND_COUNT
} Kind;

static float reciprocal(float x) {
    return 1 / x;
}

static float softplus(float x) {
    return fmaxf(x, 0) + log1pf(expf(-fabsf(x)));
}

// x tanh(softplus(x)), with one exponential. Past 20 the factor is 1 and the square would overflow.
static float mish(float x) {
    const float power = expf(fminf(x, 20)), product = power * (power + 2);
    return x * (product / (product + 2));
}

static void run_real(const OpCall *call) {
    static float (*const functions[KIND_COUNT])(float) = {
        [CEIL] = ceilf, [FLOOR] = floorf, [ROUND] = nearbyintf, [RECIPROCAL] = reciprocal,
        [SQRT] = sqrtf, [EXP] = expf,     [LOG] = logf,         [SIN] = sinf,
        [COS] = cosf,   [TANH] = tanhf,   [ERF] = erff,         [SOFTPLUS] = softplus,
        [MISH] = mish,
    };
    float (*const function)(float) = functions[call->node->op - unary_ops];
    const float *in = call->inputs[0]->data;
    float *out = call->outputs[0].data;
    for (int64_t i = 0, count = tensor_count(call->inputs[0]); i < count; i++)
        out[i] = function(in[i]);
}

static void run_exponential_unit(const OpCall *call) {
    const bool is_scaled = call->node->op == &unary_ops[SELU];
    const float alpha = node_float(call->node, "alpha", is_scaled ? 1.67326319F : 1);
    const float gamma = node_float(call->node, "gamma", is_scaled ? 1.05070102F : 1);
    const float *in = call->inputs[0]->data;
    float *out = call->outputs[0].data;
    for (int64_t i = 0, count = tensor_count(call->inputs[0]); i < count; i++)
        out[i] = gamma * (in[i] < 0 ? alpha * expm1f(in[i]) : in[i]);
}

static double apply_to_any(Kind kind, double x) {
    switch (kind) {
    case ABS:
        return fabs(x);
    case NEG:
        return -x;
    case SIGN:
        return (x > 0) - (x < 0);
    default:
        return x == 0;
    }
}

static void run_any(const OpCall *call) {
    const Kind kind = (Kind)(call->node->op - unary_ops);
    for (int64_t i = 0, count = tensor_count(call->inputs[0]); i < count; i++)
        tensor_set(&call->outputs[0], i, apply_to_any(kind, tensor_at(call->inputs[0], i)));
}

#define ANY(name)                                                                                            \
    { name, 1, .infer = op_infer_same, .run = run_any }
#define REAL(name)                                                                                           \
    { name, 1, .infer = op_infer_same_real, .run = run_real, .whole_axes = op_no_whole_axes }

const Op unary_ops[KIND_COUNT + 1] = {
    [ABS] = ANY("Abs"),
    [NEG] = ANY("Neg"),
    [SIGN] = ANY("Sign"),
    [NOT] = ANY("Not"),
    [CEIL] = REAL("Ceil"),
    [FLOOR] = REAL("Floor"),
    [ROUND] = REAL("Round"),
    [RECIPROCAL] = REAL("Reciprocal"),
    [SQRT] = REAL("Sqrt"),
    [EXP] = REAL("Exp"),
    [LOG] = REAL("Log"),
    [SIN] = REAL("Sin"),
    [COS] = REAL("Cos"),
    [TANH] = REAL("Tanh"),
    [ERF] = REAL("Erf"),
    [SOFTPLUS] = REAL("Softplus"),
    [MISH] = REAL("Mish"),
    [ELU] = {"Elu", 1, .infer = op_infer_same_real, .run = run_exponential_unit},
    [SELU] = {"Selu", 1, .infer = op_infer_same_real, .run = run_exponential_unit},
};
