#include "engine/heads/tail.h"

#include <string.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "engine/graph/layer.h"

// "Activation" is the clip that a quantised file's range leaves behind.
static bool only_moves(const Node *node) {
    static const char *const movers[] = {"Activation", "Cast", "Concat", "Slice", "Split", "Transpose", NULL};
    return node_is_one_of(node, movers) || (node->op && node->op->is_view);
}

const Node *value_origin(const Value *value) {
    while (value->producer && only_moves(value->producer) && node_input(value->producer, 0))
        value = value->producer->inputs[0];
    return value->producer;
}

// YOLOv8 takes the mean of a softmax over distances with a convolution, which belongs to its decoding.
static bool is_convolution_of_features(const Node *node) {
    return node_is(node, "Conv") && node_input(node, 0) &&
           !(node->layer && node->layer->outputs == 1 && node_is(value_origin(node->inputs[0]), "Softmax"));
}

// Depth first and left to right, so that maps come in the order in which the tail concatenates them.
static OfframpStatus find_maps(Tail *tail, int first_output) {
    const Graph *graph = tail->graph;
    size_t edge_count = (size_t)graph->output_count;
    for (int i = 0; i < graph->node_count; i++)
        edge_count += (size_t)graph->nodes[i]->input_count;
    Value **stack = REGION_NEW(&tail->scratch, Value *, edge_count);
    if (!stack)
        return FAIL_NO_MEMORY();
    size_t depth = 0;
    for (int i = graph->output_count - 1; i >= first_output; i--)
        stack[depth++] = graph->outputs[i];
    while (depth > 0) {
        const Node *node = stack[--depth]->producer;
        if (!node || node_is(node, "Shape") || !node->outputs[0] || tail->marks[node->outputs[0]->index])
            continue;
        tail->marks[node->outputs[0]->index] = true;
        if (is_convolution_of_features(node))
            tail->maps[tail->map_count++] = node->outputs[0];
        else
            for (int i = node->input_count - 1; i >= 0; i--)
                if (node->inputs[i])
                    stack[depth++] = node->inputs[i];
    }
    return OFFRAMP_OK;
}

static bool add_to_group(Tail *tail, Value *map) {
    const Shape *shape = &map->tensor.shape;
    int index = 0;
    while (index < tail->group_count && memcmp(&tail->groups[index].maps[0]->tensor.shape.dims[2],
                                               &shape->dims[2], 2 * sizeof(int64_t)) != 0)
        index++;
    if (shape->rank != 4 || index == HEAD_MAX_LEVELS || tail->groups[index].count == TAIL_MAX_MAPS)
        return false;
    tail->groups[index].maps[tail->groups[index].count++] = map;
    tail->group_count = MAX(tail->group_count, index + 1);
    return true;
}

static void group_maps(Tail *tail) {
    for (int i = 0; i < tail->map_count; i++)
        if (!add_to_group(tail, tail->maps[i])) {
            tail->group_count = 0;
            return;
        }
    tail->maps_per_group = tail->groups[0].count;
    for (int i = 0; i < tail->group_count; i++)
        if (tail->groups[i].count != tail->groups[0].count)
            tail->maps_per_group = 0;
}

OfframpStatus tail_evaluate(Tail *tail, Value *const *maps, float *const *data, int count,
                            Inference *inference) {
    TRY(inference_start(inference, tail->graph, NULL, &tail->scratch));
    for (int i = 0; i < tail->graph->node_count; i++) {
        const Node *node = tail->graph->nodes[i];
        OpCall call;
        if (inference_step(inference, node, &call) == OFFRAMP_NO_MEMORY)
            return OFFRAMP_NO_MEMORY;
        // A quantised file's ranges fit its calibration images, not the data given here.
        if (node_is(node, "Activation"))
            inference->tensors[node->outputs[0]->index] = inference->tensors[node->inputs[0]->index];
        for (int j = 0; j < count; j++)
            if (maps[j]->producer == node)
                inference->tensors[maps[j]->index].data = data[j];
    }
    return OFFRAMP_OK;
}

OfframpStatus tail_open(Graph *graph, int first_output, Tail *tail) {
    *tail = (Tail){.graph = graph};
    tail->marks = REGION_NEW(&tail->scratch, bool, graph->value_count);
    tail->maps = REGION_NEW(&tail->scratch, Value *, graph->node_count);
    if (!tail->marks || !tail->maps)
        return FAIL_NO_MEMORY();
    TRY(find_maps(tail, first_output));
    group_maps(tail);
    return tail_evaluate(tail, NULL, NULL, 0, &tail->known);
}

void tail_close(Tail *tail) {
    region_free(&tail->scratch);
}

// Leaves a mark on each value that it reached.
static const Node *follow(const Tail *tail, const Value *from, const char *op_type, bool moves_only) {
    const Graph *graph = tail->graph;
    memset(tail->marks, 0, (size_t)graph->value_count * sizeof *tail->marks);
    tail->marks[from->index] = true;
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = graph->nodes[i];
        bool is_reached = false;
        for (int j = 0; j < node->input_count; j++)
            is_reached |= node->inputs[j] && tail->marks[node->inputs[j]->index];
        if (is_reached && node_is(node, op_type))
            return node;
        if (is_reached && (moves_only ? only_moves(node) : !node_is(node, "Shape")))
            for (int j = 0; j < node->output_count; j++)
                if (node->outputs[j])
                    tail->marks[node->outputs[j]->index] = true;
    }
    return NULL;
}

const Node *tail_find(const Tail *tail, const Value *from, const char *op_type) {
    return follow(tail, from, op_type, false);
}

const Node *tail_find_next(const Tail *tail, const Value *from, const char *op_type) {
    return follow(tail, from, op_type, true);
}

bool tail_exposes(const Tail *tail, const Value *from) {
    follow(tail, from, "", true);
    for (int i = 0; i < tail->graph->output_count; i++)
        if (tail->marks[tail->graph->outputs[i]->index])
            return true;
    return false;
}

const Tensor *tail_known_input(const Tail *tail, const Node *node, int index) {
    Value *input = node ? node_input(node, index) : NULL;
    if (!input)
        return NULL;
    const Tensor *tensor =
        value_is_constant(input) ? graph_constant(tail->graph, input) : &tail->known.tensors[input->index];
    return tensor && tensor->data && tensor_count(tensor) > 0 ? tensor : NULL;
}

const Tensor *tail_known_operand(const Tail *tail, const Node *node) {
    const Tensor *second = tail_known_input(tail, node, 1);
    return second ? second : tail_known_input(tail, node, 0);
}
