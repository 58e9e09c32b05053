"""A classifier's gates, fitted on images whose difficulty is known."""

import math

import onnx
import pytest
import squares
from cascaded import HARD_EVERY, cascades, graded_classifier, profile, stored, write_graded_images
from programs import replies, report


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graded")
    onnx.save(graded_classifier(), folder / "plain.onnx")
    for seed, name in enumerate(("fit", "test")):
        write_graded_images(folder / name, 120, seed)
    profile(folder / "plain.onnx", folder / "fit", folder / "model.onnx", "--test", folder / "test")
    return folder


def test_the_lossless_threshold_is_the_confidence_of_the_surest_mistake(graded):
    stages = stored(graded / "model.onnx")["cascades"][0]["stages"]
    # Exit 2 says what exit 1 does, later, so it answers no frame and its R is 0.
    assert [stage["exit"] for stage in stages] == [1, 3]
    mistakes = []
    for label in squares.LABELS:
        arguments = ("--model", graded / "plain.onnx", "--path", "exit1-32-fp32", "--min-score", "0")
        for reply in replies("detect", graded / "fit" / label, *arguments):
            scores = [found["score"] for found in reply["detections"]]
            if reply["detections"][0]["label"] != label:
                mistakes.append(1 + sum(p * math.log(p) for p in scores) / math.log(3))
    assert len(mistakes) == 120 / HARD_EVERY
    assert stages[0]["min_confidence"] == pytest.approx(max(mistakes), abs=2e-3)


def test_running_a_cascade_gives_the_figures_that_were_worked_out_for_it(graded):
    row = cascades(graded / "model.onnx")[0]
    measured = report(
        "eval", "--model", graded / "model.onnx", "--data", graded / "test", "--path", row["id"]
    )
    assert measured["accuracy"] == pytest.approx(row["accuracy"], abs=1e-5)
    assert row["accuracy"] > 0.97
    assert measured["mean_gmacs"] == pytest.approx(row["gmacs"], rel=1e-4)
    answers = replies("detect", graded / "test", "--model", graded / "model.onnx", "--path", row["id"])
    for stage in row["stages"]:
        assert sum(a["stage"] == stage["path"] for a in answers) == round(120 * stage["share"]) > 0
    assert max(a["cost"]["gmacs"] for a in answers) == pytest.approx(row["worst_gmacs"], rel=1e-4)
