import pytest
from desk import Desk
from stand_ins import write_stand_ins


@pytest.fixture(scope="session")
def stand_ins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-ins")
    write_stand_ins(folder)
    return folder


@pytest.fixture
def desk(tmp_path, stand_ins):
    with Desk(tmp_path, stand_ins) as made:
        yield made
