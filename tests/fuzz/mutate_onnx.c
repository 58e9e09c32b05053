// Changes one thing in a model's messages. Changed bytes alone would mostly break the file, or hit a weight.
#include <stdio.h>
#include <string.h>

#include "engine/onnx/file.h"
#include "engine/ops/family.h"
#include "tests/fuzz/harness.h"

enum { MOST_ELEMENTS = 1024, TEXT_ROOM = 4096 };

typedef struct {
    OnnxFile file;
    Onnx__Graph *graph;
    unsigned seed;
} Mutation;

#define BELOW(count) pick(&m->seed, (size_t)(count))
#define ONE_OF(array) ((array)[BELOW(COUNT_OF(array))])
#define ANY(message, list) ((message)->n_##list ? (message)->list[BELOW((message)->n_##list)] : NULL)
#define DROP_ONE(message, list)                                                                              \
    drop_one(m, (message)->list, &(message)->n_##list, sizeof(__typeof__(*(message)->list)))
#define APPEND(message, list, item)                                                                          \
    ((message)->list = grown(m, (message)->list, (message)->n_##list, sizeof(__typeof__(*(message)->list))), \
     (message)->list[(message)->n_##list++] = (item))

static void *take(Mutation *m, size_t bytes) {
    void *memory = region_alloc(&m->file.region, bytes, 1);
    REQUIRE(memory);
    return memory;
}

static void *grown(Mutation *m, const void *list, size_t count, size_t size) {
    void *longer = take(m, (count + 1) * size);
    return count ? memcpy(longer, list, count * size) : longer;
}

static void drop_one(Mutation *m, void *list, size_t *count, size_t size) {
    if (*count == 0)
        return;
    const size_t index = BELOW(*count);
    memmove((char *)list + index * size, (char *)list + (index + 1) * size, (--*count - index) * size);
}

static void *make(Mutation *m, const ProtobufCMessageDescriptor *type) {
    void *message = take(m, type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

static char *new_name(Mutation *m) {
    char *name = take(m, 16);
    snprintf(name, 16, "n%zu", BELOW(1000000));
    return name;
}

static char *new_constant(Mutation *m) {
    Onnx__Tensor *tensor = make(m, &onnx__tensor__descriptor);
    tensor->name = new_name(m);
    tensor->has_type = true;
    tensor->type = BELOW(2) ? TYPE_FLOAT : TYPE_INT64;
    const size_t count = BELOW(2) ? 1 : BELOW(9);
    for (size_t axis = BELOW(2) ? count != 1 : 1 + BELOW(4); axis > 0; axis--)
        APPEND(tensor, dims, axis == 1 ? (int64_t)count : 1);
    for (size_t i = 0; i < count; i++)
        if (tensor->type == TYPE_FLOAT)
            APPEND(tensor, floats, (float)pick_real(&m->seed));
        else
            APPEND(tensor, integers, pick_integer(&m->seed));
    APPEND(m->graph, initializers, tensor);
    return tensor->name;
}

static Onnx__Node *some_node(Mutation *m) {
    return m->graph->nodes[BELOW(m->graph->n_nodes)];
}

static char *some_value(Mutation *m) {
    const Onnx__Node *node = some_node(m);
    char *name = BELOW(2) ? ANY(node, inputs) : ANY(node, outputs);
    return BELOW(4) == 0 ? new_constant(m) : name && BELOW(8) ? name : "";
}

static char *some_operator(Mutation *m) {
    static const char *const others[] = {"NonMaxSuppression", "TopK",          "Constant",
                                         "ConvInteger",       "MatMulInteger", "DynamicQuantizeLinear",
                                         "Activation",        "Linear",        "ChannelShuffle"};
    const Op *op = op_at((int)BELOW(100));
    return (char *)(op ? op->name : ONE_OF(others));
}

static void change_attribute(Mutation *m, Onnx__Attribute *attribute) {
    static char *const texts[] = {"SAME_UPPER", "SAME_LOWER",    "VALID",      "linear", "edge", "reflect",
                                  "wrap",       "align_corners", "not_larger", "tanh",   "CRD",  "ceil"};
    const bool is_empty =
        !attribute->has_integer && !attribute->has_real && !attribute->has_text && !attribute->n_integers;
    const size_t kind = is_empty || BELOW(10) == 0 ? BELOW(6) : SIZE_MAX;
    if (kind != SIZE_MAX)
        *attribute = (Onnx__Attribute){attribute->base, .name = attribute->name};
    attribute->has_integer |= kind < 2;
    attribute->has_real |= kind == 2;
    attribute->has_text |= kind == 3;
    attribute->integer = pick_integer(&m->seed);
    attribute->real = (float)pick_real(&m->seed);
    char *text = ONE_OF(texts);
    attribute->text = (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
    for (size_t count = kind == 4 ? 2 + 2 * BELOW(2) : kind == 5 ? BELOW(10) : 0; count > 0; count--)
        if (kind == 5 && attribute->real > 1)
            APPEND(attribute, reals, attribute->real);
        else
            APPEND(attribute, integers, (int64_t)BELOW(3) + (kind == 4));
    if (attribute->n_integers)
        attribute->integers[BELOW(attribute->n_integers)] = attribute->integer;
}

static void add_attribute(Mutation *m, Onnx__Node *node) {
    static char *const names[] = {"allowzero",
                                  "alpha",
                                  "auto_pad",
                                  "axes",
                                  "axis",
                                  "blocksize",
                                  "ceil_mode",
                                  "count_include_pad",
                                  "coordinate_transformation_mode",
                                  "dilations",
                                  "ends",
                                  "group",
                                  "keep_aspect_ratio_policy",
                                  "keepdims",
                                  "kernel_shape",
                                  "min",
                                  "mode",
                                  "noop_with_empty_axes",
                                  "num_groups",
                                  "output_dtype",
                                  "pads",
                                  "perm",
                                  "scales",
                                  "split",
                                  "starts",
                                  "strides",
                                  "to",
                                  "training_mode",
                                  "transA",
                                  "value"};
    Onnx__Attribute *attribute = make(m, &onnx__attribute__descriptor);
    attribute->name = ONE_OF(names);
    change_attribute(m, attribute);
    APPEND(node, attributes, attribute);
}

// Puts a new operator, or one like another node's, in front of one of a node's inputs.
static void insert_node(Mutation *m, Onnx__Node *node) {
    const Onnx__Node *like = some_node(m);
    Onnx__Node *added = make(m, &onnx__node__descriptor);
    char **input = &node->inputs[BELOW(node->n_inputs)];
    const bool is_copy = BELOW(2);
    added->op_type = is_copy ? like->op_type : some_operator(m);
    APPEND(added, inputs, *input);
    APPEND(added, outputs, *input = new_name(m));
    const Op *op = op_find(added->op_type);
    for (size_t i = 1; i < (is_copy ? like->n_inputs : op ? (size_t)op->required_inputs : 2); i++) {
        char *name = is_copy ? like->inputs[i] : new_constant(m);
        APPEND(added, inputs, name);
    }
    added->attributes = like->attributes;
    added->n_attributes = is_copy ? like->n_attributes : 0;
    APPEND(m->graph, nodes, added);
}

static void change_node(Mutation *m) {
    Onnx__Node *node = some_node(m);
    char *value = some_value(m);
    const size_t how = BELOW(12);
    if (how < 2)
        node->op_type = some_operator(m);
    else if (how < 4 && node->n_inputs)
        node->inputs[BELOW(node->n_inputs)] = value;
    else if (how < 6 && node->n_inputs)
        insert_node(m, node);
    else if (how < 9 && node->n_attributes)
        change_attribute(m, ANY(node, attributes));
    else if (how < 10)
        add_attribute(m, node);
    else if (how == 10 && BELOW(2))
        APPEND(node, inputs, value);
    else if (how == 10)
        APPEND(node, outputs, BELOW(2) ? new_name(m) : "");
    else if (BELOW(3) == 0)
        DROP_ONE(node, attributes);
    else if (BELOW(4))
        DROP_ONE(node, inputs);
    else if (node->n_outputs)
        node->outputs[0] = "";
}

// The data follows the shape and type, so that the tensor is still whole.
static void change_shape(Mutation *m, Onnx__Tensor *tensor) {
    const size_t how = BELOW(5);
    if (how == 0)
        tensor->type = 1 + (int)BELOW(TYPE_BFLOAT16);
    else if (how == 1)
        DROP_ONE(tensor, dims);
    else if (how == 2 || !tensor->n_dims)
        APPEND(tensor, dims, 1);
    else
        tensor->dims[BELOW(tensor->n_dims)] = (int64_t)BELOW(9);
    size_t bytes = type_stored_size((Type)tensor->type);
    for (size_t i = 0; i < tensor->n_dims; i++)
        bytes = MIN(bytes * MIN((size_t)tensor->dims[i], MOST_ELEMENTS), MOST_ELEMENTS * sizeof(int64_t));
    uint8_t *data = take(m, bytes);
    for (size_t i = 0; tensor->raw.len && i < bytes; i++)
        data[i] = tensor->raw.data[i % tensor->raw.len];
    tensor->has_raw = true;
    tensor->raw = (ProtobufCBinaryData){bytes, data};
}

static void change_constant(Mutation *m) {
    Onnx__Tensor *tensor = ANY(m->graph, initializers);
    if (!tensor)
        return;
    const int64_t integer = pick_integer(&m->seed);
    const float real = (float)pick_real(&m->seed);
    const size_t size = type_stored_size((Type)tensor->type);
    if (!size || tensor->raw.len < size || BELOW(3) == 0)
        change_shape(m, tensor);
    else
        memcpy(tensor->raw.data + BELOW(tensor->raw.len / size) * size,
               tensor->type == TYPE_FLOAT ? (const void *)&real : &integer, size);
}

static void change_input(Mutation *m) {
    const Onnx__Port *port = ANY(m->graph, inputs);
    Onnx__Port__TensorType *type = port && port->type ? port->type->tensor : NULL;
    if (!type || !type->shape)
        return;
    Onnx__Port__Dimension *dim = make(m, &onnx__port__dimension__descriptor);
    dim->has_size = true;
    dim->size = BELOW(2) ? pick_integer(&m->seed) : (int64_t)BELOW(70);
    const size_t how = BELOW(8);
    if (how == 0)
        type->element = 1 + (int)BELOW(TYPE_BFLOAT16);
    else if (how == 1)
        DROP_ONE(type->shape, dims);
    else if (how == 2 || !type->shape->n_dims)
        APPEND(type->shape, dims, dim);
    else
        type->shape->dims[BELOW(type->shape->n_dims)] = dim;
}

static void change_outputs(Mutation *m) {
    Onnx__Port *port = make(m, &onnx__port__descriptor);
    port->name = some_value(m);
    if (BELOW(2))
        DROP_ONE(m->graph, outputs);
    if (BELOW(4))
        APPEND(m->graph, outputs, port);
}

static void change_metadata(Mutation *m) {
    Onnx__Entry *entry = ANY(m->file.model, metadata);
    if (!entry) {
        change_node(m);
        return;
    }
    char *text = strncpy(take(m, TEXT_ROOM + 1), entry->value, TEXT_ROOM);
    text[mutate_json((uint8_t *)text, strlen(text), TEXT_ROOM, &m->seed)] = '\0';
    entry->value = text;
}

static void change_opset(Mutation *m) {
    Onnx__Opset *opset = ANY(m->file.model, opsets);
    if (opset)
        opset->version = 7 + (int64_t)BELOW(16);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    static void (*const changes[])(Mutation *) = {
        change_node,     change_node,     change_node,     change_node,  change_node,    change_constant,
        change_constant, change_metadata, change_metadata, change_input, change_outputs, change_opset};
    Mutation mutation = {.file.allowance = SIZE_MAX, .seed = seed}, *m = &mutation;
    ProtobufCMessage *message = NULL;
    size_t written = 0;
    if (BELOW(10) && onnx_unpack(&m->file, &onnx__model__descriptor, data, size, &message) == OFFRAMP_OK) {
        m->file.model = (Onnx__Model *)message;
        m->graph = m->file.model->graph;
    }
    if (m->graph && m->graph->n_nodes) {
        ONE_OF(changes)(m);
        if (protobuf_c_message_get_packed_size(message) <= room)
            written = protobuf_c_message_pack(message, data);
    }
    region_free(&m->file.region);
    return written ? written : LLVMFuzzerMutate(data, size, room);
}
