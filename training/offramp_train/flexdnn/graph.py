"""Looking into a classifier's ONNX graph, and cutting it."""

from collections.abc import Iterable, Sequence

import numpy as np
import onnx
from onnx import helper

# Shape inference needs the values of no tensor larger than this.
LARGEST_SHAPE_CONSTANT = 64


def image_input(graph: onnx.GraphProto) -> onnx.ValueInfoProto:
    constants = {tensor.name for tensor in graph.initializer}
    inputs: list[onnx.ValueInfoProto] = [value for value in graph.input if value.name not in constants]
    dims = inputs[0].type.tensor_type.shape.dim if len(inputs) == 1 else []
    if len(dims) != 4 or dims[1].dim_value not in (0, 3):
        raise ValueError("the model's input is not one image of shape [batch, 3, height, width]")
    return inputs[0]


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
