// Arithmetic, comparison, logic and selection, element by element with broadcasting.
#include <math.h>
#include <string.h>

#include "engine/ops/family.h"
#include "engine/ops/walk.h"

// The first four are the row kernels' own. Those from EQUAL to XOR give booleans.
typedef enum {
    ADD = ARITHMETIC_ADD,
    SUB = ARITHMETIC_SUBTRACT,
    MUL = ARITHMETIC_MULTIPLY,
    DIV = ARITHMETIC_DIVIDE,
    POW,
    MOD,
    PRELU,
    SMALLEST,
    LARGEST,
    SUM,
    MEAN,
    EQUAL,
    LESS,
    LESS_OR_EQUAL,
    GREATER,
    GREATER_OR_EQUAL,
    AND,
    OR,
    XOR,
    WHERE,
    KIND_COUNT
} Kind;

static Kind kind_of(const OpCall *call) {
    return (Kind)(call->node->op - arithmetic_ops);
}

// `order` is negative, zero or positive as the first number is below, at or above the second.
static bool compare(Kind kind, int order) {
    return (order == 0 && (kind == EQUAL || kind == LESS_OR_EQUAL || kind == GREATER_OR_EQUAL)) ||
           (order < 0 && (kind == LESS || kind == LESS_OR_EQUAL)) ||
           (order > 0 && (kind == GREATER || kind == GREATER_OR_EQUAL));
}

static double apply_real(Kind kind, double a, double b, bool is_fmod) {
    switch (kind) {
    case ADD:
        return a + b;
    case POW:
        return pow(a, b);
    case MOD: {
        const double rest = fmod(a, b);
        return !is_fmod && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    }
    case PRELU:
        return a < 0 ? a * b : a;
    case SMALLEST:
        return a < b || isnan(a) ? a : b;
    case LARGEST:
        return a > b || isnan(a) ? a : b;
    default:
        return !isunordered(a, b) && compare(kind, (a > b) - (a < b));
    }
}

// Unsigned arithmetic wraps where signed would be undefined, and a division by zero gives zero.
static int64_t apply_integer(Kind kind, int64_t a, int64_t b, bool is_fmod) {
    switch (kind) {
    case ADD:
        return (int64_t)((uint64_t)a + (uint64_t)b);
    case SUB:
        return (int64_t)((uint64_t)a - (uint64_t)b);
    case MUL:
        return (int64_t)((uint64_t)a * (uint64_t)b);
    case DIV:
        return b == 0 || b == -1 ? (int64_t)((uint64_t)a * (uint64_t)b) : a / b;
    case POW:
        return integer_from_real(pow((double)a, (double)b));
    case MOD: {
        const int64_t rest = b == 0 || b == -1 ? 0 : a % b;
        return !is_fmod && rest && (rest < 0) != (b < 0) ? rest + b : rest;
    }
    case PRELU:
        return a < 0 ? (int64_t)((uint64_t)a * (uint64_t)b) : a;
    case SMALLEST:
        return MIN(a, b);
    case LARGEST:
        return MAX(a, b);
    case AND:
        return a && b;
    case OR:
        return a || b;
    case XOR:
        return !a != !b;
    default:
        return compare(kind, (a > b) - (a < b));
    }
}

// `a` may be the output itself.
static void combine(const OpCall *call, Kind kind, const Tensor *a, const Tensor *b) {
    const Tensor *out = &call->outputs[0];
    const bool is_real = type_is_real(a->type) || type_is_real(b->type);
    const bool is_fmod = kind == MOD && node_integer(call->node, "fmod", 0);
    Walk walk = walk_broadcast(&out->shape, (const Shape *[]){&out->shape, &a->shape, &b->shape}, 3);
    const WalkAxis row = walk_take_row(&walk);
    const int a_step = (int)row.strides[1], b_step = (int)row.strides[2];
    do {
        const int64_t at = walk.offsets[0], a_at = walk.offsets[1], b_at = walk.offsets[2];
        if (is_real && kind <= DIV && (a_step || b_step))
            call->rows->combine((Arithmetic)kind, (const float *)a->data + a_at, a_step,
                                (const float *)b->data + b_at, b_step, (float *)out->data + at, row.count);
        else if (is_real)
            for (int64_t i = 0; i < row.count; i++)
                tensor_set(out, at + i,
                           apply_real(kind, tensor_at(a, a_at + i * a_step), tensor_at(b, b_at + i * b_step),
                                      is_fmod));
        else
            for (int64_t i = 0; i < row.count; i++)
                ((int64_t *)out->data)[at + i] = integer_wrap(
                    out->type, apply_integer(kind, ((const int64_t *)a->data)[a_at + i * a_step],
                                             ((const int64_t *)b->data)[b_at + i * b_step], is_fmod));
    } while (walk_next(&walk));
}

static OfframpStatus infer(const OpCall *call) {
    const Kind kind = kind_of(call);
    const int count = call->node->input_count;
    if (count != call->node->op->required_inputs && (kind < SMALLEST || kind > MEAN))
        return OP_INVALID("it has %d inputs", count);
    const Type type = call->inputs[kind == WHERE]->type;
    if ((kind == MEAN && !type_is_real(type)) || (kind >= AND && kind <= XOR && type_is_real(type)))
        return OP_INVALID("it cannot take this type of element");
    Shape shape = {0};
    for (int i = 0; i < count; i++) {
        const Tensor *input = call->inputs[i];
        const bool may_differ = kind == POW || (kind == WHERE && i == 0);
        if (!input || (type_is_real(input->type) != type_is_real(type) && !may_differ))
            return OP_INVALID("its inputs are not all of one type");
        TRY(op_broadcast(&shape, &input->shape));
    }
    op_set_output(call, kind >= EQUAL && kind <= XOR ? TYPE_BOOL : type, shape);
    return OFFRAMP_OK;
}

static void run(const OpCall *call) {
    const Kind kind = kind_of(call);
    const Tensor *out = &call->outputs[0], *first = call->inputs[0];
    const int count = call->node->input_count;
    if (kind == POW && tensor_count(call->inputs[1]) == 1 && tensor_at(call->inputs[1], 0) == 2) {
        combine(call, MUL, first, first);
        return;
    }
    if (count == 1)
        memcpy(out->data, first->data, tensor_bytes(out));
    for (int i = 1; i < count; i++)
        combine(call, kind == SUM || kind == MEAN ? ADD : kind, i == 1 ? first : out, call->inputs[i]);
    if (kind == MEAN)
        combine(call, DIV, out, &(Tensor){.type = TYPE_FLOAT, .data = &(float){(float)count}});
}

static void run_where(const OpCall *call) {
    const Tensor *out = &call->outputs[0], *const *in = call->inputs;
    const int64_t size = (int64_t)tensor_element_size(out);
    const Shape *shapes[] = {&in[0]->shape, &in[1]->shape, &in[2]->shape, &out->shape};
    Walk walk = walk_broadcast(&out->shape, shapes, COUNT_OF(shapes));
    if (walk.is_empty)
        return;
    do {
        const int chosen = tensor_at(in[0], walk.offsets[0]) != 0 ? 1 : 2;
        memcpy((char *)out->data + walk.offsets[3] * size,
               (const char *)in[chosen]->data + walk.offsets[chosen] * size, (size_t)size);
    } while (walk_next(&walk));
}

#define ROW(name, inputs)                                                                                    \
    { name, inputs, .infer = infer, .run = run, .whole_axes = op_no_whole_axes }

const Op arithmetic_ops[KIND_COUNT + 1] = {
    [ADD] = ROW("Add", 2),         [SUB] = ROW("Sub", 2),
    [MUL] = ROW("Mul", 2),         [DIV] = ROW("Div", 2),
    [POW] = ROW("Pow", 2),         [MOD] = ROW("Mod", 2),
    [PRELU] = ROW("PRelu", 2),     [SMALLEST] = ROW("Min", 1),
    [LARGEST] = ROW("Max", 1),     [SUM] = ROW("Sum", 1),
    [MEAN] = ROW("Mean", 1),       [EQUAL] = ROW("Equal", 2),
    [LESS] = ROW("Less", 2),       [LESS_OR_EQUAL] = ROW("LessOrEqual", 2),
    [GREATER] = ROW("Greater", 2), [GREATER_OR_EQUAL] = ROW("GreaterOrEqual", 2),
    [AND] = ROW("And", 2),         [OR] = ROW("Or", 2),
    [XOR] = ROW("Xor", 2),         [WHERE] = {"Where", 3, .infer = infer, .run = run_where},
};
