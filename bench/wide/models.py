"""Opening, packing and uploading models, by the size of their weights and by their number of layers."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import offramp
import onnx
from fleet.ctl import CTL
from load.node import Node
from offramp_cli import PROGRAM
from onnx import TensorProto, helper, numpy_helper

from . import inputs, meters
from .table import Cost, Row, Table

SIDE, STRIDE = 64, 8
# A layer this wide has a megabyte of weights.
WIDE, NARROW = 167, 8


def classifier(layers: int, channels: int) -> onnx.ModelProto:
    """A chain of residual 3x3 layers with random weights."""
    chance = np.random.default_rng(1)
    nodes: list[onnx.NodeProto] = []
    weights: list[TensorProto] = []

    def add(kind: str, *sources: str, **attributes: list[int]) -> str:
        nodes.append(
            helper.make_node(kind, sources, [f"map{len(nodes)}"], None, None, None, None, **attributes)
        )
        return str(nodes[-1].output[0])

    def weight(*shape: int) -> str:
        values = chance.standard_normal(shape, np.float32) / np.float32(layers * np.prod(shape[1:]))
        weights.append(numpy_helper.from_array(values, f"weight{len(weights)}"))
        return weights[-1].name

    last = add("Conv", "image", weight(channels, 3, STRIDE, STRIDE), strides=[STRIDE] * 2)
    for _ in range(layers):
        last = add(
            "Relu", add("Add", last, add("Conv", last, weight(channels, channels, 3, 3), pads=[1] * 4))
        )
    scores = add(
        "Softmax", add("MatMul", add("Flatten", add("GlobalAveragePool", last)), weight(channels, 10))
    )
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, SIDE, SIDE])
    output = helper.make_tensor_value_info(scores, TensorProto.FLOAT, [1, 10])
    graph = helper.make_graph(nodes, "chain", [image], [output], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


def command(name: str, model: Path, *options: object) -> Cost:
    return meters.best_of(lambda: meters.command(PROGRAM, name, "--model", model, *options))


def pack(model: Path) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        return command("pack", model, "--output", Path(folder, "packed.onnx"))


def serve(model: Path) -> Cost:
    with Node("--model", model) as node:
        return meters.since_start(node)


def upload(model: Path) -> Cost:
    with meters.fresh_node() as node, offramp.Client(node.url) as client:
        return meters.spent(node, lambda: bool(client.put_model("new", model)), meters.with_client(node))


def upload_with_ctl(model: Path) -> Cost:
    with meters.fresh_node() as node:
        return meters.command(CTL, "models", "--node", node.url, "put", "new", model)


USES: dict[str, Callable[[Path], Cost]] = {
    "`inspect`": partial(command, "inspect"),
    "`detect`, one photo": lambda model: command("detect", model, inputs.image(640)),
    "`pack`": pack,
    "`serve`, until ready": serve,
    "Upload from Python, with the node's time": upload,
    "Upload with `offrampctl`, its own time": upload_with_ctl,
}


def rows(channels: int) -> dict[str, Row]:
    def measure(use: Callable[[Path], Cost], layers: int) -> Cost:
        name = f"chain-{layers}-{channels}.onnx"
        return use(inputs.kept(name, lambda path: onnx.save(classifier(layers, channels), path)))

    return {name: partial(measure, use) for name, use in USES.items()}


TABLES = [
    Table("A model's weights", "ms", (2, 20, 200), "{} MB".format, rows(WIDE), job=float),
    Table("A model's layers", "ms", (30, 300, 3000), "{:,}".format, rows(NARROW), job=float),
]
