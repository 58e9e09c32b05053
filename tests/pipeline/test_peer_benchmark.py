"""The peers in bench/ are given the same network that Offramp runs."""

import json
import os
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import squares
from layouts import write_voc
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.transformers.float16 import convert_float_to_float16
from peers import graphs
from programs import BUILD, ROOT

SCENES = [squares.scene(seed) for seed in range(20)]


def outputs(model):
    pixels = np.asarray(SCENES[0].picture, np.float32).transpose(2, 0, 1)[None] / 255
    session = onnxruntime.InferenceSession(model)
    return dict(
        zip((port.name for port in session.get_outputs()), session.run(None, {"x": pixels}), strict=True)
    )


def as_exported(source, target):
    onnx.save(onnx.load(source), target)


def in_halves(source, target):
    onnx.save(convert_float_to_float16(onnx.load(source)), target)


def dynamically_quantised(source, target):
    quantize_dynamic(source, target, weight_type=QuantType.QUInt8)


@pytest.mark.parametrize("export", [as_exported, in_halves, dynamically_quantised])
def test_peers_get_the_last_exit_as_plain_float_convolutions(detector, tmp_path, export):
    export(detector, tmp_path / "user.onnx")
    graphs.write_for_peers(tmp_path / "user.onnx", squares.WIDTH, squares.HEIGHT, tmp_path / "peer.onnx")
    assert [node.op_type for node in onnx.load(tmp_path / "peer.onnx").graph.node] == ["Conv"] * 4
    given, expected = outputs(tmp_path / "peer.onnx"), outputs(detector)
    assert list(given) == ["scores2", "boxes2"]
    for name, values in given.items():
        assert values == pytest.approx(expected[name], abs=0.05)


def test_a_run_fills_in_the_table(detector, tmp_path):
    data = write_voc(tmp_path / "data", test=SCENES)
    cell = ["--peers", "onnxruntime", "--precisions", "int8", "--threads", "1", "--isa", "native"]
    files = ["--photos", data, "--test", data, "--json", tmp_path / "results.json"]
    done = subprocess.run(
        [sys.executable, "-m", "peers", detector, *cell, *files, "--rounds", "2", "--seconds", "0.001"],
        cwd=ROOT / "bench",
        env=os.environ | {"OFFRAMP_BUILD": str(BUILD), "OFFRAMP_BENCH_CACHE": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    (result,) = json.loads((tmp_path / "results.json").read_text())
    peer = result["peers"]["onnxruntime"]
    assert (result["failures"], result["accuracy"]) == ([], 1)
    assert peer["output_error"] < 0.02
    assert f" {peer['ms'] / result['ms']:.2f} |" in done.stdout
