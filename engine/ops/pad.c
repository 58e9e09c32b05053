// Pad. A negative amount crops, before any edge is repeated.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/ops/family.h"

typedef enum { CONSTANT, EDGE, REFLECT, WRAP } Mode;

typedef struct {
    Mode mode;
    Shape in, out;
    int64_t before[SHAPE_MAX_RANK];
    int64_t kept[SHAPE_MAX_RANK]; // What cropping leaves of each axis.
    int64_t size;                 // Of an element.
    const void *fill;             // One element.
} Padding;

static OfframpStatus find_padding(const OpCall *call, Padding *padding) {
    static const char *const modes[] = {"constant", "edge", "reflect", "wrap"};
    const Shape *in = &call->inputs[0]->shape;
    const char *mode = node_text(call->node, "mode", modes[CONSTANT]);
    *padding = (Padding){.in = *in, .out = *in, .size = (int64_t)tensor_element_size(call->inputs[0])};
    while (strcmp(modes[padding->mode], mode) != 0)
        if (padding->mode++ == WRAP)
            return OP_UNSUPPORTED("its mode \"%s\" is unknown", mode);
    memcpy(padding->kept, in->dims, sizeof padding->kept);

    const IntegerList pads = op_integers(call, 1, "pads"), named = op_integers(call, 3, "axes");
    int axes[SHAPE_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    TRY(op_axes(named, in->rank, axes));
    const int count = named.count ? named.count : in->rank;
    if (pads.count != 2 * count)
        return OP_INVALID("it has %d amounts for %d axes", pads.count, count);
    for (int i = 0; i < pads.count; i++) {
        if (pads.items[i] < -TENSOR_MAX_ELEMENTS || pads.items[i] > TENSOR_MAX_ELEMENTS)
            return OP_INVALID("it pads by too much");
        padding->out.dims[axes[i % count]] += pads.items[i];
        padding->before[axes[i % count]] = pads.items[i % count];
        padding->kept[axes[i % count]] += MIN(pads.items[i], 0);
    }
    for (int axis = 0; padding->mode != CONSTANT && axis < in->rank; axis++)
        if (padding->kept[axis] < 1)
            return OP_INVALID("it has no edge to repeat, since axis %d is empty", axis);
    return OFFRAMP_OK;
}

static OfframpStatus infer(const OpCall *call) {
    Padding padding;
    TRY(find_padding(call, &padding));
    op_set_output(call, call->inputs[0]->type, padding.out);
    return OFFRAMP_OK;
}

static double constant_of(const OpCall *call) {
    const Tensor *constant = op_input(call, 2);
    if (constant && !constant->data)
        return NAN;
    return constant && tensor_count(constant) ? tensor_at(constant, 0) : node_float(call->node, "value", 0);
}

bool pad_adds_border(const OpCall *call, int before[2], int after[2]) {
    enum { WIDEST = 64 };
    Padding padding;
    if (find_padding(call, &padding) != OFFRAMP_OK || padding.mode != CONSTANT || constant_of(call) != 0 ||
        padding.in.rank != 4)
        return false;
    for (int axis = 0; axis < 4; axis++) {
        const int64_t added = padding.out.dims[axis] - padding.in.dims[axis];
        if (padding.kept[axis] != padding.in.dims[axis] || added > (axis < 2 ? 0 : WIDEST))
            return false;
        before[axis % 2] = (int)padding.before[axis];
        after[axis % 2] = (int)(added - padding.before[axis]);
    }
    return true;
}

// Where an index that may lie outside an axis reads from, or -1 for the constant.
static int64_t source_index(Mode mode, int64_t index, int64_t length) {
    if (index >= 0 && index < length)
        return index;
    if (mode == CONSTANT)
        return -1;
    if (mode == EDGE || length == 1)
        return CLAMP(index, 0, length - 1);
    if (mode == WRAP)
        return (index % length + length) % length;
    return length - 1 - llabs(length - 1 - llabs(index) % (2 * length - 2));
}

static void pad_axis(const Padding *padding, int axis, const char *in, char *out) {
    const int rank = padding->in.rank;
    const int64_t in_bytes = shape_product(&padding->in, axis + 1, rank) * padding->size;
    const int64_t out_count = shape_product(&padding->out, axis + 1, rank), length = padding->kept[axis];
    in += MIN(MAX(-padding->before[axis], 0), padding->in.dims[axis]) * in_bytes;
    for (int64_t i = 0; i < padding->out.dims[axis]; i++) {
        const int64_t index = i - MAX(padding->before[axis], 0),
                      source = source_index(padding->mode, index, length);
        char *to = out + i * out_count * padding->size;
        if (source < 0) {
            elements_fill(to, padding->fill, (size_t)padding->size, out_count);
        } else if (axis + 1 < rank) {
            pad_axis(padding, axis + 1, in + source * in_bytes, to);
        } else {
            const int64_t count = source == index ? MIN(length - index, padding->out.dims[axis] - i) : 1;
            memcpy(to, in + source * in_bytes, (size_t)(count * padding->size));
            i += count - 1;
        }
    }
}

static void run(const OpCall *call) {
    const Tensor *in = call->inputs[0];
    union {
        float real;
        int64_t integer;
    } fill;
    tensor_set(&(Tensor){.type = in->type, .data = &fill}, 0, constant_of(call));
    Padding padding;
    if (find_padding(call, &padding) != OFFRAMP_OK)
        return;
    padding.fill = &fill;
    if (in->shape.rank == 0)
        memcpy(call->outputs[0].data, in->data, tensor_bytes(in));
    else
        pad_axis(&padding, 0, in->data, call->outputs[0].data);
}

const Op pad_ops[] = {
    {"Pad", 1, .shape_inputs = 1 << 1 | 1 << 3, .infer = infer, .run = run},
    {0},
};
