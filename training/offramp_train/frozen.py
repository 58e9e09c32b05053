"""The fastest way to run a frozen trunk on each device."""

import os
from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from .frames import MEAN, STD
from .layers import Taps

TrunkRunner = Callable[[NDArray[np.uint8]], Taps]


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fastest_dtype(device: torch.device) -> torch.dtype:
    """Emulated bf16 is slower than fp32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if native else torch.float32


def mixed_precision(device: torch.device) -> torch.autocast:
    dtype = fastest_dtype(device)
    return torch.autocast(device.type, dtype, enabled=dtype != torch.float32)


def normalise(pixels: Tensor) -> Tensor:
    mean, std = torch.tensor((MEAN, STD), device=pixels.device)
    return ((pixels - mean) / std).permute(0, 3, 1, 2)


def pytorch_runner(trunk: nn.Module, device: torch.device) -> TrunkRunner:
    trunk.to(device)

    def run(pixels: NDArray[np.uint8]) -> Taps:
        with mixed_precision(device):
            taps: Taps = trunk(normalise(torch.from_numpy(pixels).to(device)))
        return taps

    return run


def openvino_runner(trunk: nn.Module, threads: int, calibration: Sequence[NDArray[np.uint8]]) -> TrunkRunner:
    """Runs in int8 if the CPU can do so without saturating."""
    os.environ["CI"] = "true"  # Else OpenVINO and NNCF send usage statistics.
    import nncf
    import openvino as ov

    dtype = fastest_dtype(torch.device("cpu"))
    example = torch.zeros(1, 3, 64, 64)
    names = list(trunk(example))
    model = ov.convert_model(trunk, example_input=example, input=[1, 3, -1, -1])
    if torch.cpu.get_capabilities().get("avx512_vnni", False):
        inputs = [normalise(torch.tensor(frame[None])).contiguous().numpy() for frame in calibration]
        model = nncf.quantize(model, nncf.Dataset(inputs), subset_size=len(inputs))
    steps = ov.preprocess.PrePostProcessor(model)
    steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
    steps.input().model().set_layout(ov.Layout("NCHW"))
    steps.input().preprocess().convert_element_type(ov.Type.f32).mean(list(MEAN)).scale(list(STD))
    for index in range(len(names)):
        steps.output(index).postprocess().convert_layout([0, 2, 3, 1])
    settings = {"INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
    request = ov.compile_model(steps.build(), "CPU", settings).create_infer_request()

    def run(pixels: NDArray[np.uint8]) -> Taps:
        batches: dict[str, Tensor] = {}
        # One image at a time keeps the activations in cache.
        for index, image in enumerate(pixels):
            outputs = request.infer(image[None], share_outputs=True).to_tuple()
            for name, output in zip(names, outputs, strict=True):
                if index == 0:
                    batches[name] = torch.empty(len(pixels), *output.shape[1:], dtype=dtype)
                batches[name][index] = torch.from_numpy(output[0])
        return {name: batch.permute(0, 3, 1, 2) for name, batch in batches.items()}

    return run
