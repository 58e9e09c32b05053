"""Running a trunk that is not trained: in PyTorch on any device, or faster in OpenVINO on a CPU."""

import os
from collections.abc import Callable, Sequence

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from .devices import mixed_precision
from .frames import MEAN, STD
from .layers import Taps

Pixels = NDArray[np.uint8]
Triple = tuple[float, float, float]
# From [image, row, column, RGB] to each output's NCHW maps.
TrunkRunner = Callable[[Pixels], Taps]


def normalise(pixels: Tensor) -> Tensor:
    mean, std = torch.tensor((MEAN, STD), device=pixels.device)
    return ((pixels - mean) / std).permute(0, 3, 1, 2)


def pytorch_runner(trunk: nn.Module, device: torch.device) -> TrunkRunner:
    trunk.to(device)

    def run(pixels: Pixels) -> Taps:
        with mixed_precision(device):
            taps: Taps = trunk(normalise(torch.from_numpy(pixels).to(device)))
        return taps

    return run


def openvino_runner(
    trunk: nn.Module | onnx.ModelProto,
    calibration: Sequence[Pixels],
    threads: int,
    dtype: torch.dtype = torch.float32,
    mean: Triple = MEAN,
    std: Triple = STD,
) -> TrunkRunner:
    """Runs in int8 if the CPU can do so without saturating. The maps are laid out channels last."""
    os.environ["CI"] = "true"  # Else OpenVINO and NNCF send usage statistics.
    import nncf
    import openvino as ov

    if isinstance(trunk, nn.Module):
        example = torch.zeros(1, 3, 64, 64)
        names = list(trunk(example))
        model = ov.convert_model(trunk, example_input=example, input=[1, 3, -1, -1])
    else:
        names = [output.name for output in trunk.graph.output]
        model = ov.Core().read_model(trunk.SerializeToString())
    if calibration and torch.cpu.get_capabilities().get("avx512_vnni", False):
        normalised = ((frame[None].astype(np.float32) - mean) / std for frame in calibration)
        inputs = [np.ascontiguousarray(frame.transpose(0, 3, 1, 2), np.float32) for frame in normalised]
        model = nncf.quantize(model, nncf.Dataset(inputs), subset_size=len(inputs))
    steps = ov.preprocess.PrePostProcessor(model)
    steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
    steps.input().model().set_layout(ov.Layout("NCHW"))
    steps.input().preprocess().convert_element_type(ov.Type.f32).mean(list(mean)).scale(list(std))
    for index in range(len(names)):
        steps.output(index).postprocess().convert_layout([0, 2, 3, 1])
    settings = {"INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
    request = ov.compile_model(steps.build(), "CPU", settings).create_infer_request()

    def run(pixels: Pixels) -> Taps:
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
