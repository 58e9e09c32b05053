from contextlib import ExitStack

import pytest
import squares
from ballasted import save
from client import Client, encoded
from relay import Relay
from videos import film


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return save(tmp_path_factory.mktemp("model"), 2)


@pytest.fixture(scope="session")
def photo():
    return encoded(squares.scene(1).picture)


@pytest.fixture(scope="session")
def video(tmp_path_factory):
    return film(
        tmp_path_factory.mktemp("video") / "still.mp4", [squares.scene(1).picture] * 5, fps=5
    ).as_uri()


@pytest.fixture
def stack():
    with ExitStack() as opened:
        yield opened


@pytest.fixture
def start(model, stack):
    def one(*arguments):
        options = ("--model", model, "--threads", 1, "--power-sensor", "none", "--grpc", "none")
        return stack.enter_context(Client(*options, *arguments))

    return one


@pytest.fixture
def relays(start, stack):
    """Three nodes, each behind a relay."""
    return [stack.enter_context(Relay(name, start())) for name in "abc"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fleet.yaml"
