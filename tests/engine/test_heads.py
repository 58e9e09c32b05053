"""Each family's head, decoded in C, against its own decoding in ONNX Runtime."""

from functools import partial

import families
import numpy as np
import pytest
from drivers import FP32, INT8, RefusedError, detect, run_model, run_reference
from expected_boxes import assert_same_detections, expected_detections, noise, planes
from nets import Net
from onnx import TensorProto, helper

# The name that Offramp gives the family comes first.
ELASTIC = {
    "yolov8": families.yolov8,
    "yolov8 nms": partial(families.yolov8, ending="nms"),
    "yolov8 nms of the best class": partial(families.yolov8, ending="best class"),
    "yolov8 nms across classes": partial(families.yolov8, ending="any class"),
    "yolov9": partial(families.yolov8, ending="auxiliary"),
    "yolov8 without bins": partial(families.yolov8, bins=1),
    "yolov8 64 classes": partial(families.yolov8, classes=64),
    "yolov8 4 classes": partial(families.yolov8, classes=4),
    "yolov10": partial(families.yolov8, ending="topk"),
    "yolov5": families.yolov5,
    "yolov5 v7": partial(families.yolov5, is_v7=True),
    "yolox": families.yolox,
    "yolox decoded": partial(families.yolox, is_decoded=True),
    "nanodet": families.nanodet,
    "nanodet-plus": partial(families.nanodet, is_plus=True),
    "offramp": families.own,
}
DETECTORS = ELASTIC | {"ssd": families.ssd, "ssd torchvision": partial(families.ssd, is_torchvision=True)}


@pytest.mark.parametrize("name", DETECTORS)
@pytest.mark.parametrize("min_score", [0.25, 0])
def test_boxes_at_the_exported_size(name, min_score):
    export, image = DETECTORS[name](96, 128), noise(96, 128)
    report = run_model(export.model(), image, "begin=0", f"run=0,{min_score}")
    assert report["family"] == name.split()[:1]
    assert_same_detections(report["run"][0], expected_detections(export, image, 96, 128, min_score=min_score))


@pytest.mark.parametrize("name", ELASTIC)
@pytest.mark.parametrize(("frame", "padded"), [((75, 160), (96, 160)), ((64, 21), (64, 32))])
def test_boxes_at_other_sizes_and_shapes(name, frame, padded):
    image = noise(*frame)
    got = detect(ELASTIC[name](128, 128).model(), image, max(frame), 0.1)
    assert_same_detections(got, expected_detections(ELASTIC[name](*padded), image, *padded, min_score=0.1))


@pytest.mark.parametrize("name", DETECTORS)
@pytest.mark.parametrize("precision", [FP32, INT8])
def test_lazy_cells_equal_the_whole_graph(name, precision):
    model, image = DETECTORS[name](128, 128).model(), noise(100, 150)
    steps = ["calibrate=0", f"begin={precision}", "run=0,0.4", "run=0,0.01", "run=0,0.2"]
    lazy, whole = (run_model(model, image, *steps, options=options)["run"] for options in (["-t", 2], ["-w"]))
    for got, expected in zip(lazy, whole, strict=True):
        assert_same_detections(got, expected, *([0, 0] if precision == INT8 else []))


def test_boxes_are_in_the_frames_pixels():
    model, image = families.yolov8(96, 96).model(), noise(70, 96)
    doubled = detect(model, image.repeat(2, 0).repeat(2, 1))
    assert doubled[:, :4].max(axis=0)[2:].tolist() == [192, 140]
    best = detect(model, image)[0]
    assert np.abs(doubled / [2, 2, 2, 2, 1, 1] - best).max(axis=1).min() < 2


def test_the_best_of_very_many_candidates_are_kept():
    export, image = families.yolov8(256, 256, classes=80), noise(256, 256)
    got = run_model(export.model(), image, "begin=0", "run=0,0,100")["run"][0]
    assert_same_detections(got, expected_detections(export, image, 256, 256, min_score=0, limit=100))


def test_exits_run_in_any_order_and_resume():
    image = noise(64, 96)
    expected = [expected_detections(families.own(64, 96, exit), image, 64, 96) for exit in (0, 1)]
    steps = [
        "begin=0",
        "run=1,0.25,0,2",
        "run=0,0.25",
        "begin=0",
        "run=0,0.25,0,1",
        "run=1,0.25",
        "run=0,0.25",
    ]
    report = run_model(families.own(96, 96).model(), image, *steps, "cost=0,0", "cost=0,1", "cost=64,1")
    assert report["cancelled"]
    for got, exit in zip(report["run"], [1, 0, 0, 1, 0], strict=True):
        assert_same_detections(got, expected[exit])
    early, late, small = map(int, report["macs"])
    assert early < late
    assert small * 3 == late * 2


def test_sizes():
    assert run_model(families.yolov8(320, 320).model())["size"] == ["160", "224", "256", "288", "320"]
    assert run_model(families.own(96, 96).model())["size"] == ["64", "96", "160"]
    assert run_model(families.ssd(96, 96).model())["size"] == ["96"]
    with pytest.raises(RefusedError, match="only at its exported size of 96"):
        detect(families.ssd(96, 96).model(), noise(64, 64), 64)


def attending(height, width):
    """Its coarsest map goes to a row of cells and back, as around YOLO11's attention."""
    export = families.yolov8(height, width)
    net, rows, columns = export.net, height // 32, width // 32
    resize = next(node for node in net.nodes if node.op_type == "Resize")
    place = net.nodes.index(resize)
    net.nodes[place:place] = [
        helper.make_node(
            "Reshape", [resize.input[0], net.constant([1, families.WIDTH, rows * columns])], ["row"]
        ),
        helper.make_node("Softmax", ["row"], ["shares"]),
        helper.make_node("Reshape", ["shares", net.constant([1, families.WIDTH, rows, columns])], ["map"]),
    ]
    resize.input[0] = "map"
    return export


def test_another_shape_with_as_many_cells_as_the_exported_one():
    image = noise(64, 256)
    got = detect(attending(128, 128).model(), image, 256)
    assert_same_detections(got, expected_detections(attending(64, 256), image, 64, 256))


def test_a_graph_tied_to_its_size_is_letterboxed():
    export, image = families.yolox(96, 96), noise(50, 96)
    first = export.net.nodes[0]
    export.net.nodes.insert(
        1,
        type(first)(
            op_type="Add", input=["early", export.net.constant(np.ones((48, 48)))], output=first.output
        ),
    )
    first.output[0] = "early"
    assert run_model(export.model())["size"] == ["96"]
    assert_same_detections(detect(export.model(), image), expected_detections(export, image, 96, 96))


def classifier(shape, ending, front=lambda net: "x", element_type=TensorProto.FLOAT):
    net = Net(shape, element_type=element_type)
    features = net.GlobalMaxPool(net.Relu(net.conv(front(net), 3, 16, 3, 2)))
    batch = shape[0] if isinstance(shape[0], int) else -1
    logits = net.Gemm(net.Reshape(features, [batch, 16]), net.weights(7, 16), transB=1)
    return net.model([getattr(net, ending)(logits)])


def assert_classes(got, expected, image):
    assert got[:, 5].tolist() == np.argsort(-expected).tolist()
    np.testing.assert_allclose(got[:, 4], -np.sort(-expected), atol=1e-5)
    assert (got[:, :4] == [0, 0, *image.shape[1::-1]]).all()


@pytest.mark.parametrize("batch", [1, 4, "batch"])
@pytest.mark.parametrize("ending", ["Identity", "Softmax", "LogSoftmax", "Sigmoid"])
def test_a_classifier_sees_the_middle_of_the_frame(batch, ending):
    image = noise(64, 100)
    x = planes(image[4:60, 22:78], (123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
    expected = run_reference(classifier([1, 3, 56, 56], "Sigmoid" if ending == "Sigmoid" else "Softmax"), [x])
    assert_classes(detect(classifier([batch, 3, 56, 56], ending), image, min_score=0), expected[0][0], image)


@pytest.mark.parametrize(
    "ending",
    [
        lambda net, logits: net.Slice(net.Softmax(logits), [1], [8], [1]),
        lambda net, logits: net.Reshape(net.Softmax(net.Reshape(logits, [1, 2, 4])), [1, 8]),
        lambda net, logits: net.Concat(*map(net.Sigmoid, net.Split(logits, axis=1, outputs=2)), axis=1),
    ],
    ids=["a background is dropped", "a softmax for each group", "sigmoids are joined"],
)
def test_a_classifiers_scores_are_not_scored_again(ending):
    net, image = Net([1, 3, 56, 56]), noise(64, 64)
    model = net.model([ending(net, net.Flatten(net.GlobalAveragePool(net.conv("x", 3, 8))))])
    x = planes(image[4:60, 4:60], (123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
    assert_classes(detect(model, image, min_score=0), run_reference(model, [x])[0][0], image)


def test_a_graph_that_normalises_bytes_by_itself():
    def front(net):
        scaled = net.Sub(net.Mul(net.Cast("x", to=TensorProto.FLOAT), 1 / 127.5), [1.0, 0.9, 0.8])
        return net.Transpose(scaled, perm=[0, 3, 1, 2])

    model, image = classifier([1, 56, 56, 3], "Softmax", front, TensorProto.UINT8), noise(64, 64)
    assert_classes(
        detect(model, image, min_score=0), run_reference(model, [image[None, 4:60, 4:60]])[0][0], image
    )


def test_an_unusual_classifier_asks_for_its_normalisation():
    model = classifier([1, 56, 56, 3], "Softmax", lambda net: net.Transpose("x", perm=[0, 3, 1, 2]))
    with pytest.raises(RefusedError, match="--mean"):
        run_model(model)
    image = noise(64, 64)
    x = planes(image[4:60, 4:60], (1, 2, 3), (40, 50, 60), is_bgr=True).transpose(0, 2, 3, 1)
    got = detect(model, image, min_score=0, options=["-c", "bgr", "-m", "1,2,3", "-s", "40,50,60"])
    assert_classes(got, run_reference(model, [x])[0][0], image)


@pytest.mark.parametrize(
    "export",
    [
        partial(families.yolov8, offset=0),
        partial(families.yolov8, bins=1, offset=0),
        partial(families.yolov8, bins=17),
        partial(families.ssd, order=(0, 3, 2, 1)),
        partial(families.ssd, is_decoded=False),
    ],
)
def test_a_look_alike_is_refused_and_can_still_be_timed(export):
    model = export(96, 96).model()
    with pytest.raises(RefusedError, match="not those of a family"):
        run_model(model)
    report = run_model(model, noise(50, 50), "begin=0", "run=0", options=["-u"])
    assert (report["family"], len(report["run"][0])) == (["unknown"], 0)


@pytest.mark.parametrize(
    ("third", "task", "kind"),
    [(51, None, "pose"), (1, None, "oriented"), (0, "segment", "segmentation"), (0, "depth", "depth")],
)
def test_other_tasks_are_refused_by_kind(third, task, kind):
    export = families.yolov8(64, 64, third=third)
    export.metadata = {"task": task} if task else {}
    with pytest.raises(RefusedError, match=f"it is an? {kind}"):
        run_model(export.model())


def test_masks_are_refused_without_metadata():
    export = families.yolov8(64, 64, third=32)
    stem = export.net.nodes[0].output[0]
    export.outputs.append(export.net.ConvTranspose(stem, export.net.weights(16, 32, 2, 2)))
    with pytest.raises(RefusedError, match="segmentation"):
        run_model(export.model())


def test_a_detector_of_another_family_is_not_blamed_on_its_operators_alone():
    with pytest.raises(RefusedError, match=r"not those of a family.*lacks: NonMaxSuppression"):
        run_model(families.yolov8(64, 64, ending="nms", offset=0).model())


def test_one_message_lists_the_trunks_missing_operators():
    export = families.yolov8(64, 64, ending="nms")
    sigmoids = [node for node in export.net.nodes if node.op_type == "Sigmoid"]
    sigmoids[0].op_type, sigmoids[2].op_type = "Softsign", "Atan"
    with pytest.raises(RefusedError, match=r"Softsign.*Atan|Atan.*Softsign") as error:
        run_model(export.model())
    assert "NonMaxSuppression" not in str(error.value)
