"""The default model against ONNX Runtime, at every exit."""

import json

import numpy as np
import onnx
import pytest
from drivers import PACKED_8, ROOT, relative_error, run_graph, run_model, run_reference, tiers
from expected_boxes import assert_same_detections, letterbox, planes, voted
from PIL import Image

MODEL = ROOT / "models/default.onnx"
MIN_SCORE = 0.05

pytestmark = pytest.mark.skipif(
    not any(MODEL.parent.glob("*.safetensors")), reason="the trunk is absent; scripts/get-model fetches it"
)


class Reference:
    def __init__(self):
        model = onnx.load(MODEL, load_external_data=False)
        self.settings = json.loads(
            {entry.key: entry.value for entry in model.metadata_props}["offramp.model"]
        )
        pixels = self.settings["input"]
        with Image.open(ROOT / "pipeline/sample.jpg") as photo:
            self.image = np.array(photo.resize((224, 153)))
        canvas, _ = letterbox(self.image, 160, 224, pixels["pad"], is_centered=False)
        self.input = planes(canvas, pixels["mean"], pixels["std"])
        names = [port.name for port in model.graph.output]
        self.maps = dict(zip(names, run_reference(MODEL, [self.input]), strict=True))
        self.exits = range(len(self.settings["exits"]))

    def detections(self, exit):
        boxes, scores = [], []
        for level in self.settings["exits"][exit]["levels"]:
            logits, distances = (self.maps[level[key]][0] for key in ("scores", "boxes"))
            centers = np.indices(logits.shape[1:])[::-1].reshape(2, -1).T + 0.5
            sides = np.maximum(distances.reshape(4, -1).T, 0) * [-1, -1, 1, 1]
            boxes.append((np.tile(centers, 2) + sides) * level["stride"])
            scores.append(1 / (1 + np.exp(-logits.reshape(len(logits), -1).T)))
        iou = self.settings["nms_iou"]
        return voted(np.vstack(boxes), np.vstack(scores), iou, self.image, min_score=MIN_SCORE)


@pytest.fixture(scope="module")
def reference():
    return Reference()


def test_every_output_on_every_tier(reference):
    for tier in tiers():
        outputs = run_graph(MODEL, [reference.input], "-m", "-t", 2, tier=tier)
        for got, (name, expected) in zip(outputs, reference.maps.items(), strict=True):
            assert relative_error(got, expected) < 1e-4, (tier, name)


@pytest.mark.parametrize(("direction", "cancel_every"), [(1, 0), (-1, 0), (1, 7)])
def test_boxes_at_every_exit_when_stopped_and_resumed(reference, direction, cancel_every):
    exits = reference.exits[::direction]
    runs = [f"run={exit},{MIN_SCORE},0,{cancel_every}" for exit in exits]
    report = run_model(MODEL, reference.image, "begin=0,224", *runs)
    assert bool(report["cancelled"]) == bool(cancel_every)
    for got, exit in zip(report["run"], exits, strict=True):
        assert_same_detections(got, reference.detections(exit))


def test_the_packed_file_is_small_and_finds_the_same(reference, tmp_path):
    packed = tmp_path / "packed.onnx"
    run_model(MODEL, None, f"save={PACKED_8},{packed}")
    assert packed.stat().st_size < 30e6
    report = run_model(packed, reference.image, "begin=0,224", f"run={reference.exits[-1]},{MIN_SCORE}")
    best = max(reference.detections(reference.exits[-1]), key=lambda row: row[4])
    assert (np.abs(report["run"][0] - best) <= [6, 6, 6, 6, 0.05, 0]).all(axis=1).any()
