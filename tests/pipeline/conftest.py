import onnx
import pytest
import squares


@pytest.fixture(scope="session")
def detector(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "detector.onnx"
    onnx.save(squares.detector(), path)
    return path
