"""Seeded single nodes, with every attribute and spelling that opsets 9 to 21 give them.

Each maker takes a Net whose input has `shape`, and gives the names of the outputs. Some of what they make
is not valid ONNX, which the reference then refuses.
"""

import numpy as np
from nets import Net
from onnx import TensorProto, helper, shape_inference
from random_graphs import pick

LARGEST = 2**63 - 1


def between(net, low, high, count=None):
    return net.random.integers(low, high + 1, count).tolist()


def integers(values):
    return np.array(values, np.int64)


def some(net, **attributes):
    """Leaves some out, so that the defaults are tried too."""
    return {name: value for name, value in attributes.items() if net.random.random() < 0.6}


def an_axis(net, rank):
    return between(net, -rank if net.opset >= 11 else 0, rank - 1)


def some_axes(net, rank):
    axes = net.random.permutation(rank)[: between(net, 1, rank)].tolist()
    return [axis - rank * between(net, 0, int(net.opset >= 11)) for axis in axes]


def operand(net, shape):
    """A constant that broadcasts to the shape."""
    own = [pick(net, [1, length]) for length in shape[between(net, 0, len(shape)) :]]
    return np.array(net.random.integers(-8, 9, own) / 2)


def with_axes(net, op_type, axes, since, x="x", **attributes):
    if axes is None:
        return getattr(net, op_type)(x, **attributes)
    if net.opset >= since:
        return getattr(net, op_type)(x, integers(axes), **attributes)
    return getattr(net, op_type)(x, axes=axes, **attributes)


def window(net, size):
    attributes = some(net, strides=between(net, 1, 3, len(size)))
    if net.random.random() < 0.4:
        return attributes | {"auto_pad": pick(net, ["SAME_UPPER", "SAME_LOWER", "VALID"])}
    pads = [between(net, 0, side - 1) for side in size * 2]
    return attributes | some(net, pads=pads, dilations=between(net, 1, 2, len(size)))


def conv(net, shape):
    size, groups = between(net, 1, 3, len(shape) - 2), pick(net, [1, shape[1]])
    outputs = groups * between(net, 1, 3)
    inputs = [net.weights(outputs, shape[1] // groups, *size), *pick(net, [[], [net.weights(outputs)]])]
    return net.Conv("x", *inputs, group=groups, **window(net, size), **some(net, kernel_shape=size))


def pool(net, _):
    size, op_type = between(net, 1, 3, 2), pick(net, ["MaxPool", "AveragePool"])
    attributes = window(net, size) | (some(net, ceil_mode=1) if net.opset >= 10 else {})
    if net.opset < (10 if op_type == "MaxPool" else 19):
        attributes.pop("dilations", None)
    if op_type == "AveragePool":
        attributes |= some(net, count_include_pad=1)
    return getattr(net, op_type)("x", kernel_shape=size, **attributes)


def global_pool(net, _):
    return pick(net, [net.GlobalMaxPool, net.GlobalAveragePool])("x")


def resize(net, shape):
    mode = pick(net, ["nearest", "linear"])
    choices = [1, 1.5, 2, 3] + [0.5, 0.6, 0.75] * (net.opset > 9)
    scales = np.array([1, 1, pick(net, choices), pick(net, choices)], float)
    if net.opset < 11:
        return (net.Upsample if net.opset == 9 else net.Resize)("x", scales, mode=mode)
    transforms = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
    transforms += ["half_pixel_symmetric"] * (net.opset >= 19) + ["tf_half_pixel_for_nn"] * (net.opset < 13)
    attributes = some(
        net,
        mode=mode,
        coordinate_transformation_mode=pick(net, transforms),
        nearest_mode=pick(net, ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]),
    )
    sizes, nothing = integers([*shape[:2], *between(net, 1, 9, 2)]), np.zeros(0) if net.opset < 13 else ""
    by_size = net.random.random() < 0.5
    if net.opset >= 18 and net.random.random() < 0.5:
        axes = attributes["axes"] = pick(net, [[2, 3], [3, 2]])
        scales, sizes = scales[axes], sizes[axes]
        if by_size:
            attributes["keep_aspect_ratio_policy"] = pick(net, ["stretch", "not_larger", "not_smaller"])
    return net.Resize("x", nothing, *([nothing, sizes] if by_size else [scales]), **attributes)


def blocks(net, _):
    if net.random.random() < 0.5:
        return net.SpaceToDepth(net.Tile("x", [1, 1, 2, 2]), blocksize=2)
    mode = some(net, mode="CRD") if net.opset >= 11 else {}
    return net.DepthToSpace(net.Concat("x", net.Neg("x"), "x", net.Abs("x"), axis=1), blocksize=2, **mode)


def by_channel(net, shape):
    gain, bias, mean, variance = net.random.uniform(0.5, 2, (4, shape[1]))
    epsilon, kind = some(net, epsilon=0.1), between(net, 0, 2 if net.opset >= 21 else 1)
    if kind == 0:
        return net.BatchNormalization("x", gain, bias, mean, variance, **epsilon)
    if kind == 1:
        return net.InstanceNormalization("x", gain, bias, epsilon=0.1)
    return net.GroupNormalization("x", gain, bias, num_groups=pick(net, [1, shape[1]]), epsilon=0.1)


def layer_norm(net, shape):
    axis = an_axis(net, len(shape))
    inputs = net.random.uniform(0.5, 2, (between(net, 1, 2), *shape[axis:]))
    return net.LayerNormalization("x", *inputs, axis=axis, epsilon=0.1)


def softmax(net, shape):
    return pick(net, [net.Softmax, net.LogSoftmax])("x", **some(net, axis=an_axis(net, len(shape))))


def function(net, _):
    plain = "Relu Sigmoid Softplus Tanh Abs Neg Sign Ceil Floor Round Reciprocal Sqrt Exp Log Sin Cos Erf"
    choices = {name: {} for name in [*plain.split(), "HardSwish", "Mish", "Identity", "Dropout"]} | {
        "LeakyRelu": {"alpha": 1.5},
        "HardSigmoid": {"alpha": -0.3, "beta": 0.7},
        "Elu": {"alpha": 0.5},
        "Selu": {"alpha": 0.5, "gamma": 2.0},
        "Gelu": {"approximate": "tanh"},
    }
    op_type = pick(net, list(choices))
    return getattr(net, op_type)("x", **some(net, **choices[op_type]))


def clip(net, _):
    bounds = some(net, min=float(between(net, -2, 1)), max=float(between(net, -1, 2)))
    if net.opset < 11:
        return net.Clip("x", **bounds)
    return net.Clip("x", bounds.get("min", ""), bounds.get("max", ""))


def arithmetic(net, shape):
    op_type = pick(net, ["Add", "Sub", "Mul", "Div", "Pow", "PRelu", "Min", "Max", "Sum", "Mean", "Mod"])
    inputs = ["x", operand(net, shape)]
    if op_type in ("Min", "Max", "Sum", "Mean"):
        inputs = [*inputs, operand(net, shape)][: between(net, 1, 3)]
    order = 1 if op_type == "PRelu" else pick(net, [1, -1])
    return getattr(net, op_type)(*inputs[::order], **({"fmod": 1} if op_type == "Mod" else {}))


def whole_numbers(net, shape):
    x, other = net.Cast("x", to=TensorProto.INT64), operand(net, shape).astype(np.int64) | 1
    op_type = pick(net, ["Add", "Sub", "Mul", "Div", "Mod", "Min", "Max"])
    result = getattr(net, op_type)(x, other, **(some(net, fmod=1) if op_type == "Mod" else {}))
    return net.Cast(result, to=pick(net, [TensorProto.UINT8, TensorProto.BOOL, TensorProto.FLOAT]))


def logic(net, shape):
    compare = pick(net, [net.Equal, net.Less, net.LessOrEqual, net.Greater, net.GreaterOrEqual])
    join = pick(net, [net.And, net.Or, net.Xor])
    condition = join(net.Not(compare("x", operand(net, shape))), np.array(operand(net, shape) > 0))
    return net.Where(condition, operand(net, shape), "x")


def product(net, shape):
    weights = net.random.normal(
        0, 1, [*pick(net, [[], [1], [2, 1, 1]]), shape[-1], *pick(net, [[], [1], [3]])]
    )
    return net.MatMul("x", weights) if net.random.random() < 0.7 else net.MatMul("x", net.Transpose("x"))


def gemm(net, shape):
    attributes = some(net, transA=1, transB=1, alpha=0.5, beta=-2.0)
    rows, depth = shape[::-1] if "transA" in attributes else shape
    weights = net.weights(depth, 3)
    bias = [operand(net, [rows, 3])] if net.opset < 11 or net.random.random() < 0.7 else []
    return net.Gemm("x", weights.T if "transB" in attributes else weights, *bias, **attributes)


def reduction(net, shape):
    op_type = "Reduce" + pick(net, ["Sum", "Mean", "Prod", "Min", "Max", "L1", "L2", "SumSquare"])
    since = 13 if op_type == "ReduceSum" else 18
    attributes = some(net, keepdims=0) | (some(net, noop_with_empty_axes=1) if net.opset >= since else {})
    return with_axes(net, op_type, pick(net, [None, some_axes(net, len(shape))]), since, **attributes)


def position(net, shape):
    attributes = some(net, axis=an_axis(net, len(shape)), keepdims=0)
    attributes |= some(net, select_last_index=1) if net.opset >= 12 else {}
    return pick(net, [net.ArgMin, net.ArgMax])("x", **attributes)


def running_sum(net, shape):
    return net.CumSum("x", an_axis(net, len(shape)), **some(net, exclusive=1, reverse=1))


def view(net, shape):
    kind = between(net, 0, 3)
    if kind == 0:
        return net.Reshape("x", pick(net, [[-1], [0, -1], [-1, 1, shape[-1]], shape[::-1]]))
    if kind == 1:
        return net.Flatten("x", **some(net, axis=pick(net, [len(shape), an_axis(net, len(shape))])))
    axes = some_axes(net, len(shape) + 1)[:1]
    wider = with_axes(net, "Unsqueeze", axes, 13)
    return wider if kind == 2 else with_axes(net, "Squeeze", pick(net, [None, axes]), 13, wider)


def rearrangement(net, shape):
    kind = between(net, 0, 2)
    if kind == 0:
        return net.Transpose("x", **some(net, perm=net.random.permutation(len(shape)).tolist()))
    if kind == 1:
        return net.Tile("x", between(net, 0, 2, len(shape)))
    return net.Expand("x", [2, *[pick(net, [1, 3 if length == 1 else length]) for length in shape]])


def concat(net, shape):
    return net.Concat("x", net.Neg("x"), "x", axis=an_axis(net, len(shape)))


def split(net, shape):
    axis = an_axis(net, len(shape))
    first = between(net, 0, shape[axis])
    lengths = [first, shape[axis] - first]
    if net.random.random() < 0.4:
        return net.Split("x", axis=axis, outputs=2, **({"num_outputs": 2} if net.opset >= 18 else {}))
    if net.opset >= 13:
        return net.Split("x", lengths, axis=axis, outputs=2)
    return net.Split("x", split=lengths, axis=axis, outputs=2)


def cut(net, shape):
    axes = some_axes(net, len(shape))
    steps = [pick(net, [1, 1, 2, 3, -1, -2] if net.opset > 9 else [1]) for _ in axes]
    starts = between(net, -6, 6, len(axes))
    ends = [pick(net, [between(net, -6, 6), LARGEST * np.sign(step).item()]) for step in steps]
    if net.opset == 9:
        return net.Slice("x", starts=starts, ends=ends, **some(net, axes=axes))
    return net.Slice("x", starts, ends, pick(net, ["", axes]), steps)


def pad(net, shape):
    mode = pick(net, ["constant", "edge", "reflect"] + ["wrap"] * (net.opset >= 19))
    axes = some_axes(net, len(shape)) if net.opset >= 18 and net.random.random() < 0.5 else None
    pads = between(net, pick(net, [0, -1]), 2, 2 * len(axes or shape))
    if net.opset < 11:
        return net.Pad("x", pads=pads, mode=mode, **some(net, value=1.5))
    return net.Pad("x", pads, pick(net, ["", 1.5]), *([axes] if axes else []), mode=mode)


def gather(net, shape):
    axis = an_axis(net, len(shape))
    op_type = pick(net, ["Gather", "GatherElements"])
    own = (
        between(net, 0, 2, between(net, 0, 2)) if op_type == "Gather" else np.maximum(np.array(shape) - 1, 1)
    )
    length = max(shape[axis], 1)
    return getattr(net, op_type)("x", np.array(net.random.integers(-length, length, own)), axis=axis)


def scatter(net, shape):
    depth = between(net, 1, len(shape))
    indices = integers([[between(net, -length, length - 1) if length else 0 for length in shape[:depth]]])
    return net.ScatterND("x", indices, net.random.normal(0, 1, [1, *shape[depth:]]))


def generate(net, _):
    bounds = some(net, start=between(net, -5, 5), end=between(net, -5, 5)) if net.opset >= 15 else {}
    counted = net.Range(net.Size("x"), between(net, -3, 9), pick(net, [-3, -1, 2]))
    return [net.Shape("x", **bounds), net.ConstantOfShape(net.Shape("x")), counted]


def quantize(net, shape):
    axis = an_axis(net, len(shape))
    own, attributes = ([shape[axis]], {"axis": axis}) if net.opset >= 13 and between(net, 0, 1) else ([], {})
    zero = np.array(net.random.integers(0, 100, own), pick(net, [np.uint8, np.int8]))
    scale = np.array(2.0 ** net.random.integers(-6, 1, own))
    if net.random.random() < 0.5:
        return net.QuantizeLinear("x", scale, *pick(net, [[], [zero]]), **attributes)
    levels = net.Cast(net.Abs("x"), to=TensorProto.UINT8 if zero.dtype == np.uint8 else TensorProto.INT8)
    return net.DequantizeLinear(levels, scale, *pick(net, [[], [zero]]), **attributes)


ON_MAPS = [conv, pool, global_pool, resize, blocks, by_channel]
MAKERS = [
    *ON_MAPS,
    *[
        layer_norm,
        softmax,
        function,
        clip,
        arithmetic,
        whole_numbers,
        logic,
        product,
        gemm,
        reduction,
        position,
    ],
    *[running_sum, view, rearrangement, concat, split, cut, pad, gather, scatter, generate, quantize],
]


def between_layers(net, shape, outputs):
    """The engine runs some operators in another way there, or folds them into a layer."""
    for node in net.nodes:
        node.input[:] = ["map" if name == "x" else name for name in node.input]
    same = net.constant(np.eye(shape[1]).reshape(shape[1], shape[1], 1, 1))
    net.nodes.insert(0, helper.make_node("Conv", ["x", same], ["map"]))
    port = shape_inference.infer_shapes(net.model(outputs)).graph.output[0].type.tensor_type
    dims = [dim.dim_value for dim in port.shape.dim]
    if port.elem_type != TensorProto.FLOAT or len(dims) != 4 or dims[0] != 1 or min(dims) < 1:
        return outputs
    size = min(*dims[2:], 2)
    return [net.Conv(outputs[0], net.weights(3, dims[1], size, size)), *outputs[between(net, 0, 1) :]]


def random_node(maker, seed):
    """Gives a model and its input, which is of halves so that there are ties."""
    random = np.random.default_rng(seed)
    rank = 2 if maker is gemm else 4 if maker in ON_MAPS or seed % 3 == 0 else random.integers(1, 5)
    shape = random.integers(1, 6, rank - (maker is conv and seed % 4 == 0)).tolist()
    if maker in ON_MAPS or rank == 4:
        shape[0] = 1
    elif seed % 8 == 0:
        shape[random.integers(rank)] = 0
    net = Net(shape, seed, int(random.integers(9, 22)))
    outputs = maker(net, shape)
    outputs = [outputs] if isinstance(outputs, str) else outputs
    if len(shape) == 4 and seed % 2:
        outputs = between_layers(net, shape, outputs)
    x = np.array(random.integers(-8, 9, shape) / 2, np.float32)
    return net.model(outputs), x
