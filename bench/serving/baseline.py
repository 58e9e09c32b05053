"""Builds and starts baseline.c, with a model for each input shape."""

import math
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import openvino
from offramp_cli import ROOT
from peers import cache, graphs, run_openvino
from peers.runtime import Request
from peers.subject import Subject

STRIDE, BOX_CHANNELS = 32, 64
Shape = tuple[int, int]  # Height and width.


@dataclass(frozen=True)
class Setting:
    preset: str
    float_type: str
    pinned: bool


SETTINGS = [Setting(preset, kind, True) for preset in ("performance", "mixed") for kind in ("f32", "bf16")]


def shape_for(width: int, height: int, size: int) -> Shape:
    """As a node has it: the long side is `size`, and the other is padded only to the model's stride."""
    rows, columns = (math.ceil(side * size / max(width, height) / STRIDE) for side in (height, width))
    return rows * STRIDE, columns * STRIDE


def build() -> Path:
    source, package = Path(__file__).with_name("baseline.c"), Path(openvino.__file__).parent
    (library,) = package.glob("libs/libopenvino_c.so*")
    command: list[str | Path] = [
        "cc",
        "-O3",
        "-march=native",
        "-ffast-math",
        "-D_GNU_SOURCE",
        f"-I{ROOT}",
        source,
        library,
    ]
    command += [f"-I{package / 'include'}", f"-Wl,-rpath,{library.parent}"]
    command += ["-ljansson", "-lmicrohttpd", "-lturbojpeg", "-lyuv", "-lm", "-o"]
    program = cache.folder("baseline") / cache.fingerprint(source, library)
    return cache.cached(program, lambda target: subprocess.run([*command, target], check=True))


def resize_attention(model: openvino.Model, size: int, shape: Shape) -> None:
    """YOLO11's attention has the exported grid in its constants."""
    side, grid = size // STRIDE, [length // STRIDE for length in shape]
    for reshape in [op for op in model.get_ops() if op.get_type_name() == "Reshape"]:
        dims = list(reshape.get_output_shape(0))
        if dims[-2:] == [side, side]:
            dims[-2:] = grid
        elif dims[-1] == side * side:
            dims[-1] = math.prod(grid)
        reshape.input(1).replace_source_output(openvino.op.Constant(np.array(dims)).output(0))


def write_model(subject: Subject, preset: str, shape: Shape, target: Path) -> None:
    """The graph ends at its last layers, because decoding only the cells that pass is faster in C."""
    inputs = np.load(subject.samples)["inputs"]
    request = Request(subject.graph, inputs, inputs[0], "int8", 1, preset)
    whole = openvino.Core().read_model(run_openvino.quantised(request, preset))
    by_name = {name: port for op in whole.get_ops() for port in op.outputs() for name in port.get_names()}
    ends = [by_name[name] for name in graphs.last_layers(onnx.load(subject.graph).graph)]
    # As baseline.c reads them: from the finest level on, boxes before classes. A file may have any order.
    ends.sort(key=lambda port: (-port.get_shape()[3], port.get_shape()[1] != BOX_CHANNELS))
    model = openvino.Model(ends, whole.get_parameters())
    resize_attention(model, subject.size, shape)
    model.get_parameters()[0].set_partial_shape(openvino.PartialShape([1, 3, *shape]))
    model.validate_nodes_and_infer_types()
    steps = openvino.preprocess.PrePostProcessor(model)
    steps.input().tensor().set_element_type(openvino.Type.u8).set_layout(openvino.Layout("NHWC"))
    steps.input().model().set_layout(openvino.Layout("NCHW"))
    steps.input().preprocess().convert_element_type(openvino.Type.f32).scale(255.0)
    openvino.save_model(steps.build(), target, compress_to_fp16=False)


def model_for(subject: Subject, preset: str, shape: Shape) -> Path:
    file = subject.folder / f"baseline-{preset}-{shape[0]}x{shape[1]}.xml"
    return cache.cached(file, lambda target: write_model(subject, preset, shape, target))


@contextmanager
def serve(
    subject: Subject, setting: Setting, shapes: Iterable[Shape], threads: int
) -> Iterator[tuple[str, int]]:
    properties = {
        "PERFORMANCE_HINT": "THROUGHPUT",
        "NUM_STREAMS": threads,
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": setting.float_type,
        "ENABLE_CPU_PINNING": "YES" if setting.pinned else "NO",
    }
    models = [model_for(subject, setting.preset, shape) for shape in sorted(set(shapes), key=math.prod)]
    command = [build(), *(f"{key}={value}" for key, value in properties.items()), *models]
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout
        yield "127.0.0.1", int(process.stdout.readline())
