"""Writes the base with its branches as one ONNX file, which has an output for each exit."""

from collections.abc import Mapping

import onnx
from onnx import TensorProto, helper

from ..model_file import metadata_for
from ..onnx_writer import GraphWriter, window
from .base import Base
from .branch import Branch
from .features import first_pool
from .graph import ancestors, image_input, with_graph
from .taps import Tap

# From this version on, constants need not be listed as inputs.
LEAST_IR_VERSION = 4


def write_branch(writer: GraphWriter, tap: Tap, branch: Branch, name: str, is_fp32: bool) -> str:
    writer.nodes.append(first_pool(tap))
    maps, channels = writer.nodes[-1].output[0], tap.channels
    if not is_fp32:
        maps = writer.node("Cast", [maps], f"{name}.widened", to=TensorProto.FLOAT)
    convolutions, weight, bias = branch.served()
    for number, convolution in enumerate(convolutions, 1):
        width, depth, side, _ = convolution.weight.shape
        layer, form = f"{name}.conv{number}", window(side, 1, side // 2)
        writer.conv(layer, maps, layer, convolution.weight, convolution.bias, group=channels // depth, **form)
        maps, channels = (
            writer.node("Relu", [layer], f"{layer}.relu") if convolution.rectified else layer,
            width,
        )
    means = writer.node("Flatten", [writer.node("GlobalAveragePool", [maps], f"{name}.means")], f"{name}.row")
    constants = [writer.weight(f"{name}.weight", weight), writer.weight(f"{name}.bias", bias)]
    return writer.node("Gemm", [means, *constants], f"{name}.scores", transB=1)


def to_onnx(base: Base, branches: Mapping[int, Branch]) -> onnx.ModelProto:
    """`branches` is by tap."""
    writer, graph = GraphWriter(), base.model.graph
    image = image_input(graph)
    element = image.type.tensor_type.elem_type
    exits = [
        (
            write_branch(writer, base.taps[tap], branch, f"exit{number}", element == TensorProto.FLOAT),
            TensorProto.FLOAT,
        )
        for number, (tap, branch) in enumerate(sorted(branches.items()), 1)
    ]
    last = writer.node("Flatten", [base.logits], f"exit{len(exits) + 1}.scores")
    exits.append((last, graph.output[0].type.tensor_type.elem_type))
    joined = helper.make_graph(
        ancestors([*graph.node, *writer.nodes], [name for name, _ in exits]),
        graph.name,
        [image],
        [helper.make_tensor_value_info(name, kind, ("batch", len(base.labels))) for name, kind in exits],
        [*graph.initializer, *writer.initializers.values()],
    )
    model = with_graph(base.model, joined)
    model.ir_version = max(model.ir_version, LEAST_IR_VERSION)
    settings = {
        "head": "classifier",
        "labels": base.labels,
        "input": base.input,
        "sizes": base.sizes,
        "exits": [{"scores": name} for name, _ in exits],
    }
    helper.set_model_props(model, metadata_for(settings))
    return model
