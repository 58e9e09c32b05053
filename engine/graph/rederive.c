// Lets a graph that was exported at one size run at others.
#include "engine/graph/infer.h"
#include "engine/graph/layer.h"

// The present shape of a convolution's output that was this high and wide at the reference input.
static const Shape *map_that_was(const Inference *inference, int64_t height, int64_t width) {
    const Graph *graph = inference->graph;
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = graph->nodes[i];
        if (!node->layer || node->layer->is_linear)
            continue;
        const Shape *was = &node->outputs[0]->tensor.shape;
        const Shape *now = &inference->tensors[node->outputs[0]->index].shape;
        if (now->rank == 4 && was->dims[2] == height && was->dims[3] == width)
            return now;
    }
    return NULL;
}

// Makes out's dimensions `first` to `end` - 1 hold `count` elements. `innermost` is the last input
// dimension that they come from, or 0 if that has changed. `written` is the shape as the file has it.
static void regrow(const Inference *inference, const int64_t *written, Shape *out, int first, int end,
                   int64_t count, int64_t innermost) {
    for (int i = end - 2; i >= first; i--) {
        const Shape *map = map_that_was(inference, out->dims[i], out->dims[i + 1]);
        const int64_t others = shape_product(out, first, i) * shape_product(out, i + 2, end);
        if (map && others * map->dims[2] * map->dims[3] == count) {
            out->dims[i] = map->dims[2];
            out->dims[i + 1] = map->dims[3];
            return;
        }
    }
    for (int i = first; i < end; i++) {
        const int64_t others = shape_product(out, first, end) / out->dims[i];
        if (written[i] == -1 && count % others == 0) {
            out->dims[i] = count / others;
            return;
        }
    }
    // YOLO12 attends within a fixed number of bands of a map's cells, which it moves to the batch axis.
    if (first == 0 && end == 2 && !innermost && count % out->dims[0] == 0) {
        out->dims[1] = count / out->dims[0];
        return;
    }
    // Cells times anchors, by numbers for each. Anything else stays, and Reshape refuses it.
    const int64_t tail = shape_product(out, first + 1, end);
    if (first + 1 == end || (innermost && innermost % tail == 0))
        out->dims[first] = count / tail;
}

// Pairs runs of input and output dimensions that held equally many elements, and regrows each run. One
// whose input is the same may still change: 10 x 10 cells and 5 x 20 are both 100.
static void rederive_reshape(const Inference *inference, const int64_t *written, const Shape *was,
                             const Shape *now, Shape *out) {
    const Shape frozen = *out;
    int in_first = 0, out_first = 0;
    for (;;) {
        while (in_first < was->rank && was->dims[in_first] == 1 && now->dims[in_first] == 1)
            in_first++;
        while (out_first < frozen.rank && frozen.dims[out_first] == 1)
            out_first++;
        if (in_first == was->rank || out_first == frozen.rank)
            return;
        int in_end = in_first + 1, out_end = out_first + 1;
        int64_t in_count = was->dims[in_first], out_count = frozen.dims[out_first];
        while (in_count != out_count) {
            if (in_count < out_count)
                in_count *= was->dims[in_end++];
            else
                out_count *= frozen.dims[out_end++];
        }
        const int64_t innermost = was->dims[in_end - 1] == now->dims[in_end - 1] ? was->dims[in_end - 1] : 0;
        regrow(inference, written, out, out_first, out_end, shape_product(now, in_first, in_end), innermost);
        in_first = in_end;
        out_first = out_end;
    }
}

// A whole ratio is a pyramid's step. Any other means that the size itself is wanted.
static void rederive_resize(const Shape *was, const Shape *now, Shape *out) {
    for (int i = 0; i < out->rank; i++)
        if (out->dims[i] % was->dims[i] == 0 || was->dims[i] % out->dims[i] == 0)
            out->dims[i] = now->dims[i] * out->dims[i] / was->dims[i];
}

int rederive_size_constant(const Inference *inference, const Node *node, Shape *numbers) {
    const int input = node_is(node, "Reshape") ? 1 : node_is(node, "Resize") ? 3 : -1;
    if (input < 0 || !value_is_constant(node_input(node, input)))
        return -1;
    const Tensor *reference = &node->inputs[0]->tensor;
    const Shape *now = &inference->tensors[node->inputs[0]->index].shape;
    *numbers = node->outputs[0]->tensor.shape;
    // A Resize may give the sizes of only some axes, in any order.
    const Attribute *axes = input == 3 ? node_attribute(node, "axes") : NULL;
    const int count = axes && axes->count ? axes->count : numbers->rank;
    if (reference->shape.rank != now->rank || !tensor_count(reference) ||
        !tensor_count(&node->outputs[0]->tensor) || tensor_count(&node->inputs[input]->tensor) != count)
        return -1;
    if (input == 1)
        rederive_reshape(inference, node->inputs[input]->tensor.data, &reference->shape, now, numbers);
    else
        rederive_resize(&reference->shape, now, numbers);
    const bool is_same =
        shape_equal(&reference->shape, now) && shape_equal(numbers, &node->outputs[0]->tensor.shape);
    const Shape by_axis = *numbers;
    for (int i = 0; axes && i < axes->count; i++)
        numbers->dims[i] = by_axis.dims[axes->integers[i] + (axes->integers[i] < 0 ? by_axis.rank : 0)];
    numbers->rank = count;
    return is_same ? -1 : input;
}
