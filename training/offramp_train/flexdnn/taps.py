"""Where a classifier's branches go: after each convolution, as in the paper.

libofframp's taps, which elasticize uses, would give only the ends of residual blocks.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import onnx

from .graph import ancestors, value_shapes

# What may follow a convolution and still belong to its layer: normalisation, activation and a residual.
FINISHING_OPS = frozenset(
    {"Add", "BatchNormalization", "Clip", "Div", "Elu", "Erf", "Gelu", "HardSigmoid", "HardSwish", "Identity"}
    | {"LeakyRelu", "Mish", "Mul", "PRelu", "Relu", "Selu", "Sigmoid", "Softplus", "Sub", "Tanh"}
)


@dataclass(frozen=True)
class Tap:
    """A feature map, with its shape for the input that it was found with."""

    name: str
    channels: int
    height: int
    width: int
    macs: int  # Of every convolution that it depends on.


def convolution_taps(model: onnx.ModelProto, height: int, width: int) -> list[Tap]:
    """The map after each convolution and its normalisation, activation and residual, in running order."""
    nodes, shapes = list(model.graph.node), value_shapes(model, height, width)
    readers = defaultdict(list)
    for node in nodes:
        for name in node.input:
            readers[name].append(node)

    def finished(name: str) -> str:
        while readers[name] and all(node.op_type in FINISHING_OPS for node in readers[name]):
            name = readers[name][-1].output[0]
        return name

    macs = {
        node.output[0]: int(np.prod(shapes[node.input[1]]) * np.prod(shapes[node.output[0]][2:]))
        for node in nodes
        if node.op_type == "Conv" and node.input[1] in shapes and len(shapes.get(node.output[0], ())) == 4
    }
    # A convolution on one cell belongs to a gate or a head.
    tapped = {finished(name) for name in macs if np.prod(shapes[name][2:]) > 1}
    taps = []
    for name in (node.output[0] for node in nodes):
        if name in tapped and name in shapes:
            _, channels, rows, columns = shapes[name]
            cost = sum(macs.get(node.output[0], 0) for node in ancestors(nodes, [name]))
            taps.append(Tap(name, channels, rows, columns, cost))
    return taps
