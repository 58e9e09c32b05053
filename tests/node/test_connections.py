"""Clients that are slow, idle or gone, and a node that is short of descriptors."""

import itertools
import json
import resource
import signal
import socket
import struct
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path

import pytest
from client import IS_SANITIZED, Client, eventually, status_of
from load.generator import request_head
from rpc import api, channel_to, grpc_endpoint, stub_on
from rpc_frames import Peer, framed


def descriptors(node):
    return len(list(Path(f"/proc/{node.process.pid}/fd").iterdir()))


def addresses(node):
    return [node.address, grpc_endpoint(node)]


def detect_both_ways(node, photo):
    assert len(node.detect(photo)["detections"]) >= 2
    with channel_to(node) as channel:
        assert len(stub_on(channel).Detect(api.DetectRequest(image=photo), timeout=20).detections) >= 2


@pytest.fixture
def many_files():
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    if before[1] < 6000:
        pytest.skip("this test needs to open 6000 files")
    resource.setrlimit(resource.RLIMIT_NOFILE, (before[1], before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, before)


@pytest.mark.usefixtures("many_files")
def test_thousands_of_idle_connections_keep_nobody_out(node, photo):
    detect_both_ways(node, photo)
    files, megabytes = descriptors(node), node.resident_megabytes()
    with ExitStack() as stack:
        for address, count in zip(addresses(node), [4000, 1500], strict=True):
            for number in range(count):
                peer = stack.enter_context(socket.create_connection(address, timeout=20))
                if number % 2 and address == node.address:
                    peer.sendall(b"POST /v1/detect HTTP/1.1\r\nHost: loc")
        detect_both_ways(node, photo)
        assert 1000 < descriptors(node) - files <= 2048 + 1024
        assert IS_SANITIZED or node.resident_megabytes() - megabytes < 100
    eventually(lambda: descriptors(node) <= files)


@pytest.mark.parametrize(("threads", "count"), [(1, 128), (1, 256), (9, 256)])
def test_requests_that_all_come_at_one_instant_are_answered(model, threads, count):
    """libmicrohttpd's own loop would wait for one more. Nine workers have two threads for HTTP."""

    def ask():
        for peer in peers:
            peer.request("GET", "/healthz")

    def states():
        tasks = Path(f"/proc/{node.process.pid}/task").iterdir()
        return {(task / "stat").read_text().rpartition(")")[2].split()[0] for task in tasks}

    with Client("--model", model, "--threads", threads) as node, ExitStack() as stack:
        peers = [
            stack.enter_context(closing(HTTPConnection(*node.address, timeout=20))) for _ in range(count)
        ]
        ask()
        assert all(peer.getresponse().read() for peer in peers)
        node.wait_until_idle()
        node.process.send_signal(signal.SIGSTOP)
        try:
            eventually(lambda: states() == {"T"})
            ask()
        finally:
            node.process.send_signal(signal.SIGCONT)
        assert all(peer.getresponse().status == 200 for peer in peers)


def test_a_low_limit_on_files_leaves_room_for_settings_and_models(model, photo, tmp_path):
    launcher = ["prlimit", "--nofile=128"]
    with Client("--model", model, "--state-dir", tmp_path, launcher=launcher) as node, ExitStack() as stack:
        for address in addresses(node) * 200:
            stack.enter_context(socket.create_connection(address, timeout=20))
        detect_both_ways(node, photo)
        node.set_budget(max_watts=100)
        assert node.call("PUT", "/v1/models/other", model.read_bytes())["uploaded"]


@pytest.mark.parametrize("has_idle_client", [False, True])
def test_with_no_descriptor_left_it_neither_spins_nor_stays_deaf(node, photo, has_idle_client):
    node.wait_until_idle()
    limits = resource.prlimit(node.process.pid, resource.RLIMIT_NOFILE)
    with ExitStack() as stack:
        if has_idle_client:
            files = descriptors(node)
            stack.enter_context(socket.create_connection(node.address))
            eventually(lambda: descriptors(node) > files)
        resource.prlimit(node.process.pid, resource.RLIMIT_NOFILE, (8, limits[1]))
        stack.enter_context(socket.create_connection(addresses(node)[1]))
        waiting = node.begin(photo)
        before = node.cpu_seconds()
        time.sleep(0.5)
        assert node.cpu_seconds() - before < 0.05
        resource.prlimit(node.process.pid, resource.RLIMIT_NOFILE, limits)
        waiting.settimeout(10)
        assert status_of(waiting) == 200
        detect_both_ways(node, photo)


def test_clients_that_vanish_at_any_point_leave_nothing_behind(node, photo):
    detect_both_ways(node, photo)
    files = descriptors(node)
    upload = b"PUT /v1/models/x HTTP/1.1\r\nHost: localhost\r\nContent-Length: 900\r\n\r\n" + bytes(800)
    feed = b"GET /v1/events HTTP/1.1\r\nHost: localhost\r\n\r\n"
    for request in [request_head("", len(photo)) + photo, upload, feed]:
        for length in [*range(0, len(request), 17), len(request)]:
            for resets in (0, 1):
                with socket.create_connection(node.address) as peer:
                    peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0))
                    peer.sendall(request[:length])
    detect_both_ways(node, photo)
    eventually(lambda: descriptors(node) <= files)
    eventually(lambda: node.status()["frame_bytes"] == 0)
    status = node.status()
    assert (status["queued_frames"], status["results"]["followers"]) == (0, 0)


def test_a_frame_that_comes_byte_by_byte_is_answered_and_holds_nobody_up(node, photo):
    with socket.create_connection(node.address, timeout=60) as slow:
        slow.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for place, byte in enumerate(request_head("", len(photo)) + photo):
            slow.send(bytes([byte]))
            if place % 100 == 0:
                node.detect(photo)
        assert status_of(slow) == 200


def test_grpc_clients_that_vanish_at_any_point_leave_nothing_behind(node, photo):
    detect_both_ways(node, photo)
    files, frame = descriptors(node), framed(api.DetectRequest(image=photo + bytes(1000)))
    for method, messages in [("Detect", frame), ("DetectStream", frame * 2), ("FollowResults", framed(b""))]:
        for eighths, resets in itertools.product(range(9), (0, 1)):
            with Peer(node) as peer:
                peer.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0))
                peer.h2.send_data(peer.open(method), messages, end_stream=True)
                data = peer.h2.data_to_send()
                peer.socket.sendall(data[: len(data) * eighths // 8])
    detect_both_ways(node, photo)
    eventually(lambda: descriptors(node) <= files)
    eventually(lambda: node.status()["frame_bytes"] == node.status()["results"]["followers"] == 0)


@pytest.mark.parametrize(
    ("head", "status"),
    [
        ("POST /v1/detect HTTP/1.1\r\nTransfer-Encoding: gzip, chunked", 400),
        ("DELETE /v1/budget%00/else HTTP/1.1", 404),
        ("GET /v1/results?source=a%00b HTTP/1.1", 400),
    ],
)
def test_what_libmicrohttpd_would_misread_is_refused(node, head, status):
    peer = socket.create_connection(node.address, timeout=10)
    peer.sendall(f"{head}\r\nHost: localhost\r\n\r\n".encode())
    assert status_of(peer) == status


def test_a_feed_reaches_a_proxy_that_speaks_http_1_0(node, photo):
    with socket.create_connection(node.address, timeout=30) as peer, peer.makefile("rb") as lines:
        peer.sendall(b"GET /v1/events HTTP/1.0\r\n\r\n")
        assert any(line.startswith(b"id: ") for line in lines)
        for _ in range(2):
            reply = node.detect(photo)
            assert json.loads(next(line for line in lines if line.startswith(b"data: "))[6:]) == reply


def test_the_head_of_a_feed_has_no_body(node):
    with socket.create_connection(node.address, timeout=30) as peer, peer.makefile("rb") as replies:
        peer.sendall(b"HEAD /v1/events HTTP/1.1\r\nHost: localhost\r\n\r\n")
        first, rest = replies.read().split(b"\r\n\r\n", 1)
    assert b"text/event-stream" in first
    assert (b"Connection: close" in first, rest) == (True, b"")
