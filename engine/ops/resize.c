// Resize and Upsample, nearest and linear.
#include <math.h>
#include <string.h>

#include "engine/ops/family.h"

typedef enum {
    HALF_PIXEL,
    HALF_PIXEL_SYMMETRIC,
    PYTORCH_HALF_PIXEL,
    ALIGN_CORNERS,
    ASYMMETRIC,
    TF_HALF_PIXEL
} Transform;
typedef enum { PREFER_FLOOR, PREFER_CEIL, FLOOR, CEIL, BY_SCALE } Rounding;
typedef enum { STRETCH, NOT_LARGER, NOT_SMALLER } Policy;

typedef struct {
    int is_linear, transform, rounding;
    Shape in, out;
    float scales[SHAPE_MAX_RANK];
} Resizing;

// `names` ends with NULL.
static OfframpStatus choose(const OpCall *call, const char *attribute, const char *const *names,
                            int *choice) {
    const char *name = node_text(call->node, attribute, names[*choice]);
    for (*choice = 0; names[*choice]; ++*choice)
        if (!strcmp(names[*choice], name))
            return OFFRAMP_OK;
    return OP_UNSUPPORTED("Offramp lacks its %s \"%s\"", attribute, name);
}

static OfframpStatus read_modes(const OpCall *call, Resizing *resizing) {
    static const char *const transforms[] = {"half_pixel",
                                             "half_pixel_symmetric",
                                             "pytorch_half_pixel",
                                             "align_corners",
                                             "asymmetric",
                                             "tf_half_pixel_for_nn",
                                             NULL};
    static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", NULL};
    const bool is_old = call->opset < 11 || node_is(call->node, "Upsample");
    resizing->transform = is_old ? ASYMMETRIC : HALF_PIXEL;
    TRY(choose(call, "mode", (const char *[]){"nearest", "linear", NULL}, &resizing->is_linear));
    TRY(choose(call, "coordinate_transformation_mode", transforms, &resizing->transform));
    TRY(choose(call, "nearest_mode", roundings, &resizing->rounding));
    resizing->rounding = is_old ? BY_SCALE : resizing->rounding;
    return node_integer(call->node, "antialias", 0) ? OP_UNSUPPORTED("Offramp lacks its antialiasing")
                                                    : OFFRAMP_OK;
}

static OfframpStatus apply_sizes(const OpCall *call, const int64_t *sizes, const int *axes, int count,
                                 Resizing *resizing) {
    int policy = STRETCH;
    TRY(choose(call, "keep_aspect_ratio_policy",
               (const char *[]){"stretch", "not_larger", "not_smaller", NULL}, &policy));
    float common = policy == NOT_LARGER ? INFINITY : 0;
    for (int i = 0; i < count; i++) {
        const float scale = resizing->scales[axes[i]] = (float)sizes[i] / (float)resizing->in.dims[axes[i]];
        resizing->out.dims[axes[i]] = sizes[i];
        common = policy == NOT_LARGER ? MIN(common, scale) : MAX(common, scale);
    }
    for (int i = 0; policy != STRETCH && i < count; i++) {
        resizing->scales[axes[i]] = common;
        resizing->out.dims[axes[i]] = integer_from_real(roundf(common * (float)resizing->in.dims[axes[i]]));
    }
    return OFFRAMP_OK;
}

static OfframpStatus find_resizing(const OpCall *call, Resizing *resizing) {
    const Shape *in = &call->inputs[0]->shape;
    *resizing = (Resizing){.in = *in, .out = *in, .scales = {1, 1, 1, 1, 1, 1, 1, 1}};
    TRY(read_modes(call, resizing));
    const IntegerList named = op_integers(call, -1, "axes"), sizes = op_integers(call, 3, "sizes");
    int axes[SHAPE_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    TRY(op_axes(named, in->rank, axes));
    const int count = named.count ? named.count : in->rank;
    if (count > 0 && sizes.count == count)
        return apply_sizes(call, sizes.items, axes, count, resizing);

    // Opset 11 put a region of interest before the scales, and until opset 9 they were an attribute.
    const Tensor *given = op_input(call, call->node->input_count > 2 ? 2 : 1);
    const Attribute *listed = node_attribute(call->node, "scales");
    const float *scales = listed && listed->count == count ? listed->floats : NULL;
    if (given && type_is_real(given->type) && tensor_count(given) == count)
        scales = given->data;
    if (!scales || count == 0)
        return OP_INVALID("it needs a scale or a size for each of %d axes", count);
    for (int i = 0; i < count; i++) {
        resizing->scales[axes[i]] = scales[i];
        resizing->out.dims[axes[i]] = integer_from_real(floorf(scales[i] * (float)in->dims[axes[i]]));
    }
    return OFFRAMP_OK;
}

static OfframpStatus infer(const OpCall *call) {
    if (!type_is_real(call->inputs[0]->type) || tensor_count(call->inputs[0]) == 0)
        return OP_UNSUPPORTED("its input is empty or not of real numbers");
    Resizing resizing;
    TRY(find_resizing(call, &resizing));
    op_set_output(call, call->inputs[0]->type, resizing.out);
    return OFFRAMP_OK;
}

// In floats, as other runtimes do it: the rounding decides which neighbour is nearest.
static float source_position(const Resizing *resizing, int axis, float index) {
    const float in = (float)resizing->in.dims[axis], out = (float)resizing->out.dims[axis];
    const float scale = resizing->scales[axis], centred = (index + 0.5F) / scale - 0.5F;
    switch (resizing->transform) {
    case HALF_PIXEL_SYMMETRIC:
        return centred + in / 2 * (1 - out / (scale * in));
    case PYTORCH_HALF_PIXEL:
        return out > 1 ? centred : 0;
    case ALIGN_CORNERS:
        return out > 1 ? index * (in - 1) / (out - 1) : 0;
    case ASYMMETRIC:
        return index / scale;
    case TF_HALF_PIXEL:
        return (index + 0.5F) / scale;
    default:
        return centred;
    }
}

static float round_position(Rounding rounding, float position) {
    if (rounding == PREFER_FLOOR || rounding == CEIL)
        return ceilf(rounding == CEIL ? position : position - 0.5F);
    return floorf(rounding == FLOOR ? position : position + 0.5F);
}

static ResizeSample sample_at(const Resizing *resizing, int axis, int64_t index) {
    const int last = (int)resizing->in.dims[axis] - 1;
    if (resizing->scales[axis] == 1 && resizing->out.dims[axis] == last + 1)
        return (ResizeSample){(int)index, (int)index, 0};
    const float position = fminf(fmaxf(source_position(resizing, axis, (float)index), 0), (float)last);
    // Opset 10 does not say which is nearest. ONNX Runtime rounds up where it shrinks.
    const Rounding by_scale = resizing->scales[axis] < 1 ? CEIL : FLOOR;
    const Rounding nearest = resizing->rounding == BY_SCALE ? by_scale : (Rounding)resizing->rounding;
    const int low = MIN((int)round_position(resizing->is_linear ? FLOOR : nearest, position), last);
    return resizing->is_linear ? (ResizeSample){low, MIN(low + 1, last), position - (float)low}
                               : (ResizeSample){low, low, 0};
}

ResizeSample resize_sample(const OpCall *call, int axis, int64_t index) {
    Resizing resizing;
    return find_resizing(call, &resizing) == OFFRAMP_OK ? sample_at(&resizing, axis, index)
                                                        : (ResizeSample){0};
}

// Adds `share` of a resized block to `out`.
static void add_resized(const Resizing *resizing, int axis, const float *in, float share, float *out) {
    const int rank = resizing->in.rank;
    const int64_t in_step = shape_product(&resizing->in, axis + 1, rank);
    const int64_t out_step = shape_product(&resizing->out, axis + 1, rank);
    for (int64_t i = 0; i < resizing->out.dims[axis]; i++) {
        const ResizeSample sample = sample_at(resizing, axis, i);
        for (int side = 0; side < (sample.weight > 0 ? 2 : 1); side++) {
            const float *from = in + (side ? sample.high : sample.low) * in_step;
            const float weight = share * (side ? sample.weight : 1 - sample.weight);
            if (axis + 1 == rank)
                out[i] += weight * *from;
            else
                add_resized(resizing, axis + 1, from, weight, out + i * out_step);
        }
    }
}

static void run(const OpCall *call) {
    Resizing resizing;
    memset(call->outputs[0].data, 0, tensor_bytes(&call->outputs[0]));
    if (find_resizing(call, &resizing) == OFFRAMP_OK)
        add_resized(&resizing, 0, call->inputs[0]->data, 1, call->outputs[0].data);
}

const Op resize_ops[] = {
    {"Resize", 1, .shape_inputs = 0x7 << 1, .infer = infer, .run = run},
    {"Upsample", 1, .shape_inputs = 0x7 << 1, .infer = infer, .run = run},
    {0},
};
