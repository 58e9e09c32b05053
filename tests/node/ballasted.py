"""The detector of squares, with a made-up Z and a second exit as slow as a test needs."""

import copy
import json

import numpy as np
import onnx
import squares
from client import ACCURACY
from onnx import helper, numpy_helper

BALLAST_CHANNELS = 256


def with_profile(model, gmacs):
    paths = [
        {"exit": number, "size": size, "precision": "fp32", "parameters": 1}
        | {"gmacs": gmacs(number, size), "accuracy": value}
        for (number, size), value in ACCURACY.items()
    ]
    profile = {"version": 1, "metric": "made up", "data": "squares", "paths": paths}
    model.metadata_props.add(key="offramp.profile", value=json.dumps(profile))
    return model


def with_ballast(model, layers):
    """Exit 2 gives the same scores, after passing them through wide layers that change nothing."""
    nodes = [copy.deepcopy(node) for node in model.graph.node]
    scores = next(node for node in nodes if node.output[0] == "scores2")
    widen = np.eye(BALLAST_CHANNELS, 3)
    weights = {"widen": widen, "same": np.eye(BALLAST_CHANNELS), "narrow": widen.T}
    for name, value in weights.items():
        model.graph.initializer.append(
            numpy_helper.from_array(value[..., None, None].astype(np.float32), name)
        )
    ballast, source = [], "cover"
    for number, name in enumerate(["widen", *["same"] * layers, "narrow"]):
        ballast.append(helper.make_node("Conv", [source, name], [f"sum{number}"]))
        ballast.append(helper.make_node("Relu", [f"sum{number}"], [source := f"ballast{number}"]))
    scores.input[0] = source
    nodes[nodes.index(scores) : nodes.index(scores)] = ballast
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    return model


def save(folder, layers):
    model = with_ballast(squares.detector(), layers)
    macs_per_cell = {1: 800, 2: 2300 + layers * BALLAST_CHANNELS**2}

    def gmacs(number, size):
        return macs_per_cell[number] * (size / squares.STRIDE) ** 2 * 0.75e-9

    onnx.save(with_profile(model, gmacs), folder / "model.onnx")
    return folder / "model.onnx"


def variant(model, folder, key, change):
    """The model with one of its metadata changed."""
    loaded = onnx.load(model)
    entry = next(entry for entry in loaded.metadata_props if entry.key == key)
    value = json.loads(entry.value)
    change(value)
    entry.value = json.dumps(value)
    onnx.save(loaded, folder / "variant.onnx")
    return folder / "variant.onnx"
