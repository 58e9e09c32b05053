"""OpenVINO, with NNCF's int8."""

import logging
from pathlib import Path

import onnx
import openvino

from peers.cache import cached
from peers.graphs import decoding_nodes
from peers.runtime import Loaded, Request


def quantise(request: Request, preset: str, target: Path) -> None:
    import nncf  # It takes seconds to load.

    nncf.set_log_level(logging.ERROR)
    model = openvino.Core().read_model(request.graph)
    decoding = {name for node in decoding_nodes(onnx.load(request.graph).graph) for name in node.output}
    ignored = [op.get_friendly_name() for op in model.get_ops() if decoding & op.output(0).get_names()]
    int8 = nncf.quantize(
        model,
        nncf.Dataset(list(request.inputs)),
        preset=nncf.QuantizationPreset(preset),
        subset_size=len(request.inputs),
        ignored_scope=nncf.Scope(names=ignored, validate=False),
        # Correcting biases is slow, and changes no run's time.
        advanced_parameters=nncf.AdvancedQuantizationParameters(disable_bias_correction=True),
    )
    openvino.save_model(int8, target, compress_to_fp16=False)


def quantised(request: Request, preset: str) -> Path:
    file = request.graph.with_name(f"openvino-{preset}.xml")
    return cached(file, lambda path: quantise(request, preset, path))


def load(request: Request) -> Loaded:
    file, float_type = request.graph, request.setting
    if request.precision == "int8":
        preset, float_type = request.setting.split(", ")
        file = quantised(request, preset)
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": request.threads,
        "INFERENCE_PRECISION_HINT": float_type,
    }
    inference = openvino.Core().compile_model(file, "CPU", settings).create_infer_request()
    inference.set_input_tensor(openvino.Tensor(request.buffer, shared_memory=True))
    return Loaded(
        openvino.get_version().split("-")[0],
        lambda: inference.infer(share_outputs=True),
        lambda: [tensor.data for tensor in inference.output_tensors],
    )
