"""ncnn, on a model that its pnnx converts."""

import importlib.metadata
import subprocess
from pathlib import Path

import ncnn
import numpy as np

from peers.cache import cached
from peers.runtime import Loaded, Request


def convert(request: Request, target: Path) -> None:
    # pnnx writes several more files beside its input.
    link = target.with_name("pnnx-input.onnx")
    link.symlink_to(request.graph)
    subprocess.run(
        [
            str(importlib.metadata.distribution("pnnx").locate_file("pnnx/pnnx")),
            link.name,
            f"inputshape={list(request.buffer.shape)}".replace(" ", ""),
            "fp16=0",
            f"ncnnparam={target.name}",
            f"ncnnbin={target.stem}.bin",
        ],
        cwd=target.parent,
        capture_output=True,
        check=True,
    )
    for made in target.parent.iterdir():
        if made.stem != target.stem:
            made.unlink()


def load(request: Request) -> Loaded:
    file = cached(request.graph.with_name("ncnn.param"), lambda path: convert(request, path))
    net = ncnn.Net()
    net.opt.num_threads = request.threads
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    net.opt.use_bf16_storage = request.precision == "bf16"
    net.opt.use_winograd_convolution = request.setting == "winograd"
    if net.load_param(str(file)) or net.load_model(str(file.with_suffix(".bin"))):
        raise RuntimeError("it cannot load what pnnx made")
    image = ncnn.Mat(request.buffer.reshape(request.buffer.shape[-3:]))
    names = sorted(net.output_names(), key=lambda name: int(name.removeprefix("out")))
    results: list[ncnn.Mat] = []

    def run() -> None:
        with net.create_extractor() as extractor:
            extractor.input("in0", image)
            results[:] = [extractor.extract(name)[1] for name in names]

    return Loaded(ncnn.__version__, run, lambda: [np.array(result) for result in results])
