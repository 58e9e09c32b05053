"""ONNX Runtime, with its own static int8."""

import logging
from pathlib import Path

import onnx
import onnxruntime
from onnxruntime import quantization

from peers.cache import cached
from peers.graphs import decoding_nodes
from peers.runtime import Array, Loaded, Request

PER_CHANNEL_OPSET = 13


class Feed:
    def __init__(self, name: str, inputs: Array) -> None:
        self.feeds = ({name: array} for array in inputs)

    def get_next(self) -> dict[str, Array] | None:
        return next(self.feeds, None)


def quantise(request: Request, target: Path) -> None:
    logging.disable(logging.WARNING)
    onnxruntime.set_default_logger_severity(3)
    model = onnx.load(request.graph)
    if model.opset_import[0].version < PER_CHANNEL_OPSET:
        model = onnx.version_converter.convert_version(model, PER_CHANNEL_OPSET)
    # Unsigned activations with signed weights are what its x86 kernels take.
    quantization.quantize_static(
        model,
        target,
        Feed(model.graph.input[0].name, request.inputs),
        quant_format=quantization.QuantFormat[request.setting],
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
        nodes_to_exclude=[node.name for node in decoding_nodes(model.graph)],
    )


def load(request: Request) -> Loaded:
    file = request.graph
    if request.precision == "int8":
        name = f"onnxruntime-{request.setting}.onnx"
        file = cached(file.with_name(name), lambda path: quantise(request, path))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = request.threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
    binding = session.io_binding()
    binding.bind_cpu_input(session.get_inputs()[0].name, request.buffer)
    for port in session.get_outputs():
        binding.bind_output(port.name)
    return Loaded(
        onnxruntime.__version__, lambda: session.run_with_iobinding(binding), binding.copy_outputs_to_cpu
    )
