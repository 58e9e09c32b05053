"""Input past each limit that the docs state."""

import resource
import socket
import struct
import zlib
from contextlib import ExitStack
from pathlib import Path

import h2.errors
import h2.events
import pytest
from carriers import CARRIERS, http_chunks
from client import IS_SANITIZED, Client, encoded, eventually, frozen, refusal, status_of
from PIL import Image
from rpc import api, channel_to, failure, stub_on
from rpc_frames import RESOURCE_EXHAUSTED, Peer, framed
from videos import film


def png_claiming(width, height):
    file = encoded(Image.new("RGB", (8, 8)))
    header = b"IHDR" + struct.pack(">II", width, height) + file[24:29]
    return file[:12] + header + struct.pack(">I", zlib.crc32(header)) + file[33:]


def progressive_jpeg_claiming(width, height):
    file = encoded(Image.new("RGB", (8, 8)), "JPEG", progressive=True, subsampling=0)
    size_at = file.index(b"\xff\xc2") + 5
    return file[:size_at] + struct.pack(">HH", height, width) + file[size_at + 4 :]


@pytest.fixture(scope="module")
def capped(model, photo):
    """It may take 100 MB more than it has, and whatever it is sent, it must then still answer."""
    with Client("--model", model, "--threads", 1) as node:
        node.detect(photo)
        if not IS_SANITIZED:
            words = Path(f"/proc/{node.process.pid}/status").read_text().split()
            cap = int(words[words.index("VmData:") + 1]) * 1024 + 100_000_000
            resource.prlimit(node.process.pid, resource.RLIMIT_DATA, (cap, cap))
        yield node
        assert len(node.detect(photo)["detections"]) == 3
        eventually(lambda: node.status()["frame_bytes"] == 0)


@pytest.mark.parametrize(
    ("request_line", "length"),
    [
        ("POST /v1/detect", 33 << 20),
        ("POST /v1/detect", 1 << 62),
        ("POST /v1/vision/detection", 33 << 20),
        ("POST /v2/models/default/infer", 1 << 30),
        ("PUT /v1/models/large", (2 << 30) + 1),
        ("PUT /v1/budget", (64 << 10) + 1),
        ("PUT /v1/peers", (64 << 10) + 1),
        ("PUT /v1/streams/yard", (64 << 10) + 1),
    ],
)
def test_a_body_past_its_limit_is_refused_before_any_of_it_is_sent(capped, request_line, length):
    peer = socket.create_connection(capped.address, timeout=10)
    peer.sendall(f"{request_line} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n".encode())
    assert status_of(peer) == 413


@pytest.mark.parametrize("carry", CARRIERS)
def test_a_frame_past_a_limit_is_refused_on_every_protocol(capped, photo, carry):
    assert "32 MiB" in carry(capped, photo + bytes((32 << 20) + 1 - len(photo)))
    assert "limit" in carry(capped, bytes(120 << 20 if carry is http_chunks else 33 << 20))
    assert "megapixels" in carry(capped, png_claiming(10001, 10000))
    assert "65535" in carry(capped, png_claiming(65536, 1)).replace(",", "")
    assert "--frame-memory" in carry(capped, progressive_jpeg_claiming(10000, 10000))
    assert "128 bytes" in carry(capped, photo, source="x" * 129)
    assert "256 bytes" in carry(capped, photo, frame_id="x" * 257)


def test_other_requests_past_a_limit_are_refused(capped, photo):
    assert "depth" in refusal(capped.request("PUT", "/v1/budget", data=b"[" * 60000), 400)
    assert "64 KiB" in refusal(capped.request("PUT", "/v1/budget", data=iter([b" " * 65537])), 413)
    assert capped.request("GET", "/v1/status", headers={"Cookie": "x" * 100_000}).status_code == 431
    assert capped.request("GET", "/v1/results?source=" + "x" * 100_000).status_code == 414
    parts = {f"part{number}": b"x" for number in range(33)}
    assert "32 parts" in refusal(capped.request("POST", "/v1/detect", files=parts), 413)
    key = {"name": "long", "role": "read", "key": "k" * 513}
    assert "512" in refusal(capped.request("POST", "/v1/keys", json=key), 400)
    peers = [{"name": f"p{number}", "url": capped.url} for number in range(17)]
    assert "16" in refusal(capped.request("PUT", "/v1/peers", json={"peers": peers}), 422)
    with channel_to(capped) as channel:
        stub = stub_on(channel)
        assert "limit" in failure("RESOURCE_EXHAUSTED", stub.PutModel, api.ModelUpload(file=bytes(129 << 20)))
        assert "limit" in failure(
            "RESOURCE_EXHAUSTED", stub.UpdateBudget, api.BudgetUpdate(source="x" * 65537)
        )
        beside = api.DetectRequest(image=photo, frame_id="x" * 65537)
        assert "65536" in failure("RESOURCE_EXHAUSTED", stub.Detect, beside)
        assert "16" in failure("FAILED_PRECONDITION", stub.PutPeers, api.Peers(peers=peers))
        for query in ({"limit": 1001}, {"last": 1001}):
            assert "1000" in refusal(capped.request("GET", "/v1/results", params=query), 422)
            assert "1000" in failure("FAILED_PRECONDITION", stub.ListResults, api.ResultsRequest(**query))


def test_feeds_of_both_ports_share_one_limit(capped):
    with Peer(capped) as peer, Peer(capped) as other:
        for _ in range(256):
            peer.send(peer.open("FollowResults"), framed(b""))
        peer.ping()
        assert "256" in refusal(capped.request("GET", "/v1/events"), 429)
        assert other.status(other.send(other.open("FollowResults"), framed(b""))) == RESOURCE_EXHAUSTED
    eventually(lambda: capped.status()["results"]["followers"] == 0)


def test_grpc_calls_stop_at_their_limits_and_watchers_of_health_at_theirs(capped):
    def fill(count, method, headers=None):
        for peer in (stack.enter_context(Peer(capped)) for _ in range(count // 256)):
            assert peer.h2.remote_settings.max_concurrent_streams == 256
            for _ in range(256):
                peer.send(peer.open(method, headers), *[framed(b"")] * bool(headers), end=bool(headers))
            peer.ping()

    watch = {":path": "/grpc.health.v1.Health/Watch"}
    with ExitStack() as stack:
        last = stack.enter_context(Peer(capped))
        fill(512, "", watch)
        assert last.status(last.send(last.open("", watch), framed(b""))) == RESOURCE_EXHAUSTED
        fill(4096 - 512, "DetectStream")
        last.send(last.open("GetStatus"), framed(b""))
        assert last.wait_for(h2.events.StreamReset).error_code == h2.errors.ErrorCodes.REFUSED_STREAM


def test_512_frames_may_wait(model, photo):
    with Client("--model", model, "--threads", 1) as node, ExitStack() as stack:
        node.detect(photo)
        node.wait_until_idle()
        stack.enter_context(frozen(node, "worker"))
        # No one source may take the whole queue.
        for source in ["busy"] * 500 + list(range(200)):
            stack.enter_context(node.begin(photo, f"deadline_ms=3600000&source={source}"))
        eventually(lambda: node.status()["queued_frames"] == 512)
        assert "queue is full" in refusal(node.post(photo, deadline_ms=3600000), 429)


def test_tables_stop_at_their_limits(model, photo):
    def fill(count, verb, route_of, body_of):
        for number in range(count):
            node.call(verb, route_of(number), body_of(number))
        return refusal(node.request(verb, route_of(count), data=body_of(count)), 422)

    with Client("--model", model, "--threads", 1) as node:
        assert "192" in fill(192, "PUT", "/v1/sources/s{}/budget".format, lambda _: b'{"priority": 2}')
        assert "256" in fill(256, "POST", "/v1/keys".format, lambda n: b'{"name": "k%d", "role": "read"}' % n)
        assert "16" in fill(15, "PUT", "/v1/models/m{}".format, lambda _: model.read_bytes())
        for number in range(100):
            node.call("POST", f"/v1/detect?source=passing{number}", photo)
        assert len(node.status()["sources"]) == 256


def test_streams_stop_at_their_limit(node, scene, tmp_path):
    settings = {"url": film(tmp_path / "still.avi", [scene.picture], "-c:v mjpeg").as_uri()}
    for number in range(128):
        node.call("PUT", f"/v1/streams/s{number}", settings)
    assert "128" in refusal(node.request("PUT", "/v1/streams/more", json=settings), 422)
