"""Turns a user's model into the graph that suits the peers best: float, of one shape, with one exit."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

LAYERS = {"Conv", "ConvTranspose", "Gemm"}
# Their work depends on the scores, and peers are slow at them or lack them.
SELECTIONS = {"NonMaxSuppression", "NonZero", "TopK", "Loop"}


def external_files(model: Path) -> list[Path]:
    tensors = onnx.load(model, load_external_data=False).graph.initializer
    names = {entry.value for tensor in tensors for entry in tensor.external_data if entry.key == "location"}
    return [model.parent / name for name in sorted(names)]


def needed_for(graph: GraphProto, names: Iterable[str]) -> list[NodeProto]:
    wanted, nodes = set(names), []
    for node in reversed(graph.node):
        if wanted.intersection(node.output):
            wanted.update(node.input)
            nodes.append(node)
    return nodes[::-1]


def keep_outputs(graph: GraphProto, names: list[str]) -> None:
    nodes = needed_for(graph, names)
    used = {name for node in nodes for name in node.input}
    constants = [tensor for tensor in graph.initializer if tensor.name in used]
    given = {tensor.name for tensor in graph.initializer}
    inputs = [port for port in graph.input if port.name not in given]
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, inputs, outputs, constants))


def learned_layers(graph: GraphProto) -> list[NodeProto]:
    """YOLO's decoding has a convolution too, which takes the mean of a softmax."""
    decoding = {node.output[0] for node in graph.node if node.op_type == "Softmax"}
    decoding |= {
        node.output[0] for node in graph.node if node.op_type == "Transpose" and node.input[0] in decoding
    }
    return [node for node in graph.node if node.op_type in LAYERS and node.input[0] not in decoding]


def last_layers(graph: GraphProto) -> list[str]:
    """The outputs of the layers that feed no other."""
    layers = learned_layers(graph)
    feeding = {node.output[0] for node in needed_for(graph, [layer.input[0] for layer in layers])}
    return [layer.output[0] for layer in layers if layer.output[0] not in feeding]


def decoding_nodes(graph: GraphProto) -> list[NodeProto]:
    """What follows the last layers. It mixes pixels with scores, which one int8 scale cannot hold."""
    network = {node.output[0] for node in needed_for(graph, last_layers(graph))}
    return [node for node in graph.node if node.output[0] not in network]


def restore_float_convolutions(graph: GraphProto) -> None:
    """Undoes dynamic quantisation, in which a ConvInteger, a Cast and a Mul stand for one Conv."""
    constants = {tensor.name: tensor for tensor in graph.initializer}
    source = {name: node for node in graph.node for name in node.output}
    for rescale in graph.node:
        cast = source.get(rescale.input[0]) if rescale.op_type == "Mul" else None
        integer = source.get(cast.input[0]) if cast is not None and cast.op_type == "Cast" else None
        if integer is None or integer.op_type != "ConvInteger":
            continue
        (scale_name,) = constants.keys() & source[rescale.input[1]].input
        levels, zero, scale = (
            numpy_helper.to_array(constants[name]).astype(np.float32)
            for name in (integer.input[1], integer.input[3], scale_name)
        )
        weights = numpy_helper.from_array((levels - zero) * scale, integer.output[0] + ".weights")
        graph.initializer.append(weights)
        inputs = [source[integer.input[0]].input[0], weights.name]
        convolution = helper.make_node("Conv", inputs, list(rescale.output), integer.name)
        convolution.attribute.extend(integer.attribute)
        rescale.CopyFrom(convolution)


def widen_halves(graph: GraphProto) -> None:
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    for tensor in [*graph.initializer, *(attribute.t for attribute in attributes)]:
        if tensor.data_type == TensorProto.FLOAT16:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype("f"), tensor.name))
    for attribute in attributes:
        if attribute.name == "to" and attribute.i == TensorProto.FLOAT16:
            attribute.i = TensorProto.FLOAT


def fix_input(graph: GraphProto, width: int, height: int) -> None:
    (port,) = graph.input
    dims = [dim.dim_value for dim in port.type.tensor_type.shape.dim]
    shape = [1, height, width, 3] if dims[-1] == 3 else [1, 3, height, width]
    is_bytes = port.type.tensor_type.elem_type == TensorProto.UINT8
    element = TensorProto.UINT8 if is_bytes else TensorProto.FLOAT
    port.CopyFrom(helper.make_tensor_value_info(port.name, element, shape[-len(dims) :]))


def wanted_outputs(model: ModelProto) -> list[str]:
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    if exits := json.loads(metadata.get("offramp.model", "{}")).get("exits"):
        return [level[part] for level in exits[-1]["levels"] for part in ("scores", "boxes")]
    if any(node.op_type in SELECTIONS for node in model.graph.node):
        return last_layers(model.graph)
    return [port.name for port in model.graph.output]


def write_for_peers(source: Path, width: int, height: int, target: Path) -> None:
    model = onnx.load(source)
    if any(node.op_type in ("QuantizeLinear", "QLinearConv") for node in model.graph.node):
        raise SystemExit("A statically quantised file cannot be compared. Give its float model.")
    restore_float_convolutions(model.graph)
    widen_halves(model.graph)
    keep_outputs(model.graph, wanted_outputs(model))
    fix_input(model.graph, width, height)
    # The basic level folds constants and biases, and leaves standard ONNX.
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(target)
    options.log_severity_level = 3
    # This rewrite suits ONNX Runtime alone, which makes it again when it is timed.
    skipped = ["SliceConcatToSpaceToDepthFusion"]
    onnxruntime.InferenceSession(model.SerializeToString(), options, disabled_optimizers=skipped)
    folded = onnx.load(target)
    for index, node in enumerate(folded.graph.node):
        node.name = f"{node.op_type}{index}"
    imports = [entry for entry in folded.opset_import if entry.domain in ("", "ai.onnx")]
    plain = helper.make_model(folded.graph, opset_imports=imports, ir_version=max(folded.ir_version, 7))
    onnx.save(onnx.shape_inference.infer_shapes(plain), target)
