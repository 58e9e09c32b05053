"""Miniature models with the head of each family, spelled as its exporter spells it.

Each gives an Export: the file that a user has, and the same network with outputs of boxes in pixels and
scores, which ONNX Runtime computes. The weights do not depend on the size.
"""

import json
from dataclasses import dataclass, field

import numpy as np
from nets import Net
from onnx import ModelProto, TensorProto, helper

CLASSES = 5
WIDTH = 16


@dataclass
class Export:
    net: Net
    outputs: list
    boxes: str  # [N, 4]: left, top, right, bottom
    scores: str  # [N, classes]
    iou: float
    mean: tuple = (0, 0, 0)
    std: tuple = (255, 255, 255)
    is_bgr: bool = False
    pad: tuple = (114, 114, 114)
    is_centered: bool = True
    is_agnostic: bool = False
    metadata: dict = field(default_factory=dict)

    def model(self) -> ModelProto:
        return self.net.model(self.outputs, self.metadata)


def trunk(net, height, width, levels=3, gain=3.0, x="x"):
    """Gives (name, stride, rows, columns) for strides from 8 up. Sides must be multiples of 32."""
    x = net.silu(net.conv(x, 3, WIDTH, 3, 2, gain=gain))
    maps = []
    for stride in 2 ** np.arange(2, 3 + levels):
        x = net.silu(net.conv(x, WIDTH, WIDTH, 3, 2, gain=1.8))
        maps.append([x, int(stride), -(-height // int(stride)), -(-width // int(stride))])
    nearest = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    maps[2][0] = net.Add(maps[2][0], net.Resize(maps[3][0], "", [1.0, 1, 2, 2], **nearest))
    return maps[1:]


def branch(net, x, channels, bias=0.0, gain=2.0):
    return net.conv(net.silu(net.conv(x, WIDTH, WIDTH, 3)), WIDTH, channels, gain=gain, bias=bias)


def cells(maps, offset):
    """Each cell's position in strides, and its stride."""
    positions = np.vstack([np.indices(size)[::-1].reshape(2, -1).T for _, _, *size in maps]) + float(offset)
    return positions, np.vstack(
        [np.full((rows * columns, 1), float(stride)) for _, stride, rows, columns in maps]
    )


def join(net, maps, channels):
    """From maps to [1, channels, cells]."""
    return net.Concat(*[net.Reshape(x, [1, channels, -1]) for x in maps], axis=2)


def rows_of(net, x):
    return net.Transpose(net.Squeeze(x, [0]))


def corners(net, centers, sides):
    half = net.Mul(sides, 0.5)
    return net.Concat(net.Sub(centers, half), net.Add(centers, half), axis=-1)


def around(net, distances, maps, offset):
    positions, strides = cells(maps, offset)
    return net.Mul(net.Add(net.Mul(distances, [-1.0, -1, 1, 1]), np.tile(positions, 2)), strides)


def yolov8(height, width, bins=16, ending=None, classes=CLASSES, offset=0.5, third=0):
    net = Net([1, 3, height, width])
    maps = trunk(net, height, width)
    logits = join(net, [branch(net, x, classes, -2, gain=0.5) for x, *_ in maps], classes)
    distances = join(net, [branch(net, x, 4 * bins, 2) for x, *_ in maps], 4 * bins)
    if bins > 1:
        shares = net.Softmax(
            net.Transpose(net.Reshape(distances, [1, 4, bins, -1]), perm=[0, 2, 1, 3]), axis=1
        )
        distances = net.Reshape(net.Conv(shares, np.arange(float(bins)).reshape(1, bins, 1, 1)), [1, 4, -1])
    positions, strides = cells(maps, offset)
    near, far = net.Split(distances, axis=1, outputs=2)
    boxes = net.Mul(
        net.Concat(net.Sub(positions.T[None], near), net.Add(positions.T[None], far), axis=1), strides.T
    )
    scores = net.Sigmoid(logits)
    extra = [join(net, [branch(net, x, third) for x, *_ in maps], third)] if third else []
    outputs, iou = [net.Concat(boxes, scores, *[net.Cos(x) if third == 1 else x for x in extra], axis=1)], 0.5
    if ending == "nms":
        iou = 0.375
        outputs = [net.NonMaxSuppression(net.Transpose(boxes, perm=[0, 2, 1]), scores, [100], [iou])]
    if ending in ("best class", "any class"):
        best = net.Cast(net.ArgMax(scores, axis=1), to=TensorProto.FLOAT)
        apart = net.Add(boxes, net.Mul(best, 4096.0)) if ending == "best class" else boxes
        top = net.ReduceMax(scores, axes=[1])
        kept = net.NonMaxSuppression(net.Transpose(apart, perm=[0, 2, 1]), top, [100], [iou])
        outputs = [net.Gather(net.Concat(boxes, top, best, axis=1), net.Gather(kept, 2, axis=1), axis=2)]
        scores = net.Where(net.Equal(scores, top), scores, -1.0)
    if ending == "auxiliary":
        outputs.insert(0, join(net, [branch(net, x, 4 + classes) for x, *_ in maps], 4 + classes))
    if ending == "topk":
        iou = 1
        best = net.TopK(net.ReduceMax(scores, axes=[1], keepdims=0), [10], outputs=2)[1]
        outputs = [net.Gather(outputs[0], best, axis=2)]
    return Export(
        net, outputs, rows_of(net, boxes), rows_of(net, scores), iou, is_agnostic=ending == "any class"
    )


def yolov5(height, width, is_v7=False):
    net = Net([1, 3, height, width])
    levels = []
    for x, stride, rows, columns in trunk(net, height, width):
        raw = net.Reshape(branch(net, x, 3 * (CLASSES + 5), -0.5), [1, 3, CLASSES + 5, rows, columns])
        shift, growth, rest = net.Split(
            net.Sigmoid(net.Transpose(raw, perm=[0, 1, 3, 4, 2])), [2, 2, CLASSES + 1], axis=4, outputs=3
        )
        grid = np.indices((rows, columns))[::-1].transpose(1, 2, 0) - 0.5
        anchors = np.broadcast_to(
            net.random.uniform(1, 4, (1, 3, 1, 1, 2)) * stride, (1, 3, rows, columns, 2)
        )
        centers = net.Mul(net.Add(net.Mul(shift, 2.0), grid), float(stride))
        if is_v7:
            sides = net.Mul(net.Pow(growth, 2.0), 4 * anchors[:, :, :1, :1])
        else:
            sides = net.Mul(net.Pow(net.Mul(growth, 2.0), 2.0), anchors)
        levels.append(net.Reshape(net.Concat(centers, sides, rest, axis=4), [1, -1, CLASSES + 5]))
    output = net.Concat(*levels, axis=1)
    centers, sides, objectness, classes = net.Split(
        net.Squeeze(output, [0]), [2, 2, 1, CLASSES], axis=1, outputs=4
    )
    return Export(net, [output], corners(net, centers, sides), net.Mul(objectness, classes), 0.45)


def yolox(height, width, is_decoded=False):
    net = Net([1, 3, height, width])
    maps = trunk(net, height, width, gain=3 / 255)
    levels = []
    for x, *_ in maps:
        shared = net.silu(net.conv(x, WIDTH, WIDTH, 3))
        box, objectness = net.conv(shared, WIDTH, 4, gain=0.5, bias=0.7), net.conv(shared, WIDTH, 1, gain=3)
        levels.append(net.Concat(box, net.Sigmoid(objectness), net.Sigmoid(branch(net, x, CLASSES)), axis=1))
    output = net.Transpose(join(net, levels, CLASSES + 5), perm=[0, 2, 1])
    positions, strides = cells(maps, 0)
    shift, growth, objectness, classes = net.Split(output, [2, 2, 1, CLASSES], axis=2, outputs=4)
    centers, sides = net.Mul(net.Add(shift, positions), strides), net.Mul(net.Exp(growth), strides)
    if is_decoded:
        output = net.Concat(centers, sides, objectness, classes, axis=2)
    boxes, scores = (
        net.Squeeze(corners(net, centers, sides), [0]),
        net.Squeeze(net.Mul(objectness, classes), [0]),
    )
    return Export(net, [output], boxes, scores, 0.45, std=(1, 1, 1), is_bgr=True, is_centered=False)


def nanodet(height, width, is_plus=False):
    net = Net([1, 3, height, width])
    maps = trunk(net, height, width, 4 if is_plus else 3, gain=1.4)
    raw = [branch(net, x, CLASSES + 32, -1.5, gain=0.5) for x, *_ in maps]
    if is_plus:
        logits, bins = net.Split(join(net, raw, CLASSES + 32), [CLASSES, 32], axis=1, outputs=2)
        scores = net.Sigmoid(logits)
        outputs = [net.Transpose(net.Concat(scores, bins, axis=1), perm=[0, 2, 1])]
    else:
        parts = [net.Split(x, [CLASSES, 32], axis=1, outputs=2) for x in raw]
        flat = [join(net, [net.Sigmoid(x)], CLASSES) for x, _ in parts] + [
            join(net, [x], 32) for _, x in parts
        ]
        outputs = [net.Transpose(x, perm=[0, 2, 1]) for x in flat]
        scores, bins = net.Concat(*flat[:3], axis=2), net.Concat(*flat[3:], axis=2)
    distances = net.MatMul(net.Softmax(net.Reshape(rows_of(net, bins), [-1, 4, 8])), np.arange(8.0))
    boxes = around(net, distances, maps, 0 if is_plus else 0.5)
    normalization = (103.53, 116.28, 123.675), (57.375, 57.12, 58.395)
    return Export(net, outputs, boxes, rows_of(net, scores), 0.6, *normalization, is_bgr=True, pad=(0, 0, 0))


def suppression_in_a_branch(net, boxes, scores, iou):
    nodes = [
        helper.make_node("Constant", [], ["iou"], value_floats=[iou]),
        helper.make_node("NonMaxSuppression", [boxes, scores, net.constant([100]), "iou"], ["kept"]),
    ]
    branch = helper.make_graph(nodes, "branch", [], [helper.make_empty_tensor_value_info("kept")])
    return net.If(True, then_branch=branch, else_branch=branch)


def ssd(height, width, is_torchvision=False, order=(0, 2, 3, 1), is_decoded=True):
    """torchvision's takes one image from 0 to 1, normalises it, and gives pixels. The other gives shares."""
    net = Net([3, height, width] if is_torchvision else [1, 3, height, width])
    x = "x"
    if is_torchvision:
        x = net.Div(
            net.Sub(x, np.reshape([0.4, 0.5, 0.6], (3, 1, 1))), np.reshape([0.5, 0.4, 0.3], (3, 1, 1))
        )
        x = net.Gather(net.Resize(net.Unsqueeze(x, [0]), "", "", [1, 3, height, width], mode="linear"), 0)
        x = net.Concat(net.Unsqueeze(net.Pad(x, [0] * 6), [0]), axis=0)
    offsets, logits, priors = [], [], []
    for level, count in zip(trunk(net, height, width, gain=2, x=x), (2, 3, 1), strict=True):
        for found, numbers in ((offsets, 4), (logits, CLASSES + 1)):
            raw = net.conv(level[0], WIDTH, count * numbers, 3, gain=2)
            found.append(net.Reshape(net.Transpose(raw, perm=order), [1, -1, numbers]))
        centers = np.repeat(cells([level], 0.5)[0], count, axis=0)
        sides = np.tile(net.random.uniform(1, 3, (count, 2)), (len(centers) // count, 1))
        priors.append(np.hstack([centers, sides]) * level[1])
    unit = np.array([1.0] * 4 if is_torchvision else [width, height] * 2, float)
    priors, raw = np.vstack(priors) / unit, net.Concat(*offsets, axis=1)
    shift, growth = net.Split(raw, axis=2, outputs=2)
    centers = net.Add(net.Mul(net.Mul(shift, 0.1), priors[:, 2:]), priors[:, :2])
    boxes = corners(net, centers, net.Mul(net.Exp(net.Div(growth, 5.0)), priors[:, 2:]))
    scores = net.Softmax(net.Concat(*logits, axis=1))
    outputs = [scores, boxes if is_decoded else raw]
    scores = net.Slice(scores, [1], [CLASSES + 1], [2])
    if not is_torchvision:
        decoded = net.Squeeze(net.Mul(boxes, unit), [0]), net.Squeeze(scores, [0])
        return Export(net, outputs, *decoded, 0.45, (127,) * 3, (128,) * 3)
    boxes = net.Min(net.Max(boxes, 0.0), np.array([width, height] * 2, float))
    outputs = [suppression_in_a_branch(net, boxes, net.Transpose(scores, perm=[0, 2, 1]), 0.25)]
    return Export(net, outputs, net.Squeeze(boxes, [0]), net.Squeeze(scores, [0]), 0.25)


def own(height, width, decoded_exit=0):
    """Offramp's own format, with two exits."""
    net = Net([1, 3, "height", "width"])
    maps = trunk(net, height, width, gain=1.4)
    exits = [
        [
            {"stride": stride, "scores": branch(net, x, CLASSES, -2), "boxes": branch(net, x, 4, 1.5)}
            for x, stride, *_ in levels
        ]
        for levels in (maps[:1], maps)
    ]
    levels = exits[decoded_exit]
    distances = net.Relu(rows_of(net, join(net, [level["boxes"] for level in levels], 4)))
    scores = net.Sigmoid(rows_of(net, join(net, [level["scores"] for level in levels], CLASSES)))
    pixels = {"mean": [120, 110, 100], "std": [50, 60, 70], "pad": [10, 20, 30]}
    settings = {
        "head": "ltrb",
        "labels": list("abcde"),
        "input": {"channels": "rgb", "multiple": 32, "size": max(height, width), **pixels},
        "sizes": [64, 96, 160],
        "nms_iou": 0.55,
        "exits": [{"levels": levels} for levels in exits],
    }
    outputs = [level[key] for levels in exits for level in levels for key in ("scores", "boxes")]
    metadata = {"offramp.format": "1", "offramp.model": json.dumps(settings)}
    boxes = around(net, distances, maps[: len(levels)], 0.5)
    return Export(net, outputs, boxes, scores, 0.55, **pixels, is_centered=False, metadata=metadata)
