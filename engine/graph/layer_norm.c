// Before opset 17, exporters spell a layer normalisation with nine nodes.
#include "base/fail.h"
#include "engine/graph/passes.h"

// The node's first input, if it is of this type and its second is a constant of `count` numbers along the
// last axis. NULL otherwise, and for NULL.
static Value *before_constant(const Node *node, const char *op_type, int64_t count) {
    if (!node || !node_is(node, op_type) || !value_is_constant(node->inputs[1]))
        return NULL;
    const Tensor *constant = &node->inputs[1]->tensor;
    const Shape *shape = &constant->shape;
    const bool fits =
        tensor_count(constant) == count && (count == 1 || shape->dims[shape->rank - 1] == count);
    return fits && shape->rank <= node->inputs[0]->tensor.shape.rank ? node->inputs[0] : NULL;
}

// x, if the value is the mean of x along its last axis.
static Value *before_mean(const Graph *graph, const Value *value) {
    const Tensor *inputs[REFERENCE_MAX_INPUTS];
    OpCall call;
    if (!value || !node_is(value->producer, "ReduceMean") ||
        !reference_call(graph, value->producer, inputs, &call))
        return NULL;
    Value *x = value->producer->inputs[0];
    const int rank = x->tensor.shape.rank;
    return rank > 0 && value->tensor.shape.rank == rank && reduce_axes(&call) == 1U << (rank - 1) ? x : NULL;
}

// (x - mean) / sqrt(mean((x - mean)^2) + epsilon) * gain + bias
static OfframpStatus fuse_layer_norm(Graph *graph, Node *sum) {
    const Tensor *out = &sum->outputs[0]->tensor;
    const int64_t count =
        type_is_real(out->type) && out->shape.rank ? out->shape.dims[out->shape.rank - 1] : 0;
    const Node *product = count > 1 ? sole_producer(before_constant(sum, "Add", count), "Mul") : NULL;
    const Node *quotient = sole_producer(before_constant(product, "Mul", count), "Div");
    if (!product || !quotient)
        return OFFRAMP_OK;
    const Node *root = sole_producer(quotient->inputs[1], "Sqrt");
    const Node *guard = root ? sole_producer(root->inputs[0], "Add") : NULL;
    const Node *square = sole_producer(before_mean(graph, before_constant(guard, "Add", 1)), "Pow");
    const Value *centred = quotient->inputs[0];
    if (!guard || !square || before_constant(square, "Pow", 1) != centred ||
        tensor_at(&square->inputs[1]->tensor, 0) != 2 || !node_is(centred->producer, "Sub"))
        return OFFRAMP_OK;
    Value *x = centred->producer->inputs[0];
    if (before_mean(graph, centred->producer->inputs[1]) != x || !shape_equal(&x->tensor.shape, &out->shape))
        return OFFRAMP_OK;

    Value *inputs[] = {x, product->inputs[1], sum->inputs[1]};
    const Attribute epsilon = {.name = "epsilon", .count = 1, .floats = guard->inputs[1]->tensor.data};
    sum->inputs = region_copy(&graph->region, inputs, sizeof inputs);
    sum->attributes = region_copy(&graph->region, &epsilon, sizeof epsilon);
    sum->input_count = 3;
    sum->attribute_count = 1;
    sum->op_type = "LayerNormalization";
    sum->op = op_find(sum->op_type);
    return sum->inputs && sum->attributes ? OFFRAMP_OK : FAIL_NO_MEMORY();
}

OfframpStatus graph_fuse_layer_norms(Graph *graph) {
    for (int i = 0; i < graph->node_count; i++)
        TRY(fuse_layer_norm(graph, graph->nodes[i]));
    graph_prune(graph);
    return OFFRAMP_OK;
}
