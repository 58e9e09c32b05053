// A network as nodes joined by values, in an order that can be run.
#ifndef OFFRAMP_ENGINE_GRAPH_GRAPH_H
#define OFFRAMP_ENGINE_GRAPH_GRAPH_H

#include "base/region.h"
#include "base/status.h"
#include "engine/graph/tensor.h"
#include "engine/kernels/rows.h"

typedef struct Node Node;

typedef struct Value {
    const char *name;
    int index;      // In Graph.values.
    Node *producer; // NULL for an input or a constant.
    // The type and shape at the reference input, once graph_simplify has run; TYPE_UNKNOWN downstream of a
    // node that could not be inferred. `data` is set for a constant that graph_constant has read.
    Tensor tensor;
    const void *stored; // A constant's elements in the file's form. They outlive the graph's use.
    int use_count;      // By live nodes and as an output, as of the last graph_prune.
    Node *consumer;     // The last of those nodes.
} Value;

// A number, a list of numbers, text or a tensor. One number is a list of one.
typedef struct {
    const char *name;
    int count;
    const int64_t *integers;
    const float *floats;
    const char *text;
    Value *tensor;
} Attribute;

struct Node {
    const char *name;
    const char *op_type; // Prefixed with "domain." outside ONNX's own domain.
    const struct Op *op; // NULL if Offramp lacks the operator.
    Value **inputs;      // An input or output that is left out is NULL.
    Value **outputs;
    int input_count, output_count;
    const Attribute *attributes;
    int attribute_count;
    const char *failure;   // Why it could not be inferred at the reference input, or NULL.
    struct Layer *layer;   // The weights and fused tail of a convolution. See layer.h.
    Activation activation; // What an "Activation" node, which only the passes make, computes.
};

// A zeroed Graph is empty and ready. Everything in it lives in `region`.
typedef struct {
    Region region;
    int opset;
    Value **values;
    Node **nodes;
    int value_count, node_count, value_capacity, node_capacity;
    Value **inputs; // Without those that have an initializer. A free dimension is -1 until graph_simplify.
    Value **outputs;
    int input_count, output_count;
    bool is_starved; // graph_constant ran out of memory, which a pass may have taken for another pattern.
} Graph;

// These copy their strings, and give NULL when memory runs out. A node's inputs and outputs start as NULL;
// whoever sets an output sets its `producer` too.
Value *graph_add_value(Graph *graph, const char *name);
Node *graph_add_node(Graph *graph, const char *name, const char *op_type, int input_count, int output_count);
void graph_free(Graph *graph);

Value *graph_find_value(const Graph *graph, const char *name);

static inline bool value_is_constant(const Value *value) {
    return value && (value->stored || value->tensor.data);
}

// A constant's tensor, read on first use. NULL for any other value, or when memory runs out.
const Tensor *graph_constant(Graph *graph, Value *value);

// Puts the nodes in an order that can be run, or fails for a cycle. A graph that is in order keeps its order.
OfframpStatus graph_sort(Graph *graph);

// Drops nodes that no output needs, and counts each value's uses.
void graph_prune(Graph *graph);

// Keeps this thread's message as the node's `failure`. It fails only for lack of memory.
OfframpStatus node_keep_failure(Graph *graph, Node *node);

// False for NULL, so that `node_is(value->producer, "Conv")` is safe.
bool node_is(const Node *node, const char *op_type);
// The list ends with NULL.
bool node_is_one_of(const Node *node, const char *const *op_types);
Value *node_input(const Node *node, int index);
const Attribute *node_attribute(const Node *node, const char *name);
int64_t node_integer(const Node *node, const char *name, int64_t fallback);
float node_float(const Node *node, const char *name, float fallback);
const char *node_text(const Node *node, const char *name, const char *fallback);

// Brings a graph to one form, given the shapes now set on its inputs, which become the reference input.
// Constants are folded, unless they come from a Shape. ConvInteger chains and quantise-dequantise pairs
// become float. Biases, scales and batch normalisation join their convolution. Activations stay nodes.
// A node that cannot be inferred is no failure here, because the caller may yet cut it off.
OfframpStatus graph_simplify(Graph *graph);

#endif
