// Bringing any image input to one form: a batch of one, channels first, straight into the first layer.

#include "base/fail.h"
#include "base/numbers.h"
#include "engine/graph/layer.h"
#include "engine/model/model.h"

// An export for a fixed batch also writes it first in the shapes of Reshape and Resize.
static OfframpStatus unbatch_constants(Graph *graph, int64_t batch) {
    for (int i = 0; i < graph->node_count; i++) {
        Node *node = graph->nodes[i];
        const int index = node_is(node, "Reshape") ? 1 : 3;
        if (index == 3 && !node_is(node, "Resize"))
            continue;
        const Tensor *shape = graph_constant(graph, node_input(node, index));
        if (!shape || type_is_real(shape->type) || tensor_count(shape) < 2 ||
            tensor_at(shape, 0) != (double)batch)
            continue;
        Value *single = graph_add_value(graph, "");
        int64_t *dims = region_copy(&graph->region, shape->data, tensor_bytes(shape));
        if (!single || !dims)
            return FAIL_NO_MEMORY();
        dims[0] = 1;
        single->tensor = (Tensor){shape->type, shape->shape, dims};
        node->inputs[index] = single;
    }
    return OFFRAMP_OK;
}

static OfframpStatus fix_shape(Graph *graph, int width, int height, bool *is_free, InputStage *stage) {
    if (graph->input_count != 1)
        return FAIL(OFFRAMP_UNSUPPORTED, "it has %d inputs, and Offramp gives a model one image",
                    graph->input_count);
    Tensor *input = &graph->inputs[0]->tensor;
    const int rank = input->shape.rank;
    if (rank != 3 && rank != 4)
        return FAIL(OFFRAMP_UNSUPPORTED, "its input has %d axes, so it is not an image", rank);
    int64_t *dims = input->shape.dims + rank - 3;
    stage->takes_bytes = input->type == TYPE_UINT8;
    stage->is_channels_last = dims[0] != 3 && dims[2] == 3;
    int64_t *channels = stage->is_channels_last ? dims + 2 : dims,
            *sides = stage->is_channels_last ? dims : dims + 1;
    if (*channels > 0 && *channels != 3)
        return FAIL(OFFRAMP_UNSUPPORTED, "its input does not have the 3 channels of a colour image");
    *channels = 3;
    *is_free = sides[0] <= 0 || sides[1] <= 0;
    sides[0] = sides[0] > 0 ? sides[0] : height;
    sides[1] = sides[1] > 0 ? sides[1] : width;
    if (MAX(sides[0], sides[1]) > MODEL_MAX_SIDE)
        return FAIL(OFFRAMP_TOO_LARGE, "its input is past the limit of %d px a side", MODEL_MAX_SIDE);
    if (rank == 4 && input->shape.dims[0] > 1)
        TRY(unbatch_constants(graph, input->shape.dims[0]));
    if (rank == 4)
        input->shape.dims[0] = 1;
    return OFFRAMP_OK;
}

// A value's only reader, but for those that read its shape. NULL if it has several.
static Node *sole_reader(const Graph *graph, const Value *value) {
    if (value->use_count == 1 && !node_is(value->consumer, "Shape"))
        return value->consumer;
    Node *reader = NULL;
    for (int i = 0; i < graph->node_count; i++)
        for (int j = 0; j < graph->nodes[i]->input_count; j++) {
            if (graph->nodes[i]->inputs[j] != value || node_is(graph->nodes[i], "Shape"))
                continue;
            if (reader)
                return NULL;
            reader = graph->nodes[i];
        }
    return reader;
}

static bool is_planar_image(const Value *value) {
    const Shape *shape = &value->tensor.shape;
    return shape->rank >= 3 && shape->dims[shape->rank - 3] == 3 &&
           shape_product(shape, 0, shape->rank - 3) == 1;
}

// A Pad that crops as much as it adds keeps the shape.
static bool shifts(const Node *pad) {
    const Value *given = node_input(pad, 1);
    const Attribute *listed = node_attribute(pad, "pads");
    const int64_t *amounts = given ? given->tensor.data : listed ? listed->integers : NULL;
    for (int64_t i = 0; amounts && i < (given ? tensor_count(&given->tensor) : listed->count); i++)
        if (amounts[i] != 0)
            return true;
    return false;
}

// Whether a node hands on the same picture. torchvision's detectors unpack, resize and repack their batch.
static bool keeps_picture(const Node *node, const Value *from) {
    const Value *to = node->outputs[0];
    if (node_input(node, 0) != from || to->tensor.type == TYPE_UNKNOWN)
        return false;
    if (node_is(node, "Resize"))
        return is_planar_image(from) && is_planar_image(to);
    if (tensor_count(&to->tensor) != tensor_count(&from->tensor))
        return false;
    if (node_is(node, "Transpose")) {
        const Attribute *order = node_attribute(node, "perm");
        const int last = to->tensor.shape.rank - 1;
        return is_planar_image(to) && order && order->count == last + 1 &&
               order->integers[last - 2] == last && order->integers[last] == last - 1;
    }
    if (node_is(node, "Gather"))
        return to->tensor.shape.rank < from->tensor.shape.rank;
    if (node_is(node, "Cast"))
        return type_is_real(to->tensor.type) ||
               (from->tensor.type == TYPE_UINT8 && type_stored_size(to->tensor.type) > 1);
    if (node_is(node, "Pad"))
        return !shifts(node);
    return node_is_one_of(node, (const char *[]){"Squeeze", "Unsqueeze", "Split", "Concat", NULL});
}

// Follows the input while it stays an image, and makes the last such [1, 3, H, W] the new input. What was
// done to it on the way joins the first layer's weights, and costs no time.
static OfframpStatus cut_input_stage(Graph *graph, InputStage *stage) {
    InputStage passed = *stage;
    Value *value = graph->inputs[0], *image = NULL;
    for (const Node *node;; value = node->outputs[0]) {
        const int rank = value->tensor.shape.rank;
        if (rank == 4 && is_planar_image(value)) {
            image = value;
            *stage = passed;
        }
        if (!(node = sole_reader(graph, value)) || !node->op)
            break;
        const int channel_axis = is_planar_image(value) ? rank - 3 : rank - 1;
        Affine affine = {0};
        if (rank > 0 && value->tensor.shape.dims[channel_axis] == 3)
            TRY(node_affine(node, channel_axis, &graph->region, &affine));
        if (affine.input != value && !keeps_picture(node, value))
            break;
        passed.normalizes |= affine.input && !node_is(node, "BatchNormalization");
        for (int i = 0; affine.input && i < 3; i++) {
            passed.std[i] /= affine.scale[i];
            passed.mean[i] -= affine.shift[i] * passed.std[i];
        }
    }
    if (!image)
        return FAIL(OFFRAMP_UNSUPPORTED, "its input does not reach the first layer as a [1, 3, H, W] image");
    image->producer = NULL;
    image->tensor.type = type_is_real(image->tensor.type) ? image->tensor.type : TYPE_FLOAT;
    graph->inputs[0] = image;
    graph_prune(graph);
    return OFFRAMP_OK;
}

OfframpStatus input_prepare(Graph *graph, int width, int height, bool *is_free, InputStage *stage) {
    *stage = (InputStage){.std = {1, 1, 1}};
    TRY(fix_shape(graph, width, height, is_free, stage));
    TRY(graph_simplify(graph));
    return cut_input_stage(graph, stage);
}
