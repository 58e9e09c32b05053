import copy
import json
import math

import numpy as np
import onnx
import pytest
import squares
from broker import Broker
from client import ACCURACY, Client, encoded
from offramp_cli import report
from onnx import helper, numpy_helper

BALLAST_CHANNELS, FEW_LAYERS, SLOW_MS = 256, 2, 15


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


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """Exit 2 finds all three squares, and costs a hundred times more than exit 1, which is blind to blue."""
    return save(tmp_path_factory.mktemp("model"), FEW_LAYERS)


@pytest.fixture(scope="session")
def slow_model(tmp_path_factory, model):
    """The same, with a second exit that takes long enough for things to happen meanwhile."""
    # A sanitized build is tens of times slower.
    few_ms = report("bench", "--model", model, "--precision", "fp32", "--threads", 1, "--runs", 9)["min_ms"]
    return save(tmp_path_factory.mktemp("slow"), math.ceil(FEW_LAYERS * SLOW_MS / few_ms))


@pytest.fixture
def node(model):
    with Client("--model", model, "--threads", 2, "--power-sensor", "none") as client:
        yield client


@pytest.fixture
def slow_node(slow_model):
    with Client("--model", slow_model, "--threads", 1, "--power-sensor", "none") as client:
        yield client


@pytest.fixture(scope="session")
def scene():
    return squares.scene(1)


@pytest.fixture(scope="session")
def photo(scene):
    return encoded(scene.picture)


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path) as started:
        yield started


@pytest.fixture(scope="session")
def blank(scene):
    """A frame with nothing in it."""
    return encoded(scene.picture.point(lambda _: 0))
