// From a file's messages to a Graph.
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "engine/onnx/file.h"

enum { MAX_NODES = 100000, MAX_SUBGRAPH_DEPTH = 8 };

typedef struct {
    OnnxFile *file;
    Graph *graph;
    void *names; // A tsearch tree of values.
} Reader;

static int compare_names(const void *a, const void *b) {
    return strcmp(((const Value *)a)->name, ((const Value *)b)->name);
}

static Value *find(const Reader *reader, const char *name) {
    Value *const *found = tfind(&(Value){.name = name}, &reader->names, compare_names);
    return found ? *found : NULL;
}

static OfframpStatus define(Reader *reader, const char *name, Value **value) {
    if (find(reader, name))
        return FAIL(OFFRAMP_INVALID, "the graph defines \"%s\" twice", name);
    *value = graph_add_value(reader->graph, name);
    return *value && tsearch(*value, &reader->names, compare_names) ? OFFRAMP_OK : FAIL_NO_MEMORY();
}

static OfframpStatus read_tensor(Reader *reader, const Onnx__Tensor *tensor, Value *value) {
    TRY(onnx_map_external(reader->file, tensor));
    return onnx_read_tensor(reader->file, tensor, &reader->graph->region, value);
}

static OfframpStatus read_input(Reader *reader, const Onnx__Port *port) {
    const Value *known = find(reader, port->name);
    if (value_is_constant(known))
        return OFFRAMP_OK;
    const Onnx__Port__TensorType *type = port->type ? port->type->tensor : NULL;
    if (!type || !type_stored_size((Type)type->element) || !type->shape ||
        type->shape->n_dims > SHAPE_MAX_RANK)
        return FAIL(OFFRAMP_UNSUPPORTED, "input \"%s\" is not a tensor of numbers with a known rank",
                    port->name);
    Value *value;
    TRY(define(reader, port->name, &value));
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
    if (from->has_text) {
        char *text = REGION_NEW(&reader->graph->region, char, from->text.len + 1);
        if (!text)
            return FAIL_NO_MEMORY();
        to->text = from->text.len ? memcpy(text, from->text.data, from->text.len) : text;
    } else if (from->has_integer || from->n_integers) {
        to->integers = from->has_integer ? &from->integer : from->integers;
        to->count = from->has_integer ? 1 : (int)from->n_integers;
    } else if (from->has_real || from->n_reals) {
        to->floats = from->has_real ? &from->real : from->reals;
        to->count = from->has_real ? 1 : (int)from->n_reals;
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

typedef struct Capture {
    struct Capture *next;
    Value *value;
} Capture;

// Lists the outer values that a node's subgraphs read. Offramp runs no subgraph, but must see through an If
// or a Loop to find the head in front of it.
static OfframpStatus find_captures(Reader *reader, const Onnx__Node *node, int depth, Capture **captures) {
    for (size_t i = 0; depth > 0 && i < node->n_inputs; i++) {
        const Capture capture = {*captures, find(reader, node->inputs[i])};
        if (capture.value && !(*captures = region_copy(&reader->graph->region, &capture, sizeof capture)))
            return FAIL_NO_MEMORY();
    }
    for (size_t i = 0; i < node->n_attributes; i++) {
        const ProtobufCBinaryData bytes = node->attributes[i]->subgraph;
        if (!bytes.len)
            continue;
        if (depth == MAX_SUBGRAPH_DEPTH)
            return FAIL(OFFRAMP_TOO_LARGE, "its subgraphs nest more than %d deep", MAX_SUBGRAPH_DEPTH);
        ProtobufCMessage *message;
        TRY(onnx_unpack(reader->file, &onnx__graph__descriptor, bytes.data, bytes.len, &message));
        const Onnx__Graph *subgraph = (const Onnx__Graph *)message;
        for (size_t j = 0; j < subgraph->n_nodes; j++)
            TRY(find_captures(reader, subgraph->nodes[j], depth + 1, captures));
    }
    return OFFRAMP_OK;
}

static OfframpStatus read_node(Reader *reader, const Onnx__Node *from) {
    Capture *captures = NULL;
    TRY(find_captures(reader, from, 0, &captures));
    int input_count = (int)from->n_inputs;
    for (const Capture *capture = captures; capture; capture = capture->next)
        input_count++;

    char qualified[256];
    snprintf(qualified, sizeof qualified, "%s.%s", from->domain, from->op_type);
    const char *op_type = onnx_is_default_domain(from->domain) ? from->op_type : qualified;
    const char *name = from->name[0] ? from->name : from->outputs[0];
    Node *node = graph_add_node(reader->graph, name, op_type, input_count, (int)from->n_outputs);
    Attribute *attributes = REGION_NEW(&reader->graph->region, Attribute, from->n_attributes);
    if (!node || !attributes)
        return FAIL_NO_MEMORY();

    for (size_t i = 0; i < from->n_inputs; i++)
        if (from->inputs[i][0] && !(node->inputs[i] = find(reader, from->inputs[i])))
            return FAIL(OFFRAMP_INVALID, "node \"%s\" reads \"%s\", which nothing defines", name,
                        from->inputs[i]);
    for (const Capture *capture = captures; capture; capture = capture->next)
        node->inputs[--input_count] = capture->value;
    for (size_t i = 0; i < from->n_outputs; i++)
        if (from->outputs[i][0] && (node->outputs[i] = find(reader, from->outputs[i])))
            node->outputs[i]->producer = node;
    if (node->op && !node->outputs[0])
        return FAIL(OFFRAMP_INVALID, "%s node \"%s\" has no first output", op_type, name);
    for (size_t i = 0; i < from->n_attributes; i++)
        TRY(read_attribute(reader, from->attributes[i], &attributes[i]));
    node->attributes = attributes;
    node->attribute_count = (int)from->n_attributes;
    return OFFRAMP_OK;
}

typedef struct {
    Node *node;
    int next_input;
} Visit;

// Converters to fp16 append their casts out of order, and other runtimes accept that. A graph that is in
// order keeps its order.
static OfframpStatus sort_nodes(Graph *graph, Region *scratch) {
    Node **sorted = REGION_NEW(scratch, Node *, graph->node_count);
    Visit *stack = REGION_NEW(scratch, Visit, graph->node_count);
    bool *is_ready = REGION_NEW(scratch, bool, graph->value_count);
    if (!sorted || !stack || !is_ready)
        return FAIL_NO_MEMORY();
    int count = 0;
    for (int i = 0; i < graph->value_count; i++) {
        int depth = 0;
        if (graph->values[i]->producer && !is_ready[i])
            stack[depth++] = (Visit){graph->values[i]->producer, 0};
        while (depth > 0) {
            Visit *visit = &stack[depth - 1];
            if (visit->next_input == visit->node->input_count) {
                for (int j = 0; j < visit->node->output_count; j++)
                    if (visit->node->outputs[j])
                        is_ready[visit->node->outputs[j]->index] = true;
                sorted[count++] = visit->node;
                depth--;
                continue;
            }
            const Value *input = visit->node->inputs[visit->next_input++];
            if (!input || !input->producer || is_ready[input->index])
                continue;
            if (depth == graph->node_count)
                return FAIL(OFFRAMP_INVALID, "the graph has a cycle through \"%s\"", input->name);
            stack[depth++] = (Visit){input->producer, 0};
        }
    }
    for (int i = 0; i < count; i++)
        graph->nodes[i] = sorted[i];
    graph->node_count = count;
    return OFFRAMP_OK;
}

static OfframpStatus read_graph(Reader *reader, const Onnx__Graph *from) {
    Graph *graph = reader->graph;
    if (from->n_nodes > MAX_NODES)
        return FAIL(OFFRAMP_TOO_LARGE, "the graph is past the limit of %d nodes", MAX_NODES);
    graph->inputs = REGION_NEW(&graph->region, Value *, from->n_inputs);
    graph->outputs = REGION_NEW(&graph->region, Value *, from->n_outputs);
    if (!graph->inputs || !graph->outputs)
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
        if (!(graph->outputs[graph->output_count++] = find(reader, from->outputs[i]->name)))
            return FAIL(OFFRAMP_INVALID, "nothing defines output \"%s\"", from->outputs[i]->name);
    return graph->output_count ? OFFRAMP_OK : FAIL(OFFRAMP_INVALID, "the graph has no output");
}

static void keep_value(void *value) {
    (void)value;
}

OfframpStatus onnx_read_graph(OnnxFile *file, Graph *graph) {
    Reader reader = {file, graph, NULL};
    Region scratch = {0};
    graph->opset = file->opset;
    OfframpStatus status = read_graph(&reader, file->model->graph);
    if (status == OFFRAMP_OK)
        status = sort_nodes(graph, &scratch);
    tdestroy(reader.names, keep_value);
    region_free(&scratch);
    return status;
}
