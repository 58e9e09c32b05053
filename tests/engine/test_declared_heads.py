"""The SSD and classifier heads that a file's metadata declares, against ONNX Runtime."""

import json

import numpy as np
import pytest
from drivers import FP32, INT8, RefusedError, run_model, run_reference
from expected_boxes import assert_same_detections, expected_detections, noise, planes
from families import CLASSES, WIDTH, Export, cells, corners
from nets import Net

LABELS = list("abcde")
# Not a multiple of any stride but the first, so that cells are not a whole number of pixels.
SIDE = 76
DEPTH = 20


def metadata(settings):
    return {"offramp.model": json.dumps({"labels": LABELS} | settings)}


def ssd_level(net, x, side, priors):
    scores, boxes = (net.conv(x, WIDTH, len(priors) * count, 3, gain=1.5) for count in (CLASSES + 1, 4))
    return {"scores": scores, "boxes": boxes, "priors": priors, "side": side}


def decode_ssd(net, levels):
    def rows(key, count):
        flat = [net.Reshape(net.Transpose(level[key], perm=[0, 2, 3, 1]), [-1, count]) for level in levels]
        return net.Concat(*flat, axis=0)

    centers, sides = [], []
    for level in levels:
        grid = cells([(None, 1, level["side"], level["side"])], 0.5)[0] * SIDE / level["side"]
        centers.append(np.repeat(grid, len(level["priors"]), axis=0))
        sides.append(np.tile(np.array(level["priors"], float), (len(grid), 1)))
    centers, sides = np.vstack(centers), np.vstack(sides)
    shift, growth = net.Split(rows("boxes", 4), axis=1, outputs=2)
    boxes = corners(
        net, net.Add(net.Mul(shift, 0.1 * sides), centers), net.Mul(net.Exp(net.Mul(growth, 0.2)), sides)
    )
    return boxes, net.Slice(net.Softmax(rows("scores", CLASSES + 1)), [1], [CLASSES + 1], [1])


def elastic_ssd(decoded_exit=0, change=lambda levels: None):
    """Both exits share the first level, and the weights of the layer before the second."""
    net = Net([1, 3, SIDE, SIDE])
    early = net.Relu(net.conv(net.Relu(net.conv("x", 3, WIDTH, 3, 2, gain=3)), WIDTH, WIDTH, 3, 2))
    late = net.Relu(net.conv(early, WIDTH, WIDTH, 3))
    first = ssd_level(net, early, 19, [[8, 12], [14.5, 7]])
    extra = net.constant(net.weights(WIDTH, WIDTH, 3, 3, gain=1.4))
    exits = [
        [first, ssd_level(net, net.Relu(net.Conv(x, extra, strides=[2, 2], pads=[1] * 4)), 10, [[30, 20]])]
        for x in (early, late)
    ]
    decoded = decode_ssd(net, exits[decoded_exit])
    outputs = [level[key] for level in [*exits[0], exits[1][1]] for key in ("scores", "boxes")]
    change(exits[1])
    settings = {"head": "ssd", "exits": [{"levels": levels} for levels in exits]}
    return Export(net, outputs, *decoded, 0.45, metadata=metadata(settings))


def test_ssd_exits_share_outputs():
    image = noise(SIDE, SIDE)
    report = run_model(elastic_ssd().model(), image, "begin=0", "run=1,0.3", "run=0,0.3", "run=1,0.3")
    for got, exit in zip(report["run"], [1, 0, 1], strict=True):
        assert_same_detections(got, expected_detections(elastic_ssd(exit), image, SIDE, SIDE, min_score=0.3))
    assert report["size"] == [str(SIDE)]


@pytest.mark.parametrize("precision", [FP32, INT8])
def test_shared_lazy_cells_equal_the_whole_graph(precision):
    model, image = elastic_ssd().model(), noise(50, 120)
    steps = ["calibrate=0", f"begin={precision}", "run=0,0.5", "run=1,0.2", "run=0,0.3"]
    lazy, whole = (run_model(model, image, *steps, options=options)["run"] for options in ([], ["-w"]))
    for got, expected in zip(lazy, whole, strict=True):
        assert_same_detections(got, expected)


def test_shared_layers_count_once():
    def conv(inputs, outputs, side):
        return np.array([inputs * 9 * outputs * side * side, (inputs * 9 + 1) * outputs])

    numbers = CLASSES + 1 + 4
    own_head, late = conv(WIDTH, numbers, 10), conv(WIDTH, WIDTH, 19)
    early = conv(3, WIDTH, 38) + conv(WIDTH, WIDTH, 19) + conv(WIDTH, 2 * numbers, 19)
    early += conv(WIDTH, WIDTH, 10) + own_head
    report = run_model(elastic_ssd().model(), noise(30, 90), "cost=0,0", "cost=0,1")
    assert np.array([report["macs"], report["parameters"]], int).T.tolist() == [[*early], [*(early + late)]]
    assert report["all_parameters"] == [str((early + late + own_head)[1])]


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"priors": []}, "exit 2 needs 1 to 64 priors"),
        ({"priors": [[30, 0]]}, "a width and a height above 0"),
        ({"priors": [[30]]}, "a width and a height above 0"),
        ({"priors": [[30, 20]] * 2}, "not a map of 12 channels"),
        ({"boxes": "nowhere"}, '"nowhere", which the graph lacks'),
    ],
)
def test_a_wrong_ssd_level_is_refused(members, message):
    with pytest.raises(RefusedError, match=message):
        run_model(elastic_ssd(change=lambda levels: levels[1].update(members)).model())


def elastic_classifier(**changes):
    net = Net([1, 3, "height", "width"])
    x, outputs = net.Relu(net.conv("x", 3, WIDTH, 3, 2)), []
    for _ in range(DEPTH):
        x = net.Relu(net.conv(x, WIDTH, WIDTH, 3))
        outputs.append(net.Gemm(net.Flatten(net.GlobalAveragePool(x)), net.weights(CLASSES, WIDTH), transB=1))
    settings = {"head": "classifier", "input": {"size": 56}, "exits": [{"scores": name} for name in outputs]}
    return net.model(outputs, metadata(settings | changes))


def test_a_classifiers_exits_run_in_any_order_and_resume():
    model, image = elastic_classifier(), noise(64, 100)
    x = planes(image[4:60, 22:78], (123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
    powers = np.exp(np.vstack(run_reference(model, [x])))
    order = np.random.default_rng(0).permutation(DEPTH)
    runs, costs = [f"run={exit},0,0,2" for exit in order], [f"cost=0,{exit}" for exit in range(DEPTH)]
    report = run_model(model, image, "begin=0", *runs, *costs)
    assert report["cancelled"]
    for got, exit in zip(report["run"], order, strict=True):
        np.testing.assert_allclose(
            got[np.argsort(got[:, 5]), 4], powers[exit] / powers[exit].sum(), atol=1e-5
        )
    assert set(np.diff(np.array(report["macs"], int))) == {28 * 28 * 9 * WIDTH * WIDTH}


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"labels": ["a", "b"]}, "not 2 real numbers"), ({"exits": [{}]}, "exit 1 needs scores")],
)
def test_a_wrong_classifier_is_refused(changes, message):
    with pytest.raises(RefusedError, match=message):
        run_model(elastic_classifier(**changes))
