"""clients/python against a real node."""

import dataclasses
import io
import os
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import offramp
import pytest
from client import BEST, CHEAP, Client, encoded
from PIL import ExifTags, Image
from programs import ROOT
from rpc import api, patient


@pytest.fixture
def client(node):
    with offramp.Client(patient(node).url) as opened:
        yield opened


def test_every_form_of_an_image_gives_the_same_answer(client, scene, photo, tmp_path):
    (path := tmp_path / "a photo.png").write_bytes(photo)
    pixels, exif = np.asarray(scene.picture), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    sideways = Image.open(io.BytesIO(encoded(scene.picture.transpose(Image.Transpose.ROTATE_90), exif=exif)))
    from_opencv = pixels[..., ::-1].copy()
    forms = [path, str(path), bytearray(photo), scene.picture, scene.picture.quantize(), sideways]
    forms += [pixels, from_opencv[..., ::-1], np.asarray(scene.picture.convert("RGBA"))]
    expected = client.detect(photo).detections
    assert {one.label: dataclasses.astuple(one.box) for one in expected} == {
        one.label: one.box for one in scene.squares
    }
    for form in forms:
        assert client.detect(form).detections == expected
    assert client.detect(pixels[..., :1]).width == scene.picture.width


@pytest.mark.parametrize(("cut", "channels"), [(0, 3), (1, 3), (1, 4)])
def test_an_array_gives_the_same_answer_however_it_lies_in_memory(client, scene, cut, channels):
    picture = scene.picture.crop((0, 0, scene.picture.width - cut, scene.picture.height))
    pixels = np.asarray(picture.convert("RGBA"))[..., :channels].copy()
    expected = client.detect(encoded(picture)).detections
    assert len(expected) == 3
    views = [
        pixels,
        pixels[..., ::-1].copy()[..., ::-1],
        pixels[::-1, ::-1].copy()[::-1, ::-1],
        np.pad(pixels, [(1, 1), (3, 2), (0, 0)])[1:-1, 3:-2],
        pixels.transpose(2, 0, 1).copy().transpose(1, 2, 0),
        pixels[..., [2, 1, 0, 0]].copy()[..., 2::-1],
    ]
    for view in views:
        assert client.detect(view).detections == expected


def test_a_program_with_thousands_of_open_files_can_use_it(client, photo):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
    with ExitStack() as stack:
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
        for _ in range(1024):
            stack.callback(os.close, os.open(os.devnull, os.O_RDONLY))
        assert client.detect(photo).detections == client.detect(photo).detections


def test_16_bits_are_not_clipped_however_pillow_holds_them(scene):
    deep = Image.fromarray(np.asarray(scene.picture.convert("L")).astype(np.uint16) * 257)
    for picture in (deep, deep.convert("I")):
        sent = Image.open(io.BytesIO(b"".join(offramp.images.encode(picture, None))))
        assert np.array_equal(sent, deep)


def test_a_view_of_bgr_makes_the_same_jpeg(scene):
    pixels = np.asarray(scene.picture)
    assert offramp.images.encode(pixels[..., ::-1].copy()[..., ::-1], 90) == offramp.images.encode(pixels, 90)


def test_pixels_too_many_for_a_bmp_go_as_jpeg(client, scene):
    assert len(client.detect(scene.picture.resize((4096, 3072), 0)).detections) == 3


def test_what_is_no_image_is_refused_before_it_is_sent(client):
    for array in (np.zeros((8, 8, 3)), np.zeros((3, 8, 8), np.uint8)):
        with pytest.raises(ValueError, match="uint8 of the shape"):
            client.detect(array)
    with pytest.raises(TypeError, match="not NoneType"):
        client.detect(None)


def test_budgets_and_reports(client, photo):
    source = "yard/north & 50%?"
    assert (
        client.set_budget(source, path=CHEAP, priority=2)
        == client.budget(source)
        == {"path": CHEAP, "priority": 2}
    )
    result = client.detect(photo, source=source, frame_id="a+b c", model=None)
    assert (result.path, result.source, result.frame_id) == (CHEAP, source, "a+b c")
    assert client.update_budget(source, path=None) == {"priority": 2}
    client.boost(seconds=60)
    assert client.status()["usage"]["boost_seconds_left"] > 0
    assert max(client.tradeoffs(), key=lambda row: row.accuracy).id == BEST
    with pytest.raises(offramp.OfframpError, match="detector") as caught:
        client.classify(photo)
    assert (caught.value.status, caught.value.code) == (422, "impossible")


def test_models_and_results(client, model, photo):
    assert client.put_model("second", model)["name"] == "second"
    first, _, *later = (client.detect(photo, source=source, model="second") for source in "abaa")
    assert list(client.results(first.id, source="a", with_objects=True)) == later


def test_threads_share_a_client_and_it_outlives_a_restart(model, node, client, photo):
    with ThreadPoolExecutor(4) as pool:
        names = list(map(str, range(20)))
        assert list(pool.map(lambda name: client.detect(photo, frame_id=name).frame_id, names)) == names
    node.stop()
    with Client("--model", model, "--http", node.url.removeprefix("http://"), "--grpc", "none"):
        assert len(client.detect(photo).detections) == 3


def test_its_types_have_the_fields_of_the_schema():
    for kind in (offramp.Box, offramp.Budget, offramp.Cost, offramp.Detection, offramp.Path, offramp.Result):
        assert set(kind.__annotations__) == set(getattr(api, kind.__name__).DESCRIPTOR.fields_by_name)
    assert {"image", "offloaded_by", *offramp.FrameOptions.__annotations__} == set(
        api.DetectRequest.DESCRIPTOR.fields_by_name
    )


def test_pip_installs_it(node, tmp_path):
    options = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--target", tmp_path]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, ROOT / "clients/python"], check=True)
    assert (tmp_path / "offramp/py.typed").exists()
    program = f"import offramp; assert offramp.Client({node.url!r}).tradeoffs()"
    subprocess.run(
        [sys.executable, "-c", program], env=os.environ | {"PYTHONPATH": str(tmp_path)}, check=True
    )
