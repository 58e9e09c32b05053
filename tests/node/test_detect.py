"""Frames in and boxes out, and what is refused."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import numpy as np
import onnx
import pytest
import squares
from client import BEST, Client, encoded, eventually, labels_of, refusal, status_of
from load.average_precision import pairwise_iou
from offramp_cli import ROOT, OfframpError, report
from PIL import Image

SAMPLE = ROOT / "pipeline/sample.jpg"


def test_a_reply_has_the_boxes_and_says_how_it_was_made(node, scene, photo):
    captured = "2027-01-02T18:00:00+01:00"
    reply = node.detect(photo, source='gate <b>"é"', frame_id="a&b", captured_at=captured)
    boxes = {found["label"]: tuple(found["box"].values()) for found in reply["detections"]}
    assert boxes == {square.label: pytest.approx(square.box, abs=0.1) for square in scene.squares}
    assert (reply["source"], reply["frame_id"], reply["captured_at"]) == ('gate <b>"é"', "a&b", captured)
    assert (reply["width"], reply["height"], reply["model"]) == (128, 96, "default")
    assert (reply["path"], reply["reason"], reply["profiled_accuracy"]) == (BEST, "best", 0.9)
    assert reply["cost"]["gmacs"] == pytest.approx(node.row(BEST)["gmacs"], rel=0.05)
    assert reply["cost"]["energy_source"] == "estimated"
    assert abs(datetime.fromisoformat(reply["received_at"]) - datetime.now(UTC)) < timedelta(minutes=1)
    assert node.detect(photo, max_detections=1)["detections"] == reply["detections"][:1]
    assert node.detect(photo, min_score=1)["detections"] == []
    assert node.detect(photo)["id"] == reply["id"] + 3


@pytest.mark.parametrize(
    "arguments",
    [
        ["--data-binary", "@{}"],
        ["--data-binary", "@{}", "-H", "Transfer-Encoding: chunked"],
        ["--data-binary", "@{}", "-H", "Expect: 100-continue", "-H", "Content-Type: image/jpeg"],
        ["--data-binary", "@{}", "--http1.0"],
        ["-F", "image=@{}"],
        ["-F", "image=<{}"],
        ["-F", "frame_id=", "-F", "upload=@{}", "-F", "min_score=0.25"],
    ],
)
def test_curl_may_send_a_frame_in_any_way(node, model, scene, tmp_path, arguments):
    file = tmp_path / "frame.bmp"  # Larger than any buffer on its way.
    scene.picture.resize((512, 384), Image.Resampling.NEAREST).save(file)
    command = [
        "curl",
        "-sS",
        "--noproxy",
        "*",
        *(one.format(file) for one in arguments),
        f"{node.url}/v1/detect",
    ]
    reply = json.loads(subprocess.check_output(command))
    assert labels_of(reply) == squares.LABELS
    assert reply["detections"] == report("detect", "--model", model, file)["detections"]


def test_concurrent_clients_get_their_own_answers(node):
    photos = [encoded(squares.scene(seed).picture) for seed in range(8)]
    alone = [node.detect(photo)["detections"] for photo in photos]
    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(lambda photo: node.detect(photo, path=BEST, deadline_ms=60000), photos * 20))
    assert [reply["detections"] for reply in replies] == alone * 20
    assert len({reply["id"] for reply in replies}) == len(replies)
    eventually(lambda: node.status()["frame_bytes"] == 0)


def test_bad_frames_and_queries_are_named_and_the_node_goes_on(node, photo):
    for body, cause in [(b"", "empty"), (b"<html>", "HTML"), (photo[:100], "cut off"), (b"GIF89a", "GIF")]:
        assert cause in refusal(node.post(body), 400)
    for query, status, cause in [
        ({"deadline": 5}, 400, "deadline_ms"),
        ({"min_score": "0,5"}, 400, '"0,5"'),
        ({"min_score": "nan"}, 400, "min_score"),
        ({"min_score": 25}, 422, "from 0 to 1"),
        ({"max_detections": 0}, 422, "max_detections"),
        ({"deadline_ms": -1}, 422, "deadline_ms"),
        ({"path": "exit9"}, 422, BEST),
        ({"target_accuracy": 0.95}, 422, "0.9"),
        ({"model": "other"}, 404, "default"),
        ({"source": "a\nb"}, 400, "control"),
        ({"source": "a\0b"}, 400, "NUL"),
        ({"source": b"\xff"}, 400, "UTF-8"),
        ({"source": "a" * 129}, 400, "128"),
        ({"captured_at": "2027-02-30T00:00:00Z"}, 400, "RFC 3339"),
    ]:
        assert cause in refusal(node.post(photo, **query), status)
    for form, cause in [({"a": photo, "b": photo}, "more than one"), ({"source": (None, "a")}, "no file")]:
        assert cause in refusal(node.request("POST", "/v1/detect", files=form), 400)
    cut_off = {"data": b"--x\r\nContent-Dis", "headers": {"Content-Type": "multipart/form-data; boundary=x"}}
    assert "form" in refusal(node.request("POST", "/v1/detect", **cut_off), 400)
    assert "detector" in refusal(node.request("POST", "/v1/classify", data=photo), 422)
    assert "/v1/detect" in refusal(node.request("POST", "/detect", data=photo), 404)
    assert node.request("GET", "/v1/detect").headers["Allow"] == "POST"
    assert labels_of(node.detect(photo)) == squares.LABELS
    eventually(lambda: node.status()["frame_bytes"] == 0)


def test_a_body_past_the_limit_is_refused_whether_or_not_it_is_sent(node):
    assert status_of(node.begin(b"", length=10**12)) == 413
    assert "32 MiB" in refusal(node.post(bytes(40 << 20)), 413)
    assert "32 MiB" in refusal(node.post(bytes(1 << 20) for _ in range(34)), 413)
    assert "64 KiB" in refusal(node.request("PUT", "/v1/budget", data=" " * 70000), 413)
    eventually(lambda: node.status()["frame_bytes"] == 0)


def test_bodies_and_decoding_share_one_allowance(model, photo):
    with Client("--model", model, "--frame-memory", 40) as node:
        assert "--frame-memory" in refusal(node.post(encoded(Image.new("1", (4000, 4000)))), 413)
        with node.begin(bytes(30_000_000), length=32_000_000):
            eventually(lambda: node.status()["frame_bytes"] == 30_000_000)
            assert "--frame-memory" in refusal(node.post(bytes(11_000_000)), 429)
            assert "--frame-memory" in refusal(node.post(encoded(Image.new("1", (2000, 2000)))), 429)
            assert node.post(photo).ok
        eventually(lambda: node.status()["frame_bytes"] == 0)


def test_another_sites_page_can_do_nothing(node):
    port = node.address[1]
    for headers in [
        {"Host": f"rebound.example:{port}"},
        {"Host": "127.0.0.1.example"},
        {"Host": "localhost.example"},
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
    ]:
        assert next(iter(headers)) in refusal(
            node.request("PUT", "/v1/budget", json={"path": BEST}, headers=headers), 403
        )
    assert node.call("GET", "/v1/budget") == {}
    for headers in [{"Origin": node.url}, {"Host": "LOCALHOST"}, {"Host": f"[::1]:{port}"}]:
        assert node.request("GET", "/healthz", headers=headers).ok
    assert node.request("HEAD", "/readyz").ok


def test_a_node_that_cannot_start_says_why(node, model, tmp_path):
    for arguments, cause in [
        (["--http", "gate:0"], "IP address"),
        (["--http", "8640"], "HOST:PORT"),
        (["--http", "localhost:65536"], "HOST:PORT"),
        (["--http", f"127.0.0.1:{node.address[1]}"], "in use"),
        (["--model", tmp_path / "missing.onnx"], "missing.onnx"),
        (["--power-sensor", tmp_path / "power1_input"], "power1_input"),
        (["--state-dir", model], "state folder"),
    ]:
        with pytest.raises(OfframpError, match=cause):
            Client("--model", model, *arguments)


def test_a_classifier_classifies(tmp_path):
    onnx.save(squares.classifier(), tmp_path / "colours.onnx")
    green = encoded(Image.new("RGB", (40, 40), "lime"))
    with Client("--model", tmp_path / "colours.onnx") as node:
        assert node.call("POST", "/v1/classify", green)["detections"][0]["class_id"] == 1
        assert "classifier" in refusal(node.post(green), 422)
        assert "profile" in refusal(node.request("PUT", "/v1/budget", json={"target_accuracy": 0.5}), 422)
        assert any("profile" in note for note in node.status()["notes"])


@pytest.mark.parametrize(
    ("file", "needs"),
    [
        ("models/default.onnx", "models/detr-resnet-50.safetensors"),
        ("../shared/data/models/yolo11n_int8.onnx", "../shared/data"),
    ],
)
def test_real_models_find_the_astronaut(file, needs):
    if not (ROOT / needs).exists():
        pytest.skip(f"{needs} is absent")
    with Client("--model", ROOT / file) as node:
        found = node.detect(SAMPLE.read_bytes())["detections"][0]
    assert found["label"] == "person"
    box = np.array([list(found["box"].values())], np.float32)
    assert pairwise_iou(box, np.array([[25, 14, 363, 384]], np.float32)) > 0.6
