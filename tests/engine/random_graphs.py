"""Seeded random networks, made of the blocks that detectors and mobile classifiers are made of."""

from dataclasses import dataclass, replace

import numpy as np
from nets import Net


@dataclass(frozen=True)
class Map:
    name: str
    channels: int
    height: int
    width: int


def pick(net, choices):
    return choices[net.random.integers(len(choices))]


def activate(net, x):
    return pick(
        net,
        [
            net.Relu,
            net.silu,
            net.silu,
            net.HardSwish,
            net.Identity,
            net.Tanh,
            lambda x: net.LeakyRelu(x, alpha=0.1),
            lambda x: net.Clip(x, 0.0, 6.0),
            lambda x: net.Mul(x, net.HardSigmoid(x, alpha=1 / 6)),
            lambda x: net.Mul(net.Mul(x, net.Add(net.Erf(net.Div(x, 2**0.5)), 1.0)), 0.5),
        ],
    )(x)


def layer(net, x, channels, kernel=1, stride=1, **options):
    name = net.conv(x.name, x.channels, channels, kernel, stride, **options)
    if net.random.random() < 0.3:
        positive = net.random.uniform(0.7, 1.3, (2, channels))
        name = net.BatchNormalization(
            name, positive[0], *net.random.normal(0, 0.1, (2, channels)), positive[1]
        )
    return Map(activate(net, name), channels, -(-x.height // stride), -(-x.width // stride))


def some_channels(net):
    return pick(net, [1, 3, 7, 8, 16, 17, 24, 32, 40, 64, 67, 96])


def some_stride(net, x):
    return pick(net, [1, 1, 2]) if min(x.height, x.width) > 6 else 1


def convolution(net, x):
    kernel = pick(net, [1, 1, 3, 3, 3, 5, (1, 3), (7, 1)])
    return layer(net, x, some_channels(net), kernel, some_stride(net, x), dilation=pick(net, [1, 1, 1, 2]))


def grouped(net, x):
    groups = pick(net, [g for g in (1, 2, 3, 4, 8, x.channels) if x.channels % g == 0])
    return layer(
        net, x, groups * pick(net, [1, 2, 5] if groups < 32 else [1, 2]), pick(net, [1, 3]), groups=groups
    )


def depthwise(net, x):
    return layer(net, x, x.channels, pick(net, [3, 3, 5, 7]), some_stride(net, x), groups=x.channels)


def residual(net, x):
    branch = layer(net, layer(net, x, some_channels(net)), x.channels, pick(net, [1, 3]))
    total = net.Add(*net.random.permutation([x.name, branch.name]).tolist())
    return replace(x, name=pick(net, [net.Relu, net.Identity])(total))


def split_and_concat(net, x):
    lengths = [some_channels(net), some_channels(net)]
    names = net.Split(layer(net, x, sum(lengths)).name, lengths, axis=1, outputs=2)
    parts = [replace(x, name=name, channels=length) for name, length in zip(names, lengths, strict=True)]
    parts += [residual(net, parts[1]), *pick(net, [[], [x], [parts[0]]])]
    joined = net.Concat(*[part.name for part in parts], axis=1)
    return layer(
        net, replace(x, name=joined, channels=sum(part.channels for part in parts)), some_channels(net)
    )


def pyramid_pool(net, x):
    names = [x.name]
    for _ in range(2):
        names.append(net.MaxPool(names[-1], kernel_shape=[5, 5], pads=[2] * 4))
    return replace(x, name=net.Concat(*names, axis=1), channels=3 * x.channels)


def pool(net, x):
    stride = some_stride(net, x)
    attributes = {"kernel_shape": [3, 3], "pads": [1] * 4, "strides": [stride] * 2}
    if net.random.random() < 0.5:
        name = net.MaxPool(x.name, **attributes)
    else:
        name = net.AveragePool(x.name, count_include_pad=pick(net, [0, 1]), **attributes)
    return Map(name, x.channels, -(-x.height // stride), -(-x.width // stride))


def resize(net, x):
    small = layer(net, x, some_channels(net), 3, 2)
    if x.height % 2 or x.width % 2 or net.random.random() < 0.5:
        mode = pick(net, ["half_pixel", "align_corners", "pytorch_half_pixel"])
        sizes = [1, small.channels, x.height, x.width]
        large = net.Resize(small.name, "", "", sizes, mode="linear", coordinate_transformation_mode=mode)
    else:
        large = net.Resize(
            small.name, "", [1.0, 1, 2, 2], coordinate_transformation_mode="asymmetric", nearest_mode="floor"
        )
    return replace(x, name=net.Concat(large, x.name, axis=1), channels=small.channels + x.channels)


def shuffle(net, x):
    half = pick(net, [5, 16, 29])
    joined = net.Concat(layer(net, x, half).name, layer(net, x, half, 3).name, axis=1)
    groups = net.Transpose(net.Reshape(joined, [1, 2, half, x.height, x.width]), perm=[0, 2, 1, 3, 4])
    mixed = net.Reshape(groups, [1, -1, x.height, x.width])
    kept, changed = (net.Slice(mixed, [first], [first + half], [1]) for first in (0, half))
    changed = layer(net, replace(x, name=changed, channels=half), half)
    return replace(x, name=net.Concat(kept, changed.name, axis=1), channels=2 * half)


def squeeze_excite(net, x):
    mean = pick(net, [net.GlobalAveragePool, lambda x: net.ReduceMean(x, axes=[2, 3])])(x.name)
    logits = net.conv(net.Relu(net.conv(mean, x.channels, 8)), 8, x.channels)
    return replace(x, name=net.Mul(x.name, pick(net, [net.Sigmoid, net.HardSigmoid])(logits)))


def attention(net, x):
    heads, depth = pick(net, [1, 2]), pick(net, [4, 9])
    tokens = net.Reshape(net.conv(x.name, x.channels, 4 * heads * depth, gain=0.7), [1, heads, 4 * depth, -1])
    query, key, value = net.Split(tokens, [depth, depth, 2 * depth], axis=2, outputs=3)
    scores = net.Softmax(
        net.Mul(net.MatMul(net.Transpose(query, perm=[0, 1, 3, 2]), key), depth**-0.5), axis=-1
    )
    shape = [1, 2 * heads * depth, x.height, x.width]
    mixed = net.Reshape(net.MatMul(value, net.Transpose(scores, perm=[0, 1, 3, 2])), shape)
    position = net.conv(net.Reshape(value, shape), shape[1], shape[1], 3, groups=shape[1])
    return replace(x, name=net.Add(mixed, position), channels=shape[1])


def layer_norm(net, x, channels):
    gain, bias = net.random.normal(1, 0.1, (2, channels))
    if net.random.random() < 0.5:
        return net.LayerNormalization(x, gain, bias)
    centred = net.Sub(x, net.ReduceMean(x, axes=[-1]))
    deviation = net.Sqrt(net.Add(net.ReduceMean(net.Pow(centred, 2.0), axes=[-1]), 0.1))
    return net.Add(net.Mul(net.Div(centred, deviation), gain), bias)


def normalize(net, x):
    """SSD's, over the channels, and ConvNeXt V2's, over the cells."""
    axes = pick(net, [[1], [2, 3], [1, 3]])
    return replace(x, name=net.Div(x.name, net.Add(net.Mul(net.ReduceL2(x.name, axes=axes), 0.1), 0.5)))


def channels_last_mlp(net, x):
    x = layer(net, x, pick(net, [16, 19]))
    cells = layer_norm(net, net.Transpose(x.name, perm=[0, 2, 3, 1]), x.channels)
    hidden = activate(
        net, net.Add(net.MatMul(cells, net.weights(40, x.channels).T), net.random.normal(0, 0.1, 40))
    )
    back = net.Transpose(net.MatMul(hidden, net.weights(x.channels, 40).T), perm=[0, 3, 1, 2])
    return replace(x, name=net.Add(back, x.name))


def pad_as_tensorflow(net, x):
    groups, stride = pick(net, [1, x.channels]), some_stride(net, x)
    padded = net.Pad(x.name, [0, 0, 0, 1, 0, 0, 2, 1], pick(net, [0.0, 0.0, 0.5]))
    weights = net.weights(x.channels, x.channels // groups, 3, 3)
    name = net.Conv(padded, weights, group=groups, strides=[stride] * 2)
    return Map(activate(net, name), x.channels, -(-x.height // stride), -(-x.width // stride))


def pad_and_crop(net, x):
    padded = Map(net.Pad(x.name, [0, 0, 0, 2, 0, 0, 2, 1]), x.channels, x.height + 2, x.width + 3)
    x = layer(net, padded, some_channels(net), 3)
    return Map(net.Slice(x.name, [1, 0], [-1, -3], [2, 3]), x.channels, x.height - 2, x.width - 3)


BLOCKS = [
    *[convolution] * 4,
    *[depthwise, residual, split_and_concat] * 2,
    *[
        grouped,
        pyramid_pool,
        pool,
        resize,
        shuffle,
        squeeze_excite,
        attention,
        channels_last_mlp,
        pad_and_crop,
        pad_as_tensorflow,
        normalize,
    ],
]


def random_graph(seed):
    """Gives a model with three outputs, from ever deeper layers, and an image for it."""
    random = np.random.default_rng(seed)
    shape = [1, 3, *random.integers(9, 41, 2).tolist()]
    net = Net(shape, seed)
    x = layer(
        net, Map("x", *shape[1:]), pick(net, [8, 16, 19, 32]), pick(net, [3, 3, 7]), pick(net, [1, 2, 2])
    )
    outputs = []
    for _ in range(3):
        for _ in range(2):
            x = pick(net, BLOCKS)(net, x)
        outputs.append(net.conv(x.name, x.channels, some_channels(net)))
    if seed % 3 == 0:
        features = net.Flatten(net.GlobalAveragePool(x.name))
        outputs[2] = net.Gemm(features, net.weights(10, x.channels), net.random.normal(0, 1, 10), transB=1)
    return net.model(outputs), random.integers(0, 256, shape).astype(np.float32)
