#include <math.h>

#include "base/fail.h"
#include "engine/graph/layer.h"
#include "engine/graph/passes.h"
#include "engine/ops/fused.h"

static void become_activation(Node *node, Value *input, Activation activation) {
    node->op = &activation_op;
    node->op_type = activation_op.name;
    node->activation = activation;
    node->inputs[0] = input;
    node->input_count = 1;
}

static void name_activation(const Graph *graph, Node *node) {
    const Tensor *inputs[REFERENCE_MAX_INPUTS];
    OpCall call;
    Activation activation;
    if (type_is_real(node->outputs[0]->tensor.type) && reference_call(graph, node, inputs, &call) &&
        op_activation(&call, &activation))
        become_activation(node, node->inputs[0], activation);
}

// Files round a sixth or a root, to fp16 or to a few digits. They have no need to round a half.
static bool is_near(double value, double wanted) {
    return fabs(value - wanted) <= (2 * wanted == round(2 * wanted) ? 0 : 1e-3 * wanted);
}

static bool is_number(const Value *value, double wanted) {
    return value->tensor.data && tensor_count(&value->tensor) == 1 &&
           is_near(tensor_at(&value->tensor, 0), wanted);
}

// x, if the value is `x op number`. NULL otherwise, and for NULL.
static Value *before_arithmetic(const Value *value, const char *op_type, double number) {
    const Node *node = value ? value->producer : NULL;
    if (!node || !node_is(node, op_type))
        return NULL;
    if (is_number(node->inputs[1], number))
        return node->inputs[0];
    return !node_is(node, "Div") && is_number(node->inputs[0], number) ? node->inputs[1] : NULL;
}

static Value *before_division(const Value *value, double divisor) {
    Value *dividend = before_arithmetic(value, "Div", divisor);
    return dividend ? dividend : before_arithmetic(value, "Mul", 1 / divisor);
}

static Value *before_activation(const Value *value, Activation wanted) {
    const Node *node = value ? value->producer : NULL;
    if (!node || node->op != &activation_op || node->activation.kind != wanted.kind)
        return NULL;
    const bool matches =
        wanted.kind == ACTIVATION_SIGMOID ||
        (is_near(node->activation.alpha, wanted.alpha) && is_near(node->activation.beta, wanted.beta));
    return matches ? node->inputs[0] : NULL;
}

// The activation that x * gate / divisor is.
static ActivationKind gated_kind(const Value *x, const Value *gate, int divisor) {
    if (divisor == 1 && before_activation(gate, (Activation){.kind = ACTIVATION_SIGMOID}) == x)
        return ACTIVATION_SILU;
    if (divisor == 1 && before_activation(gate, (Activation){ACTIVATION_HARD_SIGMOID, 1.0F / 6, 0.5F}) == x)
        return ACTIVATION_HARD_SWISH;
    const Value *clipped = before_activation(gate, (Activation){ACTIVATION_CLIP, 0, 6});
    if (divisor == 6 && before_arithmetic(clipped, "Add", 3) == x)
        return ACTIVATION_HARD_SWISH;
    const Value *erf_of = before_arithmetic(gate, "Add", 1);
    if (divisor == 2 && erf_of && node_is(erf_of->producer, "Erf") &&
        before_division(erf_of->producer->inputs[0], M_SQRT2) == x)
        return ACTIVATION_GELU;
    return ACTIVATION_NONE;
}

// Exporters put the division after the product, or on either factor.
static void join_gated_activation(Node *node) {
    static const int divisors[] = {1, 2, 6};
    const Value *out = node->outputs[0];
    for (int d = 0; d < 3; d++) {
        const Value *undivided = before_division(out, divisors[d]);
        const bool is_done = divisors[d] == 1 || undivided;
        const Node *product = undivided ? undivided->producer : node;
        for (int side = 0; side < 4 && node_is(product, "Mul"); side++) {
            Value *x = product->inputs[side & 1], *gate = product->inputs[!(side & 1)];
            if (!is_done && side < 2)
                x = before_division(x, divisors[d]);
            else if (!is_done)
                gate = before_division(gate, divisors[d]);
            const ActivationKind kind = x && gate ? gated_kind(x, gate, divisors[d]) : ACTIVATION_NONE;
            if (kind != ACTIVATION_NONE && shape_equal(&x->tensor.shape, &out->tensor.shape)) {
                become_activation(node, x, (Activation){.kind = kind});
                return;
            }
        }
    }
}

static bool is_relu(Activation activation) {
    return activation.kind == ACTIVATION_CLIP && activation.alpha == 0 && activation.beta > 1e30F;
}

static void fuse_activation(Node *node) {
    Node *source = sole_layer(node->inputs[0]);
    if (!source)
        return;
    Layer *layer = source->layer;
    if (source->input_count == 1 && layer->activation.kind == ACTIVATION_NONE)
        layer->activation = node->activation;
    else if (source->input_count == 2 && is_relu(node->activation))
        layer->rectifies_sum = true;
    else
        return;
    node_absorb(source, node);
}

// The convolution takes the sum's place in the order, because the other term may come later than it.
static void fuse_residual(Node *sum) {
    if (!shape_equal(&sum->inputs[0]->tensor.shape, &sum->inputs[1]->tensor.shape))
        return;
    for (int side = 1; side >= 0; side--) {
        const Node *conv = sole_producer(sum->inputs[side], "Conv");
        if (!conv || conv->input_count != 1)
            continue;
        Node fused = *conv;
        fused.inputs = sum->inputs;
        fused.inputs[1] = sum->inputs[!side];
        fused.inputs[0] = conv->inputs[0];
        fused.input_count = 2;
        fused.outputs = sum->outputs;
        fused.output_count = sum->output_count;
        *sum = fused;
        return;
    }
}

OfframpStatus graph_fuse(Graph *graph) {
    TRY(graph_fuse_rearrangements(graph));
    TRY(graph_fuse_layer_norms(graph));
    for (int i = 0; i < graph->node_count; i++) {
        name_activation(graph, graph->nodes[i]);
        join_gated_activation(graph->nodes[i]);
    }
    graph_prune(graph);
    for (int i = 0; i < graph->node_count; i++) {
        Node *node = graph->nodes[i];
        if (node->op == &activation_op)
            fuse_activation(node);
        else if (node_is(node, "Add"))
            fuse_residual(node);
    }
    graph_prune(graph);
    return OFFRAMP_OK;
}
