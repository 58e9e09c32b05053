// Rounding convolution weights to 8 bits with a scale for each filter, in plain ONNX.
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "engine/onnx/file.h"

enum {
    LARGEST_CODE = 127,
    PER_AXIS_OPSET = 13,
    NODES_PER_WEIGHT = 3,
    // Smaller tensors save little, and some are exact by design, such as the 0 to 15 of a box decoder.
    SMALLEST_ROUNDED = 1024,
};

typedef struct {
    const OnnxFile *file;
    Region *region;
    Onnx__Graph *graph;
    bool is_out_of_memory;
} Rounder;

static char *suffixed(Rounder *rounder, const char *name, const char *suffix) {
    const size_t size = strlen(name) + strlen(suffix) + 1;
    char *text = region_alloc(rounder->region, size, 1);
    if (text)
        snprintf(text, size, "%s%s", name, suffix);
    rounder->is_out_of_memory |= !text;
    return text;
}

static void *keep(Rounder *rounder, const void *bytes, size_t size) {
    void *copy = region_copy(rounder->region, bytes, size);
    rounder->is_out_of_memory |= !copy;
    return copy;
}

static void add_tensor(Rounder *rounder, char *name, Type type, const Shape *shape, void *elements) {
    Onnx__Tensor tensor = ONNX__TENSOR__INIT;
    tensor.name = name;
    tensor.has_type = tensor.has_raw = true;
    tensor.type = (int32_t)type;
    tensor.n_dims = (size_t)shape->rank;
    tensor.dims = keep(rounder, shape->dims, sizeof shape->dims);
    tensor.raw.data = elements;
    tensor.raw.len = (size_t)shape_product(shape, 0, shape->rank) * type_stored_size(type);
    rounder->graph->initializers[rounder->graph->n_initializers++] = keep(rounder, &tensor, sizeof tensor);
}

// `second` and `attribute_name` may be NULL.
static void add_node(Rounder *rounder, char *op_type, char *first, char *second, char *output,
                     char *attribute_name, int64_t integer) {
    Onnx__Attribute attribute = ONNX__ATTRIBUTE__INIT;
    attribute.name = attribute_name;
    attribute.has_kind = attribute.has_integer = true;
    attribute.kind = ATTRIBUTE_INTEGER;
    attribute.integer = integer;
    Onnx__Node node = ONNX__NODE__INIT;
    node.op_type = op_type;
    node.n_inputs = second ? 2 : 1;
    node.inputs = keep(rounder, (char *[]){first, second}, 2 * sizeof(char *));
    node.n_outputs = 1;
    node.outputs = keep(rounder, &output, sizeof output);
    node.n_attributes = attribute_name != NULL;
    node.attributes = keep(rounder, (void *[]){keep(rounder, &attribute, sizeof attribute)}, sizeof(void *));
    rounder->graph->nodes[rounder->graph->n_nodes++] = keep(rounder, &node, sizeof node);
}

static float round_filter(const float *weights, int64_t count, int8_t *codes) {
    float largest = 0;
    for (int64_t i = 0; i < count; i++)
        largest = fmaxf(largest, fabsf(weights[i]));
    const float scale = isnormal(largest / LARGEST_CODE) ? largest / LARGEST_CODE : 1;
    for (int64_t i = 0; i < count; i++)
        codes[i] = (int8_t)lrintf(weights[i] / scale);
    return scale;
}

static OfframpStatus add_rounded(Rounder *rounder, const Value *weights, char *name, Type type) {
    const Shape *shape = &weights->tensor.shape;
    const int64_t filters = shape->dims[0], taps = shape_product(shape, 1, shape->rank);
    int8_t *codes = REGION_NEW(rounder->region, int8_t, filters * taps);
    float *scales = REGION_NEW(rounder->region, float, filters);
    float *filter = REGION_NEW(rounder->region, float, taps);
    if (!codes || !scales || !filter)
        return FAIL_NO_MEMORY();
    for (int64_t i = 0; i < filters; i++) {
        type_read_floats(weights->tensor.type, weights->stored, i * taps, taps, filter);
        scales[i] = round_filter(filter, taps, codes + i * taps);
    }

    char *codes_name = suffixed(rounder, name, ".codes"), *scales_name = suffixed(rounder, name, ".scales");
    char *product = type == TYPE_FLOAT ? name : suffixed(rounder, name, ".float");
    add_tensor(rounder, codes_name, TYPE_INT8, shape, codes);
    if (rounder->file->opset >= PER_AXIS_OPSET) {
        add_tensor(rounder, scales_name, TYPE_FLOAT, &(Shape){1, {filters}}, scales);
        add_node(rounder, "DequantizeLinear", codes_name, scales_name, product, "axis", 0);
    } else {
        char *unscaled = suffixed(rounder, name, ".unscaled");
        add_tensor(rounder, scales_name, TYPE_FLOAT, &(Shape){4, {filters, 1, 1, 1}}, scales);
        add_node(rounder, "Cast", codes_name, NULL, unscaled, "to", TYPE_FLOAT);
        add_node(rounder, "Mul", unscaled, scales_name, product, NULL, 0);
    }
    if (product != name)
        add_node(rounder, "Cast", product, NULL, name, "to", type);
    return rounder->is_out_of_memory ? FAIL_NO_MEMORY() : OFFRAMP_OK;
}

// The index of the one node that reads a value, or -1.
static ptrdiff_t sole_reader(const Onnx__Graph *graph, const char *name) {
    ptrdiff_t reader = -1;
    for (size_t i = 0; i < graph->n_nodes; i++)
        for (size_t j = 0; j < graph->nodes[i]->n_inputs; j++) {
            if (strcmp(graph->nodes[i]->inputs[j], name) != 0)
                continue;
            if (reader >= 0)
                return -1;
            reader = (ptrdiff_t)i;
        }
    return reader;
}

static bool casts_to_float(const Onnx__Node *node) {
    for (size_t i = 0; !strcmp(node->op_type, "Cast") && i < node->n_attributes; i++)
        if (!strcmp(node->attributes[i]->name, "to"))
            return node->attributes[i]->integer == TYPE_FLOAT;
    return false;
}

static bool is_convolution_weight(const Onnx__Graph *graph, const char *name) {
    for (size_t i = 0; i < graph->n_nodes; i++) {
        const Onnx__Node *node = graph->nodes[i];
        if (!strcmp(node->op_type, "Conv") && node->n_inputs > 1 && !strcmp(node->inputs[1], name))
            return true;
    }
    return false;
}

// An initializer that is also listed as an input, as it had to be before IR version 4, could not become a
// node's output.
static OfframpStatus unlist_initializers(Region *region, Onnx__Model *model) {
    enum { UNLISTED_IR_VERSION = 4 };
    Onnx__Graph *graph = model->graph;
    Onnx__Port **inputs = REGION_NEW(region, Onnx__Port *, graph->n_inputs);
    if (!inputs)
        return FAIL_NO_MEMORY();
    size_t count = 0;
    for (size_t i = 0; i < graph->n_inputs; i++) {
        size_t j = 0;
        while (j < graph->n_initializers && strcmp(graph->initializers[j]->name, graph->inputs[i]->name) != 0)
            j++;
        if (j == graph->n_initializers)
            inputs[count++] = graph->inputs[i];
    }
    graph->inputs = inputs;
    graph->n_inputs = count;
    model->has_ir_version = true;
    model->ir_version = MAX(model->ir_version, UNLISTED_IR_VERSION);
    return OFFRAMP_OK;
}

// Where fp16 weights are cast to float, the rounded ones take the cast's place, which `is_replaced` notes.
static OfframpStatus add_initializer(Rounder *rounder, const Onnx__Graph *source, Onnx__Tensor *tensor,
                                     bool *is_replaced) {
    Value value = {.name = tensor->name};
    TRY(onnx_read_tensor(rounder->file, tensor, rounder->region, &value));
    if (type_is_real(value.tensor.type) && value.tensor.shape.rank == 4 &&
        tensor_count(&value.tensor) >= SMALLEST_ROUNDED) {
        if (is_convolution_weight(source, tensor->name))
            return add_rounded(rounder, &value, tensor->name, value.tensor.type);
        const ptrdiff_t reader = sole_reader(source, tensor->name);
        const Onnx__Node *cast = reader < 0 ? NULL : source->nodes[reader];
        if (cast && casts_to_float(cast) && is_convolution_weight(source, cast->outputs[0])) {
            is_replaced[reader] = true;
            return add_rounded(rounder, &value, cast->outputs[0], TYPE_FLOAT);
        }
    }
    rounder->graph->initializers[rounder->graph->n_initializers++] = tensor;
    return OFFRAMP_OK;
}

OfframpStatus onnx_round_weights(const OnnxFile *file, Region *region, Onnx__Model *model) {
    TRY(unlist_initializers(region, model));
    Onnx__Graph *graph = model->graph;
    const Onnx__Graph source = *graph;
    graph->initializers = REGION_NEW(region, Onnx__Tensor *, 2 * source.n_initializers);
    graph->nodes =
        REGION_NEW(region, Onnx__Node *, source.n_nodes + NODES_PER_WEIGHT * source.n_initializers);
    graph->n_initializers = graph->n_nodes = 0;
    bool *is_replaced = REGION_NEW(region, bool, source.n_nodes);
    if (!graph->initializers || !graph->nodes || !is_replaced)
        return FAIL_NO_MEMORY();
    Rounder rounder = {file, region, graph, false};
    for (size_t i = 0; i < source.n_initializers; i++)
        TRY(add_initializer(&rounder, &source, source.initializers[i], is_replaced));
    for (size_t i = 0; i < source.n_nodes; i++)
        if (!is_replaced[i])
            graph->nodes[graph->n_nodes++] = source.nodes[i];
    return OFFRAMP_OK;
}
