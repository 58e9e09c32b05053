"""The frozen ResNet-50 of facebook/detr-resnet-50, and the fastest way to run it on each device."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import safe_open
from torch import Tensor, nn
from torchvision.models import resnet50
from torchvision.models.feature_extraction import create_feature_extractor

from .frames import MEAN, STD

TENSOR_PREFIX = "model.backbone.conv_encoder.model."
TAP_CHANNELS = {"layer2": 512, "layer3.1": 1024, "layer3": 1024, "layer4": 2048}

Taps = dict[str, Tensor]
TrunkRunner = Callable[[NDArray[np.uint8]], Taps]


def load_trunk(weights: Path) -> nn.Module:
    trunk: nn.Module = create_feature_extractor(resnet50(), list(TAP_CHANNELS))
    with safe_open(weights, "pt") as file:
        for name, tensor in trunk.state_dict().items():
            if tensor.is_floating_point():
                tensor.copy_(file.get_tensor(TENSOR_PREFIX + name))
    return trunk.eval().requires_grad_(False)


def load_projection(weights: Path) -> Tensor:
    """DETR's own 2048 -> 256 layer: all that its transformer sees of the trunk."""
    with safe_open(weights, "pt") as file:
        projection: Tensor = file.get_tensor("model.input_projection.weight")
    return projection.flatten(1)


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fastest_dtype(device: torch.device) -> torch.dtype:
    """Emulated bf16 is slower than fp32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if native else torch.float32


def normalise(pixels: Tensor) -> Tensor:
    mean, std = torch.tensor((MEAN, STD), device=pixels.device)
    return ((pixels - mean) / std).permute(0, 3, 1, 2)


def trunk_runner(
    weights: Path, device: torch.device, threads: int, calibration: Sequence[NDArray[np.uint8]]
) -> TrunkRunner:
    trunk = load_trunk(weights)
    if device.type == "cpu":
        return openvino_runner(trunk, threads, calibration)
    return pytorch_runner(trunk, device)


def pytorch_runner(trunk: nn.Module, device: torch.device) -> TrunkRunner:
    dtype = fastest_dtype(device)
    trunk.to(device)

    def run(pixels: NDArray[np.uint8]) -> Taps:
        with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
            taps: Taps = trunk(normalise(torch.from_numpy(pixels).to(device)))
        return taps

    return run


def openvino_runner(trunk: nn.Module, threads: int, calibration: Sequence[NDArray[np.uint8]]) -> TrunkRunner:
    """Runs in int8 if the CPU can do so without saturating."""
    os.environ["CI"] = "true"  # Else OpenVINO and NNCF send usage statistics.
    import nncf
    import openvino as ov

    dtype = fastest_dtype(torch.device("cpu"))
    model = ov.convert_model(trunk, example_input=torch.zeros(1, 3, 64, 64), input=[1, 3, -1, -1])
    if torch.cpu.get_capabilities().get("avx512_vnni", False):
        inputs = [normalise(torch.tensor(frame[None])).contiguous().numpy() for frame in calibration]
        model = nncf.quantize(model, nncf.Dataset(inputs), subset_size=len(inputs))
    steps = ov.preprocess.PrePostProcessor(model)
    steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
    steps.input().model().set_layout(ov.Layout("NCHW"))
    steps.input().preprocess().convert_element_type(ov.Type.f32).mean(list(MEAN)).scale(list(STD))
    for index in range(len(TAP_CHANNELS)):
        steps.output(index).postprocess().convert_layout([0, 2, 3, 1])
    settings = {"INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
    request = ov.compile_model(steps.build(), "CPU", settings).create_infer_request()

    def run(pixels: NDArray[np.uint8]) -> Taps:
        batches: dict[str, Tensor] = {}
        # One image at a time keeps the activations in cache.
        for index, image in enumerate(pixels):
            outputs = request.infer(image[None], share_outputs=True).to_tuple()
            for name, output in zip(TAP_CHANNELS, outputs, strict=True):
                if index == 0:
                    batches[name] = torch.empty(len(pixels), *output.shape[1:], dtype=dtype)
                batches[name][index] = torch.from_numpy(output[0])
        return {name: batch.permute(0, 3, 1, 2) for name, batch in batches.items()}

    return run
