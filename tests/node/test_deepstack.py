"""DeepStack's routes, called as Frigate, Home Assistant and Blue Iris call them."""

import numpy as np
import pytest
import squares
from client import BEST, CHEAP, Client, encoded, eventually
from deepstack.core import DeepstackException, DeepstackObject
from frames import STORED_AS
from PIL import ExifTags, Image


def post(node, photo, route="detection", query=None, **fields):
    form = {"api_key": ""} | fields
    return node.request(
        "POST", f"/v1/vision/{route}", files={"image": (None, photo)}, data=form, params=query
    )


def predictions(*arguments, **fields):
    reply = post(*arguments, **fields).json()
    assert reply["success"] is True
    return reply["predictions"]


def error(response, status):
    assert (response.status_code, response.json()["success"]) == (status, False)
    return response.json()["error"]


@pytest.fixture
def node(node):
    node.set_budget(path=BEST, max_latency_ms=600000)
    return node


def test_predictions_are_sorted_whole_pixels_and_at_most_twenty(node):
    pixels = np.zeros((128, 128, 3), np.uint8)
    for place in range(25):
        top, left = 24 * (place // 5), 24 * (place % 5)
        pixels[top : top + 24, left : left + 24, (place // 5 + place % 5) % 3] = 255 - place
    photo = encoded(Image.fromarray(pixels))
    assert len(predictions(node, photo, query={"max_detections": 99})) == 25
    found = predictions(node, photo)
    assert len(found) == 20
    assert found == sorted(found, key=lambda one: -one["confidence"])
    assert {type(one[side]) for one in found for side in ("x_min", "y_min", "x_max", "y_max")} == {int}


def test_min_confidence(node, scene):
    faint = np.asarray(scene.picture).clip(0, 192)
    photo = encoded(Image.fromarray(faint))
    assert 0.25 < node.detect(photo)["detections"][0]["score"] < 0.4
    assert predictions(node, photo) == predictions(node, photo, min_confidence="") == []
    for text in ("0.25", "0,25"):
        assert len(predictions(node, photo, min_confidence=text, unknown="passed over")) == 3
    for text in ("45", "high", "nan"):
        assert "min_confidence" in error(post(node, photo, min_confidence=text), 400)


def test_boxes_are_in_stored_pixels(node, scene):
    for orientation, turn in STORED_AS.items():
        stored, exif = scene.picture.transpose(turn), Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        found = predictions(node, encoded(stored, "JPEG", quality=100, subsampling=0, exif=exif))
        boxes = {(one["x_min"], one["y_min"], one["x_max"], one["y_max"]) for one in found}
        assert boxes == {band.getbbox() for band in stored.split()}, orientation


def test_every_error_is_json_and_is_logged(node, photo):
    assert "HTML" in error(post(node, b"<html>"), 400)
    assert "ipcam" in error(post(node, photo, "custom/ipcam"), 404)
    assert "/v1/vision/detection" in error(post(node, photo, "face"), 404)
    assert "POST" in error(node.request("GET", "/v1/vision/detection"), 405)
    assert "multipart" in error(node.request("POST", "/v1/vision/detection", data=photo), 400)
    assert "limit" in error(post(node, bytes(33 << 20)), 413)
    error(node.request("POST", "/v1/vision/detection", headers={"Origin": "https://other.example"}), 403)
    eventually(lambda: "".join(node.log).count("DeepStack request was refused") == 7)
    with pytest.raises(DeepstackException):
        DeepstackObject(*node.address).detect(b"no")


def test_blue_iris_finds_the_detectors_and_uses_one(node, model, photo):
    node.call("PUT", "/v1/models/ipcam", model.read_bytes())
    node.call("PUT", "/v1/models/colours", squares.classifier().SerializeToString())
    for route in ("status/ping", "status/updateavailable"):
        assert node.call("POST", f"/v1/{route}")["success"] is True
    assert node.call("POST", "/v1/vision/custom/list")["models"] == ["default", "ipcam"]
    found = DeepstackObject(*node.address, custom_model="ipcam").detect(photo)
    (result,) = node.call("GET", "/v1/results")["results"]
    assert (result["model"], len(found)) == ("ipcam", len(result["detections"]))
    assert found


def test_the_url_can_name_a_source(node, photo):
    node.set_budget("porch", path=CHEAP)
    assert post(node, photo, query={"source": "porch"}).json()["path"] == CHEAP


def test_a_slow_path_is_passed_over_unless_the_budget_asks_for_it(model_taking, photo):
    with Client("--model", model_taking(150), "--threads", 1) as node:
        node.set_budget(max_latency_ms=60000, path=BEST)
        if min(node.detect(photo)["cost"]["ms"] for _ in range(2)) < 40:
            pytest.skip("this machine runs even the slow path within the aim")
        assert post(node, photo).json()["path"] == BEST
        node.set_budget(max_latency_ms=60000)
        assert node.detect(photo)["path"] == BEST
        assert post(node, photo).json()["path"] != BEST
