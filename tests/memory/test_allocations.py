"""Whichever allocation fails while a model loads and first runs, the error says so and a retry succeeds."""

import subprocess
from collections import Counter

import families
import onnx
import pytest
from cascaded import cascades, graded_classifier, profile, write_graded_images
from client import IS_SANITIZED
from expected_boxes import noise, planes
from PIL import Image
from programs import BUILD, offramp, report
from test_file_forms import rewritten

SIDE = 32

slow_when_sanitized = pytest.mark.skipif(
    IS_SANITIZED, reason="slow when sanitized; smaller models look for leaks"
)


def assert_survives(model, *paths):
    done = subprocess.run(
        [BUILD / "tests/bin/fail_allocations", model, *paths], capture_output=True, text=True, timeout=900
    )
    rounds = [line.split("\t") for line in done.stdout.splitlines()]
    assert done.returncode == 0, f"in round {len(rounds)}: {done.stderr}"
    *failed, (status, _, digest, mappings) = rounds
    assert (status, mappings) == ("ok", "0")
    assert len(failed) > 100
    wrong = Counter(
        (status, message, "the same" if found == digest else "other results", left)
        for status, message, found, left in failed
        if found != digest or left != "0" or status == "other" or (status != "ok" and "memory" not in message)
    )
    assert not wrong, "\n".join(map(str, wrong.items()))


def first_path(model, precision="fp32"):
    return next(row["id"] for row in report("inspect", "--model", model)["paths"] if precision in row["id"])


EXPORTS = {
    "yolov8 nms": lambda: families.yolov8(SIDE, SIDE, ending="nms"),
    "yolov10": lambda: families.yolov8(64, 64, ending="topk"),
    "yolov5": lambda: families.yolov5(SIDE, SIDE),
    "yolox": lambda: families.yolox(SIDE, SIDE),
    "nanodet": lambda: families.nanodet(SIDE, SIDE),
    "ssd": lambda: families.ssd(SIDE, SIDE),
}


@slow_when_sanitized
@pytest.mark.parametrize("family", EXPORTS)
def test_an_export(family, tmp_path):
    onnx.save(EXPORTS[family]().model(), model := tmp_path / "model.onnx")
    assert_survives(model, first_path(model))


@slow_when_sanitized
@pytest.mark.parametrize("form", ["fp16", "qdq per channel", "dynamic"])
def test_a_rewritten_export_with_external_data(form, tmp_path):
    quantized = rewritten(form, families.yolox(SIDE, SIDE).model(), planes(noise(SIDE, SIDE)), tmp_path)
    onnx.save(quantized, model := tmp_path / "form.onnx", save_as_external_data=True, size_threshold=2000)
    assert_survives(model, first_path(model))


def test_an_export_that_names_its_size_and_classes(tmp_path):
    export = families.yolov8(SIDE, SIDE, classes=2).model()
    for axis in export.graph.input[0].type.tensor_type.shape.dim[2:]:
        axis.dim_param = "free"
    onnx.helper.set_model_props(export, {"imgsz": str([SIDE, SIDE]), "names": str({0: "cat", 1: "dog"})})
    onnx.save(export, model := tmp_path / "model.onnx")
    assert_survives(model, first_path(model))


def test_a_profiled_detector_with_exits(tmp_path):
    onnx.save(families.own(SIDE, SIDE).model(), tmp_path / "plain.onnx")
    (tmp_path / "frames").mkdir()
    Image.fromarray(noise(SIDE, SIDE)).save(tmp_path / "frames/noise.png")
    model = tmp_path / "model.onnx"
    offramp("profile", "--model", tmp_path / "plain.onnx", "--data", tmp_path / "frames", "--output", model)
    assert_survives(model, first_path(model, "int8"))


def test_a_classifier_with_a_cascade(tmp_path):
    onnx.save(graded_classifier(), tmp_path / "plain.onnx")
    write_graded_images(tmp_path / "fit", 120, 0)
    profile(tmp_path / "plain.onnx", tmp_path / "fit", model := tmp_path / "model.onnx")
    assert_survives(model, cascades(model)[0]["id"])
