"""Runs the engine through run_graph.c and run_model.c, and ONNX Runtime as the reference.

OFFRAMP_BUILD names the build folder. OFFRAMP_EMULATOR, if set, is a command that runs them, such as qemu.
"""

import functools
import os
import shlex
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("OFFRAMP_BUILD", ROOT / "build")).resolve()
EMULATOR = shlex.split(os.environ.get("OFFRAMP_EMULATOR", ""))
FP32, BF16, INT8 = range(3)
LINKED, PACKED, PACKED_8 = range(3)


class RefusedError(Exception):
    """The engine gave an error message. A crash is an AssertionError."""


def drive(program, options, model, steps=(), stdin=b"", tier=None):
    """`model` is a path, a ModelProto or a file's bytes."""
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        if not isinstance(model, Path):
            file.write(model if isinstance(model, bytes) else model.SerializeToString())
            file.flush()
            model = file.name
        done = subprocess.run(
            [*EMULATOR, BUILD / "tests/bin" / program, *map(str, options), model, *steps],
            input=stdin,
            capture_output=True,
            env=os.environ | ({"OFFRAMP_ISA": tier} if tier else {}),
            timeout=300,
        )
    message = done.stderr.decode(errors="replace")
    if done.returncode == 2:
        raise RefusedError(message)
    assert done.returncode == 0, f"{program} ended with {done.returncode}: {message}"
    return done.stdout


@functools.cache
def tiers():
    """The tiers that this CPU runs, which the error for an unknown one lists."""
    try:
        drive("run_model", [], b"", tier="none")
    except RefusedError as error:
        return str(error).rsplit(": ", 1)[1].strip().split(", ")
    raise AssertionError("an unknown tier was accepted")


def held_type(element_type):
    return (
        np.float32
        if "FLOAT" in (name := onnx.TensorProto.DataType.Name(element_type)) or name == "DOUBLE"
        else np.int64
    )


def run_graph(model, inputs, *options, tier=None):
    """Gives the outputs, as float32 or int64. The options are run_graph.c's."""
    stdin = b""
    for array in inputs:
        element_type = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        header = [element_type, array.ndim, *array.shape, *[0] * (8 - array.ndim)]
        stdin += np.array(header, np.int64).tobytes() + array.astype(held_type(element_type)).tobytes()
    stdout = drive("run_graph", options, model, stdin=stdin, tier=tier)
    outputs, offset = [], 0
    while offset < len(stdout):
        header = np.frombuffer(stdout, np.int64, 10, offset)
        shape = header[2 : 2 + header[1]]
        outputs.append(np.frombuffer(stdout, held_type(header[0]), shape.prod(), offset + 80).reshape(shape))
        offset += 80 + outputs[-1].nbytes
    return outputs


def run_model(model, image=None, *steps, options=(), tier=None):
    """Gives the lines that run_model.c printed, by their first word. A run has a row for each box."""
    stdin = b""
    if image is not None:
        stdin = np.array(image.shape[1::-1], np.int32).tobytes() + np.dstack([image, image[..., 0]]).tobytes()
    report = defaultdict(list)
    for line in drive("run_model", options, model, steps, stdin, tier).decode().split("\n"):
        word, _, rest = line.partition(" ")
        report[word].append(np.array(rest.split(), float).reshape(-1, 6) if word == "run" else rest)
    return report


def detect(model, image, size=0, min_score=0.25, precision=FP32, options=()):
    report = run_model(model, image, f"begin={precision},{size}", f"run=0,{min_score}", options=options)
    return report["run"][0]


def run_reference(model, inputs, names=None):
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    settings.log_severity_level = 3
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(
        model if isinstance(model, Path) else model.SerializeToString(), settings
    )
    return session.run(names, {port.name: x for port, x in zip(session.get_inputs(), inputs, strict=True)})


def relative_error(got, expected):
    """The largest difference, as a share of the largest expected number."""
    assert got.shape == expected.shape
    return np.abs(got - expected).max() / np.abs(expected).max()
