"""The engine tests' models, made as small as they can be."""

import json
import logging
import tempfile
from functools import partial
from pathlib import Path

import families
import numpy as np
import onnx
import random_graphs
import test_added_exits
import test_declared_heads
import test_file_forms
import test_heads
from drivers import LINKED, run_model
from expected_boxes import noise, planes
from nets import Net
from random_nodes import MAKERS, random_node

SIDE = 32


def with_entries(model, entries):
    for key, value in entries.items():
        model.metadata_props.add(key=key, value=value if isinstance(value, str) else json.dumps(value))
    return model


def profile(sizes, gate):
    figures = {"precision": "fp32", "gmacs": 0.1, "parameters": 9, "accuracy": 0.5}
    paths = [{"exit": exit, "size": size} for exit, size in enumerate(sizes, 1)]
    stages = [path | {"share": 0.5} | gate for path in paths]
    return {
        "version": 1,
        "metric": "mAP",
        "data": "none",
        "paths": [path | figures | {"score_slope": 1.5, "score_offset": 0.1} for path in paths],
        "cascades": [figures | {"stated_loss": 0.01, "worst_gmacs": 0.2, "stages": stages}],
    }


def calibrated(model, folder):
    run_model(model, noise(SIDE, SIDE), "calibrate=0", f"save={LINKED},{folder}/calibrated.onnx")
    return onnx.load(folder / "calibrated.onnx")


def linked(model):
    tensor = model.graph.initializer[0]
    onnx.external_data_helper.set_external_data(tensor, "weights", 8, len(tensor.raw_data))
    tensor.ClearField("raw_data")
    return model


def whole_models(folder):
    yolov8 = partial(families.yolov8, SIDE, SIDE, bins=1)
    for name, family in test_heads.DETECTORS.items():
        if "classes" not in name:
            yield family(SIDE * (1 + name.startswith("ssd")), SIDE).model()
    yield test_added_exits.with_added_exit(yolov8(), SIDE, SIDE).model()
    yield test_declared_heads.elastic_ssd().model()
    yield with_entries(yolov8().model(), {"names": repr(dict(enumerate("ab'de"))), "imgsz": [SIDE, SIDE]})
    yield with_entries(yolov8().model(), {"offramp.model": {"box_voting": True, "nms_iou": 0.1}})
    yield with_entries(yolov8().model(), {"names": dict(enumerate("abcdé"))})
    yield linked(yolov8().model())
    gate = {"max_gain": 0.1, "weights": [0.5] * 8}
    yield with_entries(families.own(SIDE, SIDE).model(), {"offramp.profile": profile([32, 64], gate)})
    classifier = test_declared_heads.elastic_classifier(input={"size": 8})
    yield with_entries(classifier, {"offramp.profile": profile([8, 8], {"min_confidence": 0.5})})
    for model in yolov8().model(), test_file_forms.opset_9_classifier():
        yield calibrated(model, folder)
    for form in "fp16", "qdq per channel", "dynamic":
        yield test_file_forms.rewritten(form, yolov8().model(), planes(noise(SIDE, SIDE)), folder)

    # Only weights of this many numbers are rounded when they are saved.
    for opset, stored in (11, np.float32), (17, np.float16):
        net = Net([1, 3, 6, 6], opset=opset)
        weights = net.weights(10, 3, 6, 6).astype(stored)
        yield net.model([net.Flatten(net.Conv("x", net.Cast(weights, to=1) if opset > 11 else weights))])

    def front(net):
        return net.Transpose(net.Div(net.Cast("x", to=1), [50.0, 60, 70]), perm=[0, 3, 1, 2])

    yield test_heads.classifier([2, 8, 8, 3], "Softmax", front, onnx.TensorProto.UINT8)


def focus(net, _):
    parts = [net.Slice("x", [y, x], [99, 99], [2, 3], [2, 2]) for y, x in np.ndindex(2, 2)]
    return random_graphs.Map(net.conv(net.Concat(*parts, axis=1), 16, 4, 3), 4, 4, 4)


def plain_graphs():
    for maker in MAKERS:
        for seed in range(1, 7):
            yield random_node(maker, seed)[0]
    for block in [*dict.fromkeys(random_graphs.BLOCKS), focus]:
        for seed in range(2):
            net = Net([1, 4, 8, 8], seed)
            yield net.model([block(net, random_graphs.Map("x", 4, 8, 8)).name])


def models():
    logging.disable(logging.WARNING)  # The quantiser gives advice.
    families.WIDTH = test_declared_heads.WIDTH = test_declared_heads.DEPTH = 2
    random_graphs.some_channels = lambda net: random_graphs.pick(net, [1, 3, 8])
    with tempfile.TemporaryDirectory() as folder:
        yield from whole_models(Path(folder))
    for model in plain_graphs():
        yield with_entries(model, {"plain": ""})
