"""The installed library, used as docs/library.md says."""

import os
import re
import subprocess

import families
import numpy as np
import onnx
import pytest
from client import IS_SANITIZED
from drivers import BUILD, ROOT
from expected_boxes import assert_same_detections, expected_detections, noise
from PIL import Image

MANUAL = (ROOT / "docs/library.md").read_text()

pytestmark = pytest.mark.skipif(IS_SANITIZED, reason="a sanitized library needs a sanitized program")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    subprocess.run(["cmake", "--install", BUILD, "--component", "library", "--prefix", folder], check=True)
    return folder


def test_the_manuals_example(prefix, tmp_path):
    export, image = families.yolov8(96, 96), noise(64, 96)
    onnx.save(export.model(), tmp_path / "yolo11n.onnx")
    Image.fromarray(image).save(tmp_path / "photo.jpg", "PNG")
    program, commands = re.search(r"```c\n(.*?)```\s*```sh\n(.*?)```", MANUAL, re.S).groups()
    (tmp_path / "example.c").write_text(program)
    libraries = next(prefix.rglob("libofframp.so")).parent
    places = {"PKG_CONFIG_PATH": libraries / "pkgconfig", "LD_LIBRARY_PATH": libraries}
    output = subprocess.check_output(
        ["sh", "-ec", commands], cwd=tmp_path, env=os.environ | places, text=True
    )
    expected = expected_detections(families.yolov8(64, 96), image, 64, 96)
    assert_same_detections(np.loadtxt(output.splitlines()), expected, pixels=0.06, score=1e-3)


def test_the_library_exports_its_header_and_no_more(prefix):
    headers = "".join(path.read_text() for path in prefix.rglob("*.h"))
    symbols = subprocess.check_output(
        ["nm", "-Dj", "--defined-only", next(prefix.rglob("libofframp.so"))], text=True
    )
    assert set(symbols.split()) == set(re.findall(r"\b(offramp_\w+)\(", headers))
