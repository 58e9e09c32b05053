"""Several models on one node, and changing them while it serves."""

import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import onnx
import pytest
import squares
from client import BEST, CHEAP, Client, refusal, status_of
from rpc import api, channel_to, patient, stub_on


@pytest.fixture(scope="module")
def unprofiled():
    return squares.detector().SerializeToString()


def upload(node, name, file):
    return node.request("PUT", f"/v1/models/{name}", data=file)


def names(node):
    return {model["name"]: model["uploaded"] for model in node.call("GET", "/v1/models")["models"]}


def test_models_come_and_go(node, photo, unprofiled):
    with channel_to(patient(node)) as channel:
        assert not stub_on(channel).PutModel(api.ModelUpload(name="plain", file=unprofiled)).profiled
    assert node.request(
        "PUT", "/v1/models/kinds", files={"file": squares.classifier().SerializeToString()}
    ).ok
    assert names(node) == {"default": False, "plain": True, "kinds": True}
    assert node.detect(photo, model="plain")["model"] == "plain"
    assert node.request("POST", "/v1/classify?model=kinds", data=photo).ok
    node.call("DELETE", "/v1/models/plain")
    assert '"default", "kinds"' in refusal(node.post(photo, model="plain"), 404)
    refusal(node.request("DELETE", "/v1/models/default"), 409)
    assert "letters" in refusal(upload(node, "a%2F..%2Fb", unprofiled), 400)


def test_aims_are_about_one_model_and_ceilings_about_all(node, model, photo):
    assert upload(patient(node), "twin", model.read_bytes()).ok
    node.call("PATCH", "/v1/budget", {"path": CHEAP})
    assert [node.detect(photo, model=name)["path"] for name in ("default", "twin")] == [CHEAP, BEST]
    node.set_budget("yard", model="twin")
    assert node.detect(photo, source="yard")["model"] == "twin"
    assert "source yard" in refusal(node.request("DELETE", "/v1/models/twin"), 409)
    node.set_budget(max_latency_ms=600000, max_gmacs_per_frame=node.row(BEST)["gmacs"] / 2)
    assert node.choice(photo, model="twin") == (CHEAP, "max_gmacs_per_frame")


def test_a_bad_upload_leaves_the_old_model_serving(model, photo, unprofiled, tmp_path):
    with Client("--model", model, "--state-dir", tmp_path) as node:
        node.set_budget(max_latency_ms=600000, target_accuracy=0.7)
        outside = onnx.load(model)
        weights = outside.graph.initializer[-1]
        (tmp_path / "weights").write_bytes(weights.raw_data)
        onnx.external_data_helper.set_external_data(weights, "weights")
        weights.ClearField("raw_data")
        for file, status, cause in [
            (b"", 400, "empty"),
            (photo, 400, "the upload: it is not an ONNX file"),
            (model.read_bytes()[:-5000], 400, "cut short"),
            (outside.SerializeToString(), 400, "another file"),
            (unprofiled, 409, "budget of the node"),
        ]:
            assert cause in refusal(upload(node, "default", file), status)
        peer = socket.create_connection(node.address, timeout=60)
        peer.sendall(b"PUT /v1/models/big HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2147483649\r\n\r\n")
        assert status_of(peer) == 413
        assert node.detect(photo)["path"] == CHEAP
        assert names(node) == {"default": False}
        assert not list(tmp_path.glob("uploaded*"))


def test_uploads_survive_a_crash_until_the_node_is_given_another_model(model, unprofiled, tmp_path):
    state = ("--state-dir", tmp_path / "state")
    with Client("--model", model, *state) as node:
        for name in ("default", "second", "second"):
            assert upload(node, name, unprofiled).ok
        node.stop(signal.SIGKILL)
    with Client("--model", model, *state) as node:
        assert names(node) == {"default": True, "second": True}
        node.call("DELETE", "/v1/models/default")
        assert node.call("GET", "/v1/models/default")["profiled"]
        assert upload(node, "default", unprofiled).ok
    (tmp_path / "new.onnx").write_bytes(model.read_bytes())
    with Client("--model", tmp_path / "new.onnx", *state) as node:
        assert names(node) == {"default": False, "second": True}
        assert len(list((tmp_path / "state").glob("uploaded*"))) == 1


def test_swaps_under_load_fail_no_request_and_keep_the_pin(node, model, photo, unprofiled):
    node.set_budget(max_latency_ms=600000, path=CHEAP, audit_share=0.2)
    done = threading.Event()

    def send():
        replies = []
        while not done.is_set():
            replies.append(node.detect(photo))
            node.status()
        return replies

    with ThreadPoolExecutor() as pool:
        senders = [pool.submit(send) for _ in range(4)]
        try:
            for file in [unprofiled, model.read_bytes()] * 8:
                assert upload(node, "default", file).ok
        finally:
            done.set()
    replies = [reply for sender in senders for reply in sender.result()]
    assert {reply["path"] for reply in replies} == {CHEAP}
    assert {"profiled_accuracy" in reply for reply in replies} == {True, False}
