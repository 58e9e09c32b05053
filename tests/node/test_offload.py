"""Frames that go to a peer, and come back. A ceiling keeps the edge from its best path without any load."""

import json
import signal
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from ballasted import variant
from cameras.simulated import MjpegCamera
from client import BEST, CHEAP, Client, encoded, eventually, labels_of, refusal
from load.generator import Frame, arrivals, play
from load.link import Link
from videos import zoomed

WANTING = {"target_accuracy": 0.9, "deadline_ms": 8000}


def started(model, name, *arguments):
    return Client("--model", model, "--threads", 1, "--name", name, "--power-sensor", "none", *arguments)


def hold_back(node):
    node.set_budget(max_gmacs_per_frame=node.row(CHEAP)["gmacs"] * 2)
    return node


@pytest.fixture
def edge(model):
    with started(model, "edge") as node:
        yield hold_back(node)


@pytest.fixture
def cloud(model):
    with started(model, "cloud") as node:
        yield node


def peer_of(node):
    return node.status()["peers"][0]


def connect(node, url, **fields):
    node.call("PUT", "/v1/peers", {"peers": [{"name": "cloud", "url": url, **fields}]})
    eventually(lambda: peer_of(node)["usable"])


def test_a_peer_answers_what_the_node_cannot_and_the_result_is_logged_once(edge, cloud, photo):
    assert edge.detect(photo, **WANTING)["path"] == CHEAP
    connect(edge, cloud.url)
    reply = edge.detect(photo, source="yard", frame_id="7", **WANTING)
    assert (reply["node"], reply["answered_by"], reply["path"]) == ("edge", "cloud", BEST)
    assert (reply["source"], reply["frame_id"], reply["stored"]) == ("yard", "7", True)
    assert edge.call("GET", "/v1/results?source=yard")["results"] == [reply]
    assert cloud.call("GET", "/v1/results")["results"] == []
    assert cloud.usage("edge")["answered"] == edge.usage("yard")["answered"] == 1
    assert edge.metrics()["offramp_peer_answers_total", "cloud"] == 1
    assert reply["detections"] == cloud.detect(photo, **WANTING)["detections"]
    assert len(edge.detect(photo, max_detections=1, **WANTING)["detections"]) == 1
    assert edge.detect(photo, min_accuracy=0.9, deadline_ms=8000)["answered_by"] == "cloud"

    for stays in [{}, {"target_accuracy": 0.7}, {"path": BEST}]:
        assert "answered_by" not in edge.detect(photo, deadline_ms=8000, **stays)
    refusal(edge.post(photo, target_accuracy=0.95), 422)
    refusal(edge.post(photo, target_accuracy=0.9, deadline_ms=1e7), 422)
    refusal(edge.post(photo[: len(photo) // 2], **WANTING), 400)
    assert edge.detect(photo, **WANTING)["answered_by"] == "cloud"
    edge.call("PUT", "/v1/peers", {"peers": []})
    assert edge.detect(photo, **WANTING)["path"] == CHEAP


def test_the_other_servers_protocols_name_the_peer_too(edge, cloud, photo):
    connect(edge, cloud.url)
    edge.call("PATCH", "/v1/budget", {"target_accuracy": 0.9, "max_latency_ms": 8000})
    assert (
        edge.request("POST", "/v1/vision/detection", files={"image": photo}).json()["answered_by"] == "cloud"
    )
    pixels = {"name": "image", "datatype": "UINT8", "shape": [96, 128, 3], "data": [0] * (96 * 128 * 3)}
    reply = edge.call("POST", "/v2/models/default/infer", {"inputs": [pixels]})
    assert reply["parameters"]["answered_by"] == "cloud"


def test_a_frame_goes_no_further_than_one_peer(edge, cloud, photo):
    connect(edge, cloud.url)
    assert edge.detect(photo, offloaded_by="another", **WANTING)["path"] == CHEAP
    connect(cloud, edge.url)
    for node in (edge, cloud):
        node.set_budget(battery={"joules": 0.001, "until": "2999-01-01T00:00:00Z"})
        eventually(lambda node=node: node.post(photo, path=BEST).status_code == 429)
    assert "battery" in refusal(edge.post(photo, deadline_ms=8000), 429)
    assert (peer_of(edge)["returned"], peer_of(cloud)["returned"]) == (1, 0)


def test_a_cut_slow_or_dead_peer_fails_no_frame(edge, cloud, photo):
    def path(deadline_ms=1000):
        return edge.detect(photo, target_accuracy=0.9, deadline_ms=deadline_ms)["path"]

    with Link(cloud.address) as link:
        connect(edge, link.url)
        assert path(8000) == BEST
        link.is_cut = True
        assert [path() for _ in range(5)] == [CHEAP] * 5
        peer = peer_of(edge)
        assert (peer["usable"], peer["returned"]) == (False, 1)
        assert "no reply" in peer["error"]
        link.is_cut = False
        eventually(lambda: path(8000) == BEST)

        link.round_trip_ms = 400
        edge.call("PUT", "/v1/peers", {"peers": []})
        connect(edge, link.url)
        assert (path(), path(8000)) == (CHEAP, BEST)
        assert peer_of(edge)["returned"] == 0
        assert peer_of(edge)["round_trip_ms"] > 390
        cloud.stop(signal.SIGKILL)
        assert path(8000) == CHEAP


def test_a_frame_that_comes_back_after_a_swap_keeps_its_budget(edge, cloud, model, photo):
    with Link(cloud.address) as link, ThreadPoolExecutor() as pool:
        connect(edge, link.url)
        link.is_cut = True
        reply = pool.submit(edge.detect, photo, target_accuracy=0.9, deadline_ms=3000)
        eventually(lambda: edge.status()["sources"])
        edge.call("PUT", "/v1/models/default", model.read_bytes())
        assert (reply.result()["path"], reply.result()["reason"]) == (CHEAP, "max_gmacs_per_frame")


def test_a_stopping_node_answers_the_frames_that_are_away(edge, cloud, photo):
    with Link(cloud.address) as link, ThreadPoolExecutor() as pool:
        connect(edge, link.url)
        link.is_cut = True
        reply = pool.submit(edge.detect, photo, target_accuracy=0.9, deadline_ms=2000)
        eventually(lambda: edge.status()["sources"])
        edge.call("PUT", "/v1/peers", {"peers": []})
        assert edge.stop() == 0
        assert reply.result()["path"] == CHEAP


def test_overload_spills_to_the_peer_and_cutting_the_link_fails_nothing(slow_model, photo):
    with (
        started(slow_model, "edge") as edge,
        started(slow_model, "cloud") as cloud,
        Link(cloud.address) as link,
    ):
        connect(edge, link.url)
        deadline_ms = max(1000, 30 * edge.row(BEST)["ms"])
        count = round(deadline_ms / edge.row(BEST)["ms"] * 2)
        burst = [Frame(0, 0, f"deadline_ms={deadline_ms}") for _ in range(count)]
        play(edge.address, [photo], burst)
        assert {frame.status for frame in burst} == {200}
        answers = Counter((frame.reply().get("answered_by"), frame.reply()["path"]) for frame in burst)
        assert answers["cloud", BEST] > 0 < answers[None, BEST]

        threading.Timer(1, setattr, [link, "is_cut", True]).start()
        frames = arrivals(2e3 / edge.row(BEST)["ms"], 2.5, 1, deadline_ms=deadline_ms)
        play(edge.address, [photo], frames)
        assert {frame.status for frame in frames} == {200}
        assert eventually(lambda: not peer_of(edge)["usable"])


def test_a_target_beyond_the_nodes_model_gets_its_best_while_the_peer_is_gone(model, photo, tmp_path):
    weak = variant(model, tmp_path, "offramp.profile", lambda z: z["paths"][-1].update(accuracy=0.8))
    with started(weak, "edge") as edge:
        refusal(edge.post(photo, **WANTING), 422)
        with started(model, "cloud") as cloud:
            connect(edge, cloud.url)
            assert edge.detect(photo, **WANTING)["profiled_accuracy"] == 0.9
        assert edge.detect(photo, **WANTING)["profiled_accuracy"] == 0.8
        refusal(edge.post(photo, min_accuracy=0.9), 422)


def test_accuracies_from_other_data_meet_no_target(edge, model, photo, tmp_path):
    with started(variant(model, tmp_path, "offramp.profile", lambda z: z.update(data="x")), "cloud") as cloud:
        connect(edge, cloud.url)
        assert edge.detect(photo, **WANTING)["path"] == CHEAP
        edge.set_budget(battery={"joules": 0.001, "until": "2999-01-01T00:00:00Z"})
        eventually(lambda: edge.detect(photo, deadline_ms=8000).get("answered_by"))


def test_labels_keep_the_nodes_own_ids_and_a_peer_must_have_them_all(edge, model, photo, tmp_path):
    def with_labels(labels):
        return started(variant(model, tmp_path, "offramp.model", lambda m: m.update(labels=labels)), "cloud")

    with with_labels(["Person", "airplane", "couch"]) as cloud:
        connect(edge, cloud.url)
        found = edge.detect(photo, **WANTING)["detections"]
        assert {one["label"]: one["class_id"] for one in found} == {"airplane": 0, "couch": 1, "person": 2}
    with with_labels(["airplane", "couch", "plate"]) as cloud:
        connect(edge, cloud.url)
        assert edge.detect(photo, **WANTING)["path"] == CHEAP
        assert '"person"' in peer_of(edge)["error"]


def test_a_cameras_frames_go_too_with_their_region_and_labels(edge, cloud, scene):
    jpeg = encoded(zoomed(scene), "JPEG", quality=95)
    region = {"x_min": 0.0625, "y_min": 0.125, "x_max": 1, "y_max": 1}
    settings = {"labels": ["person", "couch"], "region": region}

    def first_result(node):
        node.set_budget("yard", target_accuracy=0.9, max_latency_ms=8000)
        node.call("PUT", "/v1/streams/yard", settings | {"url": camera.url})
        return eventually(lambda: node.call("GET", "/v1/results?source=yard")["results"])[0]

    connect(edge, cloud.url)
    with MjpegCamera(lambda: jpeg) as camera:
        offloaded, direct = first_result(edge), first_result(cloud)
    assert offloaded["answered_by"] == "cloud"
    assert (offloaded["width"], offloaded["height"]) == zoomed(scene).size
    assert labels_of(offloaded) == labels_of(direct) == ["couch", "person"]
    boxes = [
        [list(one["box"].values()) for one in sorted(result["detections"], key=lambda one: one["label"])]
        for result in (offloaded, direct)
    ]
    np.testing.assert_allclose(*boxes, atol=2)


def test_a_peer_behind_tls_and_a_detect_key(model, photo, tmp_path):
    certificate, key, secret = tmp_path / "cert.pem", tmp_path / "key.pem", "a-key-that-only-detects"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=cloud"
    extension = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([*command.split(), *extension], check=True, capture_output=True)
    (tmp_path / "secret").write_text(secret)
    locks = ["--tls-cert", certificate, "--tls-key", key, "--detect-key-file", tmp_path / "secret"]
    with started(model, "cloud", *locks) as cloud:
        for trust, given, cause in [
            ([], secret, "certificate"),
            (["--peer-ca", certificate], "wrong", "key"),
        ]:
            with started(model, "edge", *trust) as edge:
                edge.call("PUT", "/v1/peers", {"peers": [{"name": "cloud", "url": cloud.url, "key": given}]})
                eventually(lambda cause=cause: cause in peer_of(edge)["error"])
        with started(model, "edge", "--peer-ca", certificate) as edge:
            connect(hold_back(edge), cloud.url, key=secret)
            assert edge.detect(photo, **WANTING)["answered_by"] == "cloud"


@contextmanager
def impostor(offers, answer):
    class Handler(BaseHTTPRequestHandler):
        def reply(self, body):
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def do_GET(self):
            self.reply(json.dumps(offers).encode())

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.reply(answer)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_a_reply_that_is_no_result_for_this_frame_is_not_believed(edge, cloud, photo):
    offers, result = cloud.call("GET", "/v1/offers"), cloud.detect(photo, **WANTING)
    found = result["detections"][0]
    for answer, path in [
        (result | {"added_later": 1}, BEST),
        ("<html>Sign in to this network</html>", CHEAP),
        (result | {"width": 1}, CHEAP),
        (result | {"detections": [found | {"box": found["box"] | {"x_max": 1e6}}]}, CHEAP),
    ]:
        with impostor(offers, json.dumps(answer).encode()) as url:
            connect(edge, url)
            assert edge.detect(photo, **WANTING)["path"] == path
