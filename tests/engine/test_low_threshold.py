"""A threshold of 0 lets every cell and class through. What a head then decodes and sorts is bounded."""

import pytest
from drivers import run_model
from expected_boxes import noise
from test_heads import DETECTORS

SIDE, MOST_CANDIDATES, USUAL_LIMIT = 448, 8192, 300


@pytest.mark.parametrize("name", ["yolov8", "yolov10", "yolov5", "yolox", "nanodet", "offramp", "ssd"])
def test_a_head_keeps_its_best_candidates_alone(name):
    # With no suppression, each candidate that has a box inside the frame comes out.
    steps = "begin=0", "run=0,0", "run=0,0,1000000"
    usual, every = run_model(
        DETECTORS[name](SIDE, SIDE).model(), noise(SIDE, SIDE), *steps, options=["-n", 1]
    )["run"]
    assert len(usual) == USUAL_LIMIT
    assert 0.9 * MOST_CANDIDATES < len(every) <= MOST_CANDIDATES
