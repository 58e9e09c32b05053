"""Somebody else's ONNX network as a frozen trunk: where it can be tapped, and running it that far."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import helper
from torch import Tensor

from .model_file import load

# What may follow a convolution and still belong to its layer: normalisation, activation and a residual.
FINISHING_OPS = frozenset(
    {"Add", "BatchNormalization", "Clip", "Div", "Elu", "Erf", "Gelu", "HardSigmoid", "HardSwish", "Identity"}
    | {"LeakyRelu", "Mish", "Mul", "PRelu", "Relu", "Selu", "Sigmoid", "Softplus", "Sub", "Tanh"}
)
# Shape inference needs the values of no tensor larger than this.
LARGEST_SHAPE_CONSTANT = 64

Pixels = NDArray[np.uint8]
Triple = tuple[float, float, float]


@dataclass(frozen=True)
class Tap:
    """A feature map, with its shape for the input that it was found with."""

    name: str
    channels: int
    height: int
    width: int
    macs: int  # Of every convolution that it depends on.


def load_model(path: Path) -> onnx.ModelProto:
    model = load(path)
    image_input(model.graph)
    return model


def image_input(graph: onnx.GraphProto) -> onnx.ValueInfoProto:
    constants = {tensor.name for tensor in graph.initializer}
    inputs: list[onnx.ValueInfoProto] = [value for value in graph.input if value.name not in constants]
    dims = inputs[0].type.tensor_type.shape.dim if len(inputs) == 1 else []
    if len(dims) != 4 or dims[1].dim_value not in (0, 3):
        raise ValueError("the model's input is not one image of shape [batch, 3, height, width]")
    return inputs[0]


def exported_shape(graph: onnx.GraphProto) -> tuple[int, int] | None:
    """The input's height and width, unless they are free."""
    height, width = (dim.dim_value for dim in image_input(graph).type.tensor_type.shape.dim[2:])
    return (height, width) if height > 0 and width > 0 else None


def ancestors(nodes: Sequence[onnx.NodeProto], values: Iterable[str]) -> list[onnx.NodeProto]:
    """The nodes that the values depend on, in running order."""
    needed, kept = set(values), []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            needed.update(node.input)
            kept.append(node)
    return kept[::-1]


def with_graph(model: onnx.ModelProto, graph: onnx.GraphProto) -> onnx.ModelProto:
    return helper.make_model(
        graph, opset_imports=model.opset_import, ir_version=model.ir_version, functions=model.functions
    )


def image_like(graph: onnx.GraphProto, height: int | str, width: int | str) -> onnx.ValueInfoProto:
    image = image_input(graph)
    return helper.make_tensor_value_info(image.name, image.type.tensor_type.elem_type, (1, 3, height, width))


def value_shapes(model: onnx.ModelProto, height: int, width: int) -> dict[str, tuple[int, ...]]:
    """The shape of every value that can be inferred for one image. Unknown lengths are 0."""
    # Weights go in as inputs, since inference would otherwise copy them twice.
    small = [tensor for tensor in model.graph.initializer if np.prod(tensor.dims) <= LARGEST_SHAPE_CONSTANT]
    inputs = [image_like(model.graph, height, width)] + [
        helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
        for tensor in model.graph.initializer
    ]
    skeleton = with_graph(model, helper.make_graph(model.graph.node, "skeleton", inputs, [], small))
    graph = onnx.shape_inference.infer_shapes(skeleton, data_prop=True).graph
    return {
        value.name: tuple(dim.dim_value for dim in value.type.tensor_type.shape.dim)
        for value in (*graph.input, *graph.value_info)
    }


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


def cut(
    model: onnx.ModelProto, outputs: Sequence[str], added: Sequence[onnx.NodeProto] = ()
) -> onnx.ModelProto:
    """Only what the outputs need, of the model's nodes and of those added. The input's sides are free."""
    nodes = ancestors([*model.graph.node, *added], outputs)
    used = {name for node in nodes for name in node.input}
    graph = helper.make_graph(
        nodes,
        model.graph.name,
        [image_like(model.graph, "height", "width")],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [tensor for tensor in model.graph.initializer if tensor.name in used],
    )
    return with_graph(model, graph)


class FrozenTrunk:
    """Runs a model from `cut` in OpenVINO on RGB pixels, in int8 if the CPU can do so without saturating."""

    def __init__(
        self, trunk: onnx.ModelProto, mean: Triple, std: Triple, calibration: Sequence[Pixels], threads: int
    ) -> None:
        os.environ["CI"] = "true"  # Else OpenVINO and NNCF send usage statistics.
        import nncf
        import openvino as ov

        self.names = [output.name for output in trunk.graph.output]
        model = ov.Core().read_model(trunk.SerializeToString())
        if calibration and torch.cpu.get_capabilities().get("avx512_vnni", False):
            inputs = [
                np.ascontiguousarray(((frame[None] - mean) / std).transpose(0, 3, 1, 2), np.float32)
                for frame in calibration
            ]
            model = nncf.quantize(model, nncf.Dataset(inputs), subset_size=len(inputs))
        steps = ov.preprocess.PrePostProcessor(model)
        steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
        steps.input().model().set_layout(ov.Layout("NCHW"))
        steps.input().preprocess().convert_element_type(ov.Type.f32).mean(list(mean)).scale(list(std))
        for index in range(len(self.names)):
            steps.output(index).postprocess().convert_layout([0, 2, 3, 1])
        settings = {"INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
        self.request = ov.compile_model(steps.build(), "CPU", settings).create_infer_request()

    def __call__(self, pixels: Pixels, dtype: torch.dtype = torch.float32) -> dict[str, Tensor]:
        """From [image, row, column, RGB] to each output's NCHW maps, laid out channels last."""
        batches: dict[str, Tensor] = {}
        # One image at a time keeps the activations in cache.
        for index, image in enumerate(pixels):
            outputs = self.request.infer(image[None], share_outputs=True).to_tuple()
            for name, output in zip(self.names, outputs, strict=True):
                if index == 0:
                    batches[name] = torch.empty(len(pixels), *output.shape[1:], dtype=dtype)
                batches[name][index] = torch.from_numpy(output[0])
        return {name: batch.permute(0, 3, 1, 2) for name, batch in batches.items()}
