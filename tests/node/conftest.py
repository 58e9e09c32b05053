import math

import pytest
import squares
from ballasted import save
from broker import Broker
from client import Client, encoded
from offramp_cli import report

FEW_LAYERS, SLOW_MS = 2, 15


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """Exit 2 finds all three squares, and costs a hundred times more than exit 1, which is blind to blue."""
    return save(tmp_path_factory.mktemp("model"), FEW_LAYERS)


@pytest.fixture(scope="session")
def model_taking(tmp_path_factory, model):
    """Makes the same with a second exit of about so many milliseconds, also in a slow, sanitized build."""
    few_ms = report("bench", "--model", model, "--precision", "fp32", "--threads", 1, "--runs", 9)["min_ms"]
    return lambda ms: save(tmp_path_factory.mktemp("slow"), max(math.ceil(FEW_LAYERS * ms / few_ms), 4))


@pytest.fixture(scope="session")
def slow_model(model_taking):
    """Things can happen while its second exit runs."""
    return model_taking(SLOW_MS)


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
