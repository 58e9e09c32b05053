#include "engine/graph/layer.h"

#include "base/fail.h"
#include "engine/ops/fused.h"
#include "engine/ops/window.h"

void layer_read_row(const Layer *layer, int output, float *row) {
    const int length = layer_row_length(layer);
    if (layer->is_transposed)
        for (int i = 0; i < length; i++)
            type_read_floats(layer->type, layer->stored, (int64_t)i * layer->outputs + output, 1, row + i);
    else
        type_read_floats(layer->type, layer->stored, (int64_t)output * length, length, row);
    const float zero = layer->zero[output], scale = layer->scale[output];
    for (int i = 0; i < length; i++)
        row[i] = (row[i] - zero) * scale;
}

// Where a node's weights really are, and how they are quantised.
typedef struct {
    Value *weights, *scale, *zero;
    int64_t axis; // That `scale` and `zero` run along, if they have more than one number.
} Source;

static Source find_source(const Node *node, int output_axis) {
    Source source = {.weights = node_input(node, 1), .axis = output_axis};
    if (node_is(node, "ConvInteger") || node_is(node, "MatMulInteger"))
        source.zero = node_input(node, 3);
    const Node *producer = source.weights ? source.weights->producer : NULL;
    if (node_is(producer, "Cast") && type_is_real((Type)node_integer(producer, "to", 0)))
        source.weights = node_input(producer, 0);
    else if (node_is(producer, "DequantizeLinear") && !node_integer(producer, "block_size", 0))
        source = (Source){node_input(producer, 0), node_input(producer, 1), node_input(producer, 2),
                          node_integer(producer, "axis", 1)};
    return source;
}

// Whether an optional input is a constant with one number, or with one for each output along its last axis.
static bool fits_outputs(const Value *value, int64_t outputs, bool may_vary) {
    if (!value)
        return true;
    if (!value_is_constant(value))
        return false;
    const Shape *shape = &value->tensor.shape;
    const int64_t count = tensor_count(&value->tensor);
    return count == 1 || (may_vary && count == outputs && shape->dims[shape->rank - 1] == outputs);
}

static float *spread(Graph *graph, Value *value, int outputs, float fallback, float factor) {
    const Tensor *tensor = graph_constant(graph, value);
    float *numbers = REGION_NEW(&graph->region, float, outputs);
    if (!numbers || (value && !tensor))
        return NULL;
    for (int i = 0; i < outputs; i++)
        numbers[i] =
            factor * (tensor ? (float)tensor_at(tensor, tensor_count(tensor) > 1 ? i : 0) : fallback);
    return numbers;
}

static OfframpStatus read_geometry(const Node *node, const Shape *shape, Layer *layer) {
    if (shape->rank != (layer->is_linear ? 2 : 4) || !shape_product(shape, 0, shape->rank))
        return FAIL(OFFRAMP_UNSUPPORTED, "only 2-D convolutions are supported");
    layer->outputs = (int)shape->dims[layer->is_transposed];
    layer->inputs = (int)shape->dims[!layer->is_transposed];
    const int64_t groups = layer->is_linear ? 1 : node_integer(node, "group", 1);
    if (groups < 1 || layer->outputs % groups)
        return FAIL(OFFRAMP_INVALID, "%d outputs cannot form %lld groups", layer->outputs, (long long)groups);
    layer->groups = (int)groups;
    if (!layer->is_linear)
        return window_parse(node, shape->dims[2], shape->dims[3], &layer->window);
    layer->window = (Window){.size = {1, 1}, .stride = {1, 1}, .dilation = {1, 1}};
    return OFFRAMP_OK;
}

static OfframpStatus read_layer(Graph *graph, const Node *node, Layer *layer) {
    const bool is_gemm = node_is(node, "Gemm");
    layer->is_transposed = layer->is_linear && !(is_gemm && node_integer(node, "transB", 0));
    const Source source = find_source(node, layer->is_transposed);
    if (!value_is_constant(source.weights) || node_integer(node, "transA", 0))
        return FAIL(OFFRAMP_UNSUPPORTED, "the weights must be constant");
    const Tensor *weights = &source.weights->tensor;
    TRY(read_geometry(node, &weights->shape, layer));

    Value *bias = is_gemm || node_is(node, "Conv") ? node_input(node, 2) : NULL;
    const bool per_output =
        (source.axis < 0 ? source.axis + weights->shape.rank : source.axis) == layer->is_transposed;
    if (!fits_outputs(source.scale, layer->outputs, per_output) ||
        !fits_outputs(source.zero, layer->outputs, per_output) || !fits_outputs(bias, layer->outputs, true))
        return FAIL(OFFRAMP_UNSUPPORTED,
                    "the bias and scales must be constants, with one number for each output");

    const Type held_type = type_is_real(weights->type) ? TYPE_FLOAT : TYPE_INT64;
    layer->type = source.weights->stored ? weights->type : held_type;
    layer->stored = source.weights->stored ? source.weights->stored : weights->data;
    layer->scale = spread(graph, source.scale, layer->outputs, 1, node_float(node, "alpha", 1));
    layer->zero = spread(graph, source.zero, layer->outputs, 0, 1);
    layer->bias = spread(graph, bias, layer->outputs, 0, node_float(node, "beta", 1));
    return layer->scale && layer->zero && layer->bias ? OFFRAMP_OK : FAIL_NO_MEMORY();
}

OfframpStatus layer_lift(Graph *graph, Node *node) {
    Layer layer = {.is_linear = !node_is(node, "Conv") && !node_is(node, "ConvInteger")};
    const OfframpStatus status = read_layer(graph, node, &layer);
    if (status == OFFRAMP_NO_MEMORY)
        return status;
    // A product can still run as a plain operator.
    if (status != OFFRAMP_OK)
        return layer.is_linear ? OFFRAMP_OK : node_keep_failure(graph, node);
    node->layer = region_copy(&graph->region, &layer, sizeof layer);
    if (!node->layer)
        return FAIL_NO_MEMORY();
    node->op = layer.is_linear ? &linear_op : op_find("Conv");
    node->failure = NULL;
    node->input_count = 1;
    return OFFRAMP_OK;
}
