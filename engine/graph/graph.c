#include "engine/graph/graph.h"

#include <string.h>

#include "base/fail.h"
#include "engine/ops/op.h"

// A list with room for one more pointer. Outgrown ones stay in the region, which at most doubles the bytes.
static void *with_room(Region *region, void *list, int count, int *capacity) {
    if (count < *capacity)
        return list;
    const int larger = count ? 2 * count : 64;
    void **grown = REGION_NEW(region, void *, larger);
    if (!grown)
        return NULL;
    if (count)
        memcpy(grown, list, (size_t)count * sizeof *grown);
    *capacity = larger;
    return grown;
}

Value *graph_add_value(Graph *graph, const char *name) {
    Value **values = with_room(&graph->region, graph->values, graph->value_count, &graph->value_capacity);
    if (!values)
        return NULL;
    graph->values = values;
    Value *value = REGION_NEW(&graph->region, Value, 1);
    const char *own_name = region_string(&graph->region, name);
    if (!value || !own_name)
        return NULL;
    *value = (Value){.name = own_name, .index = graph->value_count};
    values[graph->value_count++] = value;
    return value;
}

Node *graph_add_node(Graph *graph, const char *name, const char *op_type, int input_count, int output_count) {
    Region *region = &graph->region;
    Node **nodes = with_room(region, graph->nodes, graph->node_count, &graph->node_capacity);
    if (!nodes)
        return NULL;
    graph->nodes = nodes;
    Node *node = REGION_NEW(region, Node, 1);
    if (!node)
        return NULL;
    *node = (Node){.name = region_string(region, name),
                   .op_type = region_string(region, op_type),
                   .op = op_find(op_type),
                   .inputs = REGION_NEW(region, Value *, input_count),
                   .outputs = REGION_NEW(region, Value *, output_count),
                   .input_count = input_count,
                   .output_count = output_count};
    if (!node->name || !node->op_type || !node->inputs || !node->outputs)
        return NULL;
    nodes[graph->node_count++] = node;
    return node;
}

void graph_free(Graph *graph) {
    region_free(&graph->region);
    *graph = (Graph){0};
}

Value *graph_find_value(const Graph *graph, const char *name) {
    for (int i = 0; i < graph->value_count; i++)
        if (strcmp(graph->values[i]->name, name) == 0)
            return graph->values[i];
    return NULL;
}

const Tensor *graph_constant(Graph *graph, Value *value) {
    if (!value_is_constant(value))
        return NULL;
    Tensor *tensor = &value->tensor;
    if (tensor->data)
        return tensor;
    tensor->data = region_alloc(&graph->region, tensor_bytes(tensor), 1);
    graph->is_starved |= !tensor->data;
    if (!tensor->data)
        return NULL;
    if (type_is_real(tensor->type))
        type_read_floats(tensor->type, value->stored, 0, tensor_count(tensor), tensor->data);
    else
        type_read_integers(tensor->type, value->stored, 0, tensor_count(tensor), tensor->data);
    return tensor;
}

// A pass retires a node by giving its outputs another producer.
static bool is_needed(const Node *node) {
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && node->outputs[i]->producer == node && node->outputs[i]->use_count)
            return true;
    return false;
}

void graph_prune(Graph *graph) {
    for (int i = 0; i < graph->value_count; i++) {
        graph->values[i]->use_count = 0;
        graph->values[i]->consumer = NULL;
    }
    for (int i = 0; i < graph->output_count; i++)
        graph->outputs[i]->use_count++;
    int first_kept = graph->node_count;
    for (int i = graph->node_count - 1; i >= 0; i--) {
        Node *node = graph->nodes[i];
        if (!is_needed(node))
            continue;
        graph->nodes[--first_kept] = node;
        for (int j = 0; j < node->input_count; j++) {
            Value *input = node->inputs[j];
            if (!input)
                continue;
            input->use_count++;
            if (!input->consumer)
                input->consumer = node;
        }
    }
    graph->node_count -= first_kept;
    for (int i = 0; i < graph->node_count; i++)
        graph->nodes[i] = graph->nodes[first_kept + i];
}

OfframpStatus node_keep_failure(Graph *graph, Node *node) {
    node->failure = region_string(&graph->region, offramp_error());
    return node->failure ? OFFRAMP_OK : FAIL_NO_MEMORY();
}

bool node_is(const Node *node, const char *op_type) {
    return node && strcmp(node->op_type, op_type) == 0;
}

bool node_is_one_of(const Node *node, const char *const *op_types) {
    while (*op_types && !node_is(node, *op_types))
        op_types++;
    return *op_types != NULL;
}

Value *node_input(const Node *node, int index) {
    return index < node->input_count ? node->inputs[index] : NULL;
}

const Attribute *node_attribute(const Node *node, const char *name) {
    for (int i = 0; i < node->attribute_count; i++)
        if (strcmp(node->attributes[i].name, name) == 0)
            return &node->attributes[i];
    return NULL;
}

int64_t node_integer(const Node *node, const char *name, int64_t fallback) {
    const Attribute *attribute = node_attribute(node, name);
    return attribute && attribute->integers && attribute->count ? attribute->integers[0] : fallback;
}

float node_float(const Node *node, const char *name, float fallback) {
    const Attribute *attribute = node_attribute(node, name);
    return attribute && attribute->floats && attribute->count ? attribute->floats[0] : fallback;
}

const char *node_text(const Node *node, const char *name, const char *fallback) {
    const Attribute *attribute = node_attribute(node, name);
    return attribute && attribute->text ? attribute->text : fallback;
}
