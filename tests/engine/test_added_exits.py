"""Exits of Offramp's own kind, added in front of each family's head."""

import dataclasses
import json

import families
import numpy as np
import pytest
from drivers import FP32, INT8, RefusedError, run_model
from expected_boxes import assert_same_detections, expected_detections, noise
from test_heads import DETECTORS, ELASTIC, classifier


def with_added_exit(export, height, width, **changes):
    """Gives the same file with one more exit, whose decoding is then the reference."""
    net = export.net
    tap = [node for node in net.nodes if node.op_type == "Conv"][3].input[0]
    maps = [(tap, 8, height // 8, width // 8)]
    scores, boxes = families.branch(net, tap, families.CLASSES, -2), families.branch(net, tap, 4, 1.5)
    settings = json.loads(export.metadata.get("offramp.model", "{}"))
    settings["added_exits"] = [{"levels": [{"stride": 8, "scores": scores, "boxes": boxes}]}]
    return dataclasses.replace(
        export,
        outputs=[*export.outputs, scores, boxes],
        boxes=families.around(
            net, net.Relu(families.rows_of(net, families.join(net, [boxes], 4))), maps, 0.5
        ),
        scores=net.Sigmoid(families.rows_of(net, families.join(net, [scores], families.CLASSES))),
        iou=export.iou if export.iou < 1 else 0.6,
        metadata={"offramp.model": json.dumps(settings | changes)},
    )


@pytest.mark.parametrize("name", [name for name in DETECTORS if not name.endswith("4 classes")])
@pytest.mark.parametrize("precision", [FP32, INT8])
def test_the_models_own_results_keep_every_bit(name, precision):
    image, steps = noise(100, 150), ["calibrate=0", f"begin={precision}"]
    plain = DETECTORS[name](128, 128).model()
    last = int(run_model(plain)["exits"][0]) - 1
    before = run_model(plain, image, *steps, f"run={last},0.05", f"cost=0,{last}")
    elastic = with_added_exit(DETECTORS[name](128, 128), 128, 128).model()
    after = run_model(elastic, image, *steps, "run=0,0.05", f"run={last + 1},0.05", f"cost=0,{last + 1}")
    assert len(before["run"][0]) > 0
    np.testing.assert_array_equal(after["run"][1], before["run"][0])
    for fact in ("family", "size", "label", "macs", "assumptions"):
        assert after[fact] == before[fact]


@pytest.mark.parametrize("name", ["yolov8", "yolov9", "yolov10", "yolov5", "yolox", "nanodet", "offramp"])
def test_the_added_exits_boxes_at_another_size(name):
    image = noise(75, 160)
    model = with_added_exit(ELASTIC[name](128, 128), 128, 128).model()
    expected = expected_detections(
        with_added_exit(ELASTIC[name](96, 160), 96, 160), image, 96, 160, min_score=0.3
    )
    assert_same_detections(run_model(model, image, "begin=0,160", "run=0,0.3")["run"][0], expected)


def test_an_exit_added_to_an_ssd_has_no_background():
    export, image = with_added_exit(families.ssd(96, 128), 96, 128), noise(96, 128)
    got = run_model(export.model(), image, "begin=0", "run=0,0.25")["run"][0]
    assert_same_detections(got, expected_detections(export, image, 96, 128))


def test_the_users_overlap_holds_for_added_exits():
    export, image = with_added_exit(families.yolov8(64, 96), 64, 96), noise(64, 96)
    got = run_model(export.model(), image, "begin=0", "run=0,0.25", options=["-n", 0.2])["run"][0]
    assert_same_detections(got, expected_detections(dataclasses.replace(export, iou=0.2), image, 64, 96))


def test_wrong_added_exits_are_refused():
    export = with_added_exit(families.yolov8(64, 64), 64, 64)
    exits = json.loads(export.metadata["offramp.model"])["added_exits"]
    with pytest.raises(RefusedError, match="32 exits at most"):
        run_model(with_added_exit(families.yolov8(64, 64), 64, 64, added_exits=exits * 32).model())
    with pytest.raises(RefusedError, match="exit 2 must have 1 to 8 levels"):
        run_model(with_added_exit(families.yolov8(64, 64), 64, 64, added_exits=[*exits, {}]).model())
    model = classifier([1, 3, 56, 56], "Softmax")
    model.metadata_props.add(key="offramp.model", value=export.metadata["offramp.model"])
    with pytest.raises(RefusedError, match="only a detector"):
        run_model(model)
