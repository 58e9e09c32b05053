// From a file's messages to a Graph.
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "engine/onnx/file.h"

enum { MAX_NODES = 100000, MAX_SUBGRAPH_DEPTH = 8 };

// One graph's or subgraph's scope.
typedef struct Reader {
    OnnxFile *file;
    Graph *graph;
    const struct Reader *outer;
    int depth;
    void *names; // A tsearch tree of values.
    Value **outputs;
    int output_count;
} Reader;

static OfframpStatus read_scope(Reader *reader, const Onnx__Graph *from);

static int compare_names(const void *a, const void *b) {
    return strcmp(((const Value *)a)->name, ((const Value *)b)->name);
}

static Value *find(const Reader *reader, const char *name) {
    Value *const *found = tfind(&(Value){.name = name}, &reader->names, compare_names);
    if (found)
        return *found;
    return reader->outer ? find(reader->outer, name) : NULL;
}

static OfframpStatus define(Reader *reader, const char *name, Value **value) {
    *value = graph_add_value(reader->graph, name);
    Value *const *entered = *value ? tsearch(*value, &reader->names, compare_names) : NULL;
    if (!entered)
        return FAIL_NO_MEMORY();
    return *entered == *value ? OFFRAMP_OK : FAIL(OFFRAMP_INVALID, "the graph defines \"%s\" twice", name);
}

static OfframpStatus read_tensor(Reader *reader, const Onnx__Tensor *tensor, Value *value) {
    TRY(onnx_map_external(reader->file, tensor));
    return onnx_read_tensor(reader->file, tensor, &reader->graph->region, value);
}

static OfframpStatus read_input(Reader *reader, const Onnx__Port *port) {
    if (value_is_constant(find(reader, port->name)))
        return OFFRAMP_OK;
    Value *value;
    TRY(define(reader, port->name, &value));
    if (reader->outer)
        return OFFRAMP_OK;
    const Onnx__Port__TensorType *type = port->type ? port->type->tensor : NULL;
    if (!type || !type_stored_size((Type)type->element) || !type->shape ||
        type->shape->n_dims > SHAPE_MAX_RANK)
        return FAIL(OFFRAMP_UNSUPPORTED, "input \"%s\" is not a tensor of numbers with a known rank",
                    port->name);
    value->tensor = (Tensor){.type = (Type)type->element, .shape.rank = (int)type->shape->n_dims};
    for (int i = 0; i < value->tensor.shape.rank; i++) {
        const Onnx__Port__Dimension *dim = type->shape->dims[i];
        value->tensor.shape.dims[i] = dim->has_size && dim->size >= 0 ? dim->size : -1;
    }
    reader->graph->inputs[reader->graph->input_count++] = value;
    return OFFRAMP_OK;
}

static OfframpStatus read_attribute(Reader *reader, const Onnx__Attribute *from, Attribute *to) {
    *to = (Attribute){.name = from->name};
    if (from->tensor) {
        to->tensor = graph_add_value(reader->graph, "");
        return to->tensor ? read_tensor(reader, from->tensor, to->tensor) : FAIL_NO_MEMORY();
    }
    // A writer that follows proto3 leaves out a number that is 0.
    const bool is_integer = from->has_integer || from->kind == ATTRIBUTE_INTEGER;
    const bool is_real = from->has_real || from->kind == ATTRIBUTE_REAL;
    if (from->has_text) {
        char *text = REGION_NEW(&reader->graph->region, char, from->text.len + 1);
        if (!text)
            return FAIL_NO_MEMORY();
        to->text = from->text.len ? memcpy(text, from->text.data, from->text.len) : text;
    } else if (is_integer || from->n_integers) {
        to->integers = is_integer ? &from->integer : from->integers;
        to->count = is_integer ? 1 : (int)from->n_integers;
    } else if (is_real || from->n_reals) {
        to->floats = is_real ? &from->real : from->reals;
        to->count = is_real ? 1 : (int)from->n_reals;
    }
    return OFFRAMP_OK;
}

static bool is_constant(const Onnx__Node *node) {
    return !strcmp(node->op_type, "Constant") && onnx_is_default_domain(node->domain);
}

static OfframpStatus read_constant(Reader *reader, const Onnx__Node *node, Value *value) {
    if (node->n_attributes != 1 || node->n_outputs != 1)
        return FAIL(OFFRAMP_INVALID, "constant \"%s\" must have one value", value->name);
    const Onnx__Attribute *from = node->attributes[0];
    if (from->tensor)
        return read_tensor(reader, from->tensor, value);
    const bool is_real = !strncmp(from->name, "value_float", strlen("value_float"));
    if (!is_real && strncmp(from->name, "value_int", strlen("value_int")) != 0)
        return FAIL(OFFRAMP_UNSUPPORTED, "constant \"%s\" is a %s, which Offramp does not read", value->name,
                    from->name);
    const size_t count = is_real ? from->n_reals : from->n_integers;
    const bool is_list = from->name[strlen(from->name) - 1] == 's';
    value->tensor =
        (Tensor){is_real ? TYPE_FLOAT : TYPE_INT64, {is_list, {is_list ? (int64_t)count : 0}}, NULL};
    if (is_real)
        value->stored = count ? from->reals : &from->real;
    else
        value->stored = count ? from->integers : &from->integer;
    return OFFRAMP_OK;
}

static OfframpStatus define_outputs(Reader *reader, const Onnx__Node *node) {
    if (node->n_outputs == 0 || (is_constant(node) && !node->outputs[0][0]))
        return FAIL(OFFRAMP_INVALID, "a %s node has no output", node->op_type);
    for (size_t i = 0; i < node->n_outputs; i++) {
        if (!node->outputs[i][0])
            continue;
        Value *value;
        TRY(define(reader, node->outputs[i], &value));
        if (is_constant(node))
            TRY(read_constant(reader, node, value));
    }
    return OFFRAMP_OK;
}

// Offramp runs no subgraph, but must see into an If or a Loop to find the head in front of it and the
// suppression inside it. So a subgraph's nodes join the graph, and its outputs become inputs of its owner.
static OfframpStatus read_subgraph(Reader *reader, ProtobufCBinaryData bytes, Node *owner) {
    if (reader->depth == MAX_SUBGRAPH_DEPTH)
        return FAIL(OFFRAMP_TOO_LARGE, "its subgraphs nest more than %d deep", MAX_SUBGRAPH_DEPTH);
    ProtobufCMessage *message;
    TRY(onnx_unpack(reader->file, &onnx__graph__descriptor, bytes.data, bytes.len, &message));
    Reader inner = {reader->file, reader->graph, reader, .depth = reader->depth + 1};
    TRY(read_scope(&inner, (const Onnx__Graph *)message));
    Value **inputs = REGION_NEW(&reader->graph->region, Value *, owner->input_count + inner.output_count);
    if (!inputs)
        return FAIL_NO_MEMORY();
    memcpy(inputs, owner->inputs, (size_t)owner->input_count * sizeof(Value *));
    memcpy(inputs + owner->input_count, inner.outputs, (size_t)inner.output_count * sizeof(Value *));
    owner->inputs = inputs;
    owner->input_count += inner.output_count;
    return OFFRAMP_OK;
}

static OfframpStatus read_attributes(Reader *reader, const Onnx__Node *from, Node *node) {
    enum { MOST_SUBGRAPHS = 2 };
    Attribute *attributes = REGION_NEW(&reader->graph->region, Attribute, from->n_attributes);
    if (!attributes)
        return FAIL_NO_MEMORY();
    for (size_t i = 0, subgraphs = 0; i < from->n_attributes; i++) {
        TRY(read_attribute(reader, from->attributes[i], &attributes[i]));
        if (!from->attributes[i]->subgraph.len)
            continue;
        if (node->op || ++subgraphs > MOST_SUBGRAPHS)
            return FAIL(OFFRAMP_INVALID, "node \"%s\" has a subgraph too many", node->name);
        TRY(read_subgraph(reader, from->attributes[i]->subgraph, node));
    }
    node->attributes = attributes;
    node->attribute_count = (int)from->n_attributes;
    return OFFRAMP_OK;
}

// A convolution along one axis shares nothing with those that run on maps.
static bool is_conv_1d(const Reader *reader, const Onnx__Node *node) {
    if (strcmp(node->op_type, "Conv") != 0 || node->n_inputs < 2)
        return false;
    for (size_t i = 0; i < node->n_attributes; i++)
        if (!strcmp(node->attributes[i]->name, "kernel_shape"))
            return node->attributes[i]->n_integers == 1;
    const Value *weights = find(reader, node->inputs[1]);
    return weights && weights->tensor.shape.rank == 3;
}

static OfframpStatus read_node(Reader *reader, const Onnx__Node *from) {
    if (reader->graph->node_count == MAX_NODES)
        return FAIL(OFFRAMP_TOO_LARGE, "the graph is past the limit of %d nodes", MAX_NODES);
    char qualified[256];
    snprintf(qualified, sizeof qualified, "%s.%s", from->domain, from->op_type);
    const char *op_type = !onnx_is_default_domain(from->domain) ? qualified
                          : is_conv_1d(reader, from)            ? "Conv1d"
                                                                : from->op_type;
    const char *name = from->name[0] ? from->name : from->outputs[0];
    Node *node = graph_add_node(reader->graph, name, op_type, (int)from->n_inputs, (int)from->n_outputs);
    if (!node)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < from->n_inputs; i++)
        if (from->inputs[i][0] && !(node->inputs[i] = find(reader, from->inputs[i])))
            return FAIL(OFFRAMP_INVALID, "node \"%s\" reads \"%s\", which nothing defines", name,
                        from->inputs[i]);
    for (size_t i = 0; i < from->n_outputs; i++)
        if (from->outputs[i][0] && (node->outputs[i] = find(reader, from->outputs[i])))
            node->outputs[i]->producer = node;
    if (node->op && !node->outputs[0])
        return FAIL(OFFRAMP_INVALID, "%s node \"%s\" has no first output", op_type, name);
    return read_attributes(reader, from, node);
}

static OfframpStatus read_graph(Reader *reader, const Onnx__Graph *from) {
    reader->outputs = REGION_NEW(&reader->graph->region, Value *, from->n_outputs);
    if (!reader->outputs)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < from->n_initializers; i++) {
        Value *value;
        TRY(define(reader, from->initializers[i]->name, &value));
        TRY(read_tensor(reader, from->initializers[i], value));
    }
    for (size_t i = 0; i < from->n_inputs; i++)
        TRY(read_input(reader, from->inputs[i]));
    for (size_t i = 0; i < from->n_nodes; i++)
        TRY(define_outputs(reader, from->nodes[i]));
    for (size_t i = 0; i < from->n_nodes; i++)
        if (!is_constant(from->nodes[i]))
            TRY(read_node(reader, from->nodes[i]));
    for (size_t i = 0; i < from->n_outputs; i++)
        if (!(reader->outputs[reader->output_count++] = find(reader, from->outputs[i]->name)))
            return FAIL(OFFRAMP_INVALID, "nothing defines output \"%s\"", from->outputs[i]->name);
    return reader->output_count ? OFFRAMP_OK : FAIL(OFFRAMP_INVALID, "the graph has no output");
}

static void keep_value(void *value) {
    (void)value;
}

static OfframpStatus read_scope(Reader *reader, const Onnx__Graph *from) {
    const OfframpStatus status = read_graph(reader, from);
    tdestroy(reader->names, keep_value);
    return status;
}

OfframpStatus onnx_read_graph(OnnxFile *file, Graph *graph) {
    Reader reader = {.file = file, .graph = graph};
    graph->opset = file->opset;
    graph->inputs = REGION_NEW(&graph->region, Value *, file->model->graph->n_inputs);
    if (!graph->inputs)
        return FAIL_NO_MEMORY();
    TRY(read_scope(&reader, file->model->graph));
    graph->outputs = reader.outputs;
    graph->output_count = reader.output_count;
    // Converters to fp16 append their casts out of order, and other runtimes accept that.
    return graph_sort(graph);
}
