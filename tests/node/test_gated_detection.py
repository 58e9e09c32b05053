"""A detector's gates, fitted on frames of which most are empty, on the command line and in a node."""

import json
import subprocess

import numpy as np
import onnx
import pytest
import squares
from cascaded import HARD_EVERY, cascades, profile, stored, write_street
from client import BEST, CHEAP, Client, labels_of
from PIL import Image
from programs import BUILD, refusal, replies, report


@pytest.fixture(scope="module")
def street(tmp_path_factory, model):
    folder = tmp_path_factory.mktemp("street")
    write_street(folder / "frames", 128)
    profile(model, folder / "frames", folder / "model.onnx")
    return folder


def test_empty_frames_leave_early_and_the_others_get_the_full_answer(street):
    row = cascades(street / "model.onnx")[0]
    assert row["accuracy"] == 1
    arguments = ("detect", street / "frames", "--model", street / "model.onnx", "--path")
    pairs = list(zip(replies(*arguments, row["id"]), replies(*arguments, "exit2-128-fp32"), strict=True))
    assert sum(bool(full["detections"]) for _, full in pairs) == 128 / HARD_EVERY
    for gated, full in pairs:
        assert gated["detections"] == full["detections"]
        assert gated["path"] == row["id"]
        assert (gated["stage"] == "exit2-128-fp32") == bool(full["detections"])


def test_a_callers_threshold_does_not_move_a_gate(street):
    arguments = ("detect", street / "frames", "--model", street / "model.onnx", "--path", "cascade1")
    loose, strict = (replies(*arguments, "--min-score", score) for score in (0, 0.99))
    assert [reply["stage"] for reply in loose] == [reply["stage"] for reply in strict]
    assert all(reply["detections"] for reply in loose)
    assert not any(reply["detections"] for reply in strict)


def test_a_cascade_is_not_the_default(street):
    reply = report("detect", street / "frames/0.png", "--model", street / "model.onnx")
    assert reply["path"] == "exit2-128-fp32"
    assert "stage" not in reply


def test_no_cascade_enters_where_every_frame_is_hard(model, tmp_path):
    (tmp_path / "frames").mkdir()
    for seed in range(110):
        squares.scene(seed).picture.save(tmp_path / f"frames/{seed}.png")
    assert "No cascade beats" in profile(model, tmp_path / "frames", tmp_path / "model.onnx")
    assert not cascades(tmp_path / "model.onnx")


def test_a_cascade_that_fails_on_the_test_frames_stays_out(model, street, tmp_path):
    """Exit 1 and the small size see nothing of a lone, dim blue square."""
    (tmp_path / "frames").mkdir()
    pixels = np.zeros((squares.HEIGHT, squares.WIDTH, 3), np.uint8)
    pixels[16:40, 8:32, 2] = 205
    Image.fromarray(pixels).save(tmp_path / "frames/0.png")
    profile(model, street / "frames", tmp_path / "model.onnx", "--test", tmp_path / "frames")
    assert not cascades(tmp_path / "model.onnx")


def test_losses_are_checked_and_can_be_turned_off(model, street, tmp_path):
    profile(street / "model.onnx", street / "frames", tmp_path / "model.onnx", "--losses", "none")
    assert not cascades(tmp_path / "model.onnx")
    arguments = ("--model", model, "--data", street / "frames", "--output", tmp_path / "model.onnx")
    assert "0.005 for half a point" in refusal("profile", *arguments, "--losses", "0,2")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda stages: stages.reverse(), "max_gain and 8 weights"),
        (lambda stages: stages[0].update(size=96), "not among the paths"),
        (lambda stages: stages[0].update(exit=2, size=128), "cannot follow"),
        (lambda stages: stages[0]["weights"].pop(), "8 weights"),
        (lambda stages: stages.clear(), "2 to 24 stages"),
    ],
)
def test_a_damaged_cascade_is_refused_with_its_cause(street, tmp_path, damage, cause):
    model, content = onnx.load(street / "model.onnx"), stored(street / "model.onnx")
    damage(content["cascades"][0]["stages"])
    next(entry for entry in model.metadata_props if entry.key == "offramp.profile").value = json.dumps(
        content
    )
    onnx.save(model, tmp_path / "damaged.onnx")
    assert cause in refusal("inspect", "--model", tmp_path / "damaged.onnx")


def test_a_node_runs_a_cascade_and_holds_its_worst_to_a_ceiling(street, photo, blank):
    with Client("--model", street / "model.onnx", "--threads", 1, "--power-sensor", "none") as node:
        row = node.row("cascade1")
        assert [stage["path"] for stage in row["stages"]] == [CHEAP, BEST]
        easy, hard = (node.detect(frame, path="cascade1") for frame in (blank, photo))
        assert (easy["stage"], hard["stage"], labels_of(hard)) == (CHEAP, BEST, squares.LABELS)
        assert (
            easy["cost"]["gmacs"] < row["gmacs"] < hard["cost"]["gmacs"] == pytest.approx(row["worst_gmacs"])
        )
        node.set_budget(path="cascade1")
        assert node.choice(blank, max_gmacs_per_frame=2 * row["gmacs"]) == (CHEAP, "max_gmacs_per_frame")
        assert node.call("GET", "/v1/results")["results"][0]["stage"] == CHEAP


def test_a_cascade_that_is_stopped_at_any_step_resumes_or_answers_from_the_stage_in_hand(street):
    driver = (BUILD / "tests/bin/interrupt_run", street / "model.onnx", "cascade1", street / "frames/0.png")
    lines = subprocess.run(driver, capture_output=True, text=True, check=True).stdout.splitlines()
    progress, left_at, left_with, resumed_at, resumed_with = zip(*map(str.split, lines), strict=True)
    assert list(map(float, progress)) == sorted(map(float, progress))
    assert 0.5 < float(progress[-1]) <= 1
    assert set(zip(left_at, left_with, strict=True)) == {("none", "0"), (CHEAP, "2")}
    assert set(zip(resumed_at, resumed_with, strict=True)) == {(BEST, "3")}
