"""Every interface gives the clean frame's boxes for every way of writing it, and refuses the same files."""

import io
import itertools
import json
from dataclasses import dataclass

import interfaces
import numpy as np
import onnx
import pytest
import squares
from ballasted import with_ballast, with_profile
from cameras.simulated import MjpegCamera
from client import BEST, Client, encoded, eventually
from frames import JPEG, WRITERS, impostors
from interfaces import GRPCURL, RefusedError, from_json, output_of
from layouts import write
from PIL import ExifTags, Image, ImageOps
from programs import BUILD, ROOT, offramp, replies, report
from rpc import grpc_address
from test_offload import connect, hold_back, started
from watching import put, results

pytestmark = pytest.mark.filterwarnings("ignore:Corrupt EXIF")
needs_grpcurl = pytest.mark.skipif(
    not GRPCURL, reason="grpcurl is missing; scripts/test gets it with micromamba"
)

# The model takes white for a person, so that a grey frame still has one.
COLOURS = {"airplane": "red", "couch": "lime", "person": "white"}
ANY_FILE = [
    *(interfaces.by_raw_body, interfaces.by_chunks, interfaces.by_form, interfaces.by_peer),
    *(
        interfaces.by_grpcio,
        interfaces.by_grpcio_stream,
        interfaces.by_triton_http,
        interfaces.by_triton_grpc,
    ),
    *(interfaces.by_python_bytes, interfaces.by_python_path),
]


@dataclass
class Frame:
    data: bytes
    size: tuple
    boxes: dict


def drawn(size, corners, zoom):
    picture = Image.new("RGB", tuple(np.multiply(size, zoom)))
    boxes = {
        label: tuple(zoom * side for side in (x, y, x + squares.SIDE, y + squares.SIDE))
        for label, (x, y) in zip(COLOURS, corners, strict=True)
    }
    for label, box in boxes.items():
        picture.paste(COLOURS[label], box)
    return picture, boxes


PICTURE, BOXES = drawn((128, 96), [(8, 16), (88, 16), (48, 56)], 2)


@pytest.fixture(scope="module")
def frames():
    made = {
        kind: Frame(write(PICTURE), PICTURE.size, {"person": BOXES["person"]} if "grey" in kind else BOXES)
        for kind, write in WRITERS.items()
    }
    for kind, step in [("jpeg very wide", 1), ("jpeg very tall", -1)]:
        picture, boxes = drawn((128, 24)[::step], [(x, 0)[::step] for x in (8, 48, 96)], 24)
        made[kind] = Frame(JPEG(picture), picture.size, boxes)
    return made


@pytest.fixture(scope="module")
def refused():
    return impostors(PICTURE)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.onnx"
    detector = squares.detector(np.vstack([squares.COLOURNESS[:2], [0, 0, 1]]))
    onnx.save(
        with_profile(with_ballast(detector, 1), lambda number, size: 100**number * size**2 * 1e-10), path
    )
    return path


@pytest.fixture(scope="module")
def node(model):
    """Its `edge` is another node, which sends it every frame."""
    with started(model, "cloud") as cloud, started(model, "edge") as cloud.edge:
        cloud.set_budget(path=BEST, max_latency_ms=600000)
        hold_back(cloud.edge).call("PATCH", "/v1/budget", {"target_accuracy": 0.9, "max_latency_ms": 60000})
        connect(cloud.edge, cloud.url)
        yield cloud


@pytest.fixture(scope="module")
def folder(tmp_path_factory, frames):
    path = tmp_path_factory.mktemp("frames")
    for kind, frame in frames.items():
        (path / f"{kind}.{kind.split()[0].upper()}").write_bytes(frame.data)
    return path


def boxes_in(found):
    boxes = {label: tuple(round(float(side)) for side in box) for label, _, *box in found}
    assert len(boxes) == len(found)
    return boxes


def assert_same(frames, found):
    assert {kind: boxes_in(found[kind]) for kind in frames} == {
        kind: one.boxes for kind, one in frames.items()
    }


@pytest.mark.parametrize(
    "detect", [*ANY_FILE, interfaces.by_wrong_type, interfaces.by_python_pillow, interfaces.by_python_array]
)
def test_a_node_gives_the_clean_frames_boxes(node, frames, detect):
    assert_same(frames, {kind: detect(node, frame.data) for kind, frame in frames.items()})


def test_deepstack_gives_them_in_the_stored_image(node, frames):
    def upright(data, label, score, *box):
        stored = Image.open(io.BytesIO(data))
        mask = Image.new("L", stored.size)
        mask.paste(255, box)
        mask.getexif()[ExifTags.Base.Orientation] = stored.getexif().get(ExifTags.Base.Orientation, 1)
        return label, score, *ImageOps.exif_transpose(mask).getbbox()

    found = {
        kind: [upright(frame.data, *one) for one in interfaces.by_deepstack_form(node, frame.data)]
        for kind, frame in frames.items()
    }
    assert_same(frames, found)


@pytest.mark.parametrize("detect", [*ANY_FILE, interfaces.by_deepstack_form])
def test_a_node_says_what_came_in_place_of_an_image(node, refused, detect):
    for data, words in refused:
        with pytest.raises(RefusedError, match=words):
            detect(node, data)


@pytest.mark.parametrize(("path", "step"), [("/video", 1), ("/now.jpg", 7)])
def test_a_stream_gives_them(node, frames, path, step):
    frames, found = dict(list(frames.items())[::step]), {}
    with MjpegCamera(lambda: None, fps=200) as camera:
        for number, (kind, frame) in enumerate(frames.items()):
            camera.capture = lambda frame=frame: frame.data
            camera.pages["/now.jpg"] = (200, {"Content-Type": "image/jpeg"}, frame.data)
            name = f"{path[1:]}{number}"
            put(node, name, url=camera.url + path)
            found[kind] = from_json(eventually(lambda name=name: results(node, name))[0])
            node.call("DELETE", f"/v1/streams/{name}")
    assert_same(frames, found)


def test_the_command_line_gives_them(model, folder, frames):
    lines = replies("detect", folder, "--model", model, "--path", BEST)
    assert_same(frames, {line["frame_id"].split("/")[-1].split(".")[0]: from_json(line) for line in lines})


def by_library(model, files):
    return output_of(BUILD / "tests/bin/detect_images", model, *files, given=b"").decode().splitlines()


def test_the_library_gives_them(model, folder, frames):
    files = list(folder.iterdir())
    found = {
        file.stem: [(one.split()[0], None, *one.split()[1:]) for one in line.split(",")[:-1]]
        for file, line in zip(files, by_library(model, files), strict=True)
    }
    assert_same(frames, found)


def test_the_programs_say_what_came_in_place_of_an_image(model, refused, tmp_path):
    files = [tmp_path / f"{number}.jpg" for number in range(len(refused))]
    for file, (data, _) in zip(files, refused, strict=True):
        file.write_bytes(data)
    detecting = offramp("detect", tmp_path, "--model", model, status=1).stderr
    measuring = offramp("eval", "--data", tmp_path, "--model", model, status=1).stderr
    for file, (_, words), line in zip(files, refused, by_library(model, files), strict=True):
        assert words in line
        assert f"{file}: {line.removeprefix('! ')}" in detecting
        assert f"{file}: {line.removeprefix('! ')}" in measuring


def test_a_data_set_of_them_is_found_perfectly(model, folder, frames, tmp_path):
    document = {"images": [], "annotations": [], "categories": [{"id": one, "name": one} for one in COLOURS]}
    for file in folder.iterdir():
        (width, height), boxes = frames[file.stem].size, frames[file.stem].boxes
        (tmp_path / file.name).symlink_to(file)
        document["images"].append({"id": file.stem, "file_name": file.name, "width": width, "height": height})
        document["annotations"] += [
            {"image_id": file.stem, "category_id": label, "bbox": [left, top, right - left, bottom - top]}
            for label, (left, top, right, bottom) in boxes.items()
        ]
    write(tmp_path / "boxes.json", json.dumps(document))
    measured = report("eval", "--model", model, "--data", tmp_path, "--path", BEST)
    assert (measured["images"], measured["coco_ap"]) == (len(frames), pytest.approx(1))
    output = tmp_path / "profiled.onnx"
    offramp("profile", "--model", model, "--data", tmp_path, "--precisions", "fp32,int8", "--output", output)
    profiled = report("inspect", "--model", output)
    assert profiled["data"].endswith(f", {len(frames)} images")
    assert [row["accuracy"] for row in profiled["paths"] if row["id"].startswith("exit2-128")] == [1, 1]


def test_slivers_get_boxes_within_them():
    with Client("--model", ROOT / "models/tiny.onnx") as node:
        for size, step, file_format in itertools.product([(65500, 1), (9000, 30)], [1, -1], ["JPEG", "PNG"]):
            sliver = encoded(PICTURE.resize(size[::step], Image.NEAREST), file_format)
            reply = node.detect(sliver, min_score=0, deadline_ms=60000)
            assert (reply["width"], reply["height"]) == size[::step]
            assert reply["detections"]
            for _, _, left, top, right, bottom in from_json(reply):
                assert 0 <= left <= right <= reply["width"]
                assert 0 <= top <= bottom <= reply["height"]


@pytest.mark.parametrize(
    "detect",
    [
        *ANY_FILE,
        interfaces.by_curl,
        pytest.param(interfaces.by_grpcurl, marks=needs_grpcurl),
        interfaces.by_deepstack_client,
    ],
)
def test_a_client_gets_the_same_scores(node, detect):
    photo = JPEG(PICTURE)
    found = detect(node, photo)
    assert boxes_in(found) == BOXES
    assert [one[1] for one in found] == pytest.approx(
        [one["score"] for one in node.detect(photo)["detections"]], abs=1e-5
    )


@needs_grpcurl
def test_grpcurl_describes_the_node_with_its_comments(node):
    described = output_of(GRPCURL, "-plaintext", grpc_address(node), "describe", given=b"").decode()
    assert "rpc DetectStream ( stream .offramp.v1.DetectRequest )" in described
    assert "Finds the objects in an image." in described
    assert "grpc.reflection.v1.ServerReflection is a service" in described
