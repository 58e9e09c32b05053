"""What gRPC's protocol allows and grpcio never does, sent frame by frame with h2."""

import itertools
import random
import socket
import struct

import h2.connection
import h2.events
import hpack
import pytest
from client import BEST, eventually
from rpc import api, grpc_endpoint, patient
from rpc_frames import (
    DEADLINE_EXCEEDED,
    INTERNAL,
    OK,
    PERMISSION_DENIED,
    RESOURCE_EXHAUSTED,
    Peer,
    framed,
    unframed,
)


@pytest.fixture
def peer(node):
    with Peer(patient(node)) as opened:
        yield opened


def test_messages_may_be_cut_anywhere(peer, photo):
    ids = list("abcde")
    data = b"".join(framed(api.DetectRequest(image=photo, frame_id=name)) for name in ids)
    choose = random.Random(1)
    for count in (0, 3, 40, len(data) - 1):
        cuts = [0, *sorted(choose.sample(range(1, len(data)), count)), len(data)]
        stream = peer.send(peer.open("DetectStream"), *map(data.__getitem__, map(slice, cuts, cuts[1:])))
        assert peer.status(stream) == OK
        replies = list(unframed(peer.data[stream], api.FrameReply))
        assert [(reply.frame_id, len(reply.result.detections)) for reply in replies] == [
            (name, 3) for name in ids
        ]


def test_broken_requests_end_only_their_stream(node, peer):
    empty = framed(b"")
    cases = [
        ({}, [], INTERNAL, "200"),
        ({}, [empty, empty], INTERNAL, "200"),
        ({}, [empty[:3]], INTERNAL, "200"),
        ({}, [framed(bytes(5000))[:-1]], INTERNAL, "200"),
        ({"grpc-timeout": "123456789S"}, [empty], INTERNAL, "200"),
        ({"grpc-timeout": "5"}, [empty], INTERNAL, "200"),
        ({"content-type": "application/json"}, [empty], INTERNAL, "415"),
        ({":method": "PUT"}, [empty], INTERNAL, "405"),
        ({"origin": "https://other.example"}, [empty], PERMISSION_DENIED, "200"),
        ({"grpc-timeout": "1M", "trace-bin": "AQ"}, [empty], OK, "200"),
    ]
    for headers, pieces, code, http_status in cases:
        stream = peer.send(peer.open("GetStatus", headers), *pieces)
        assert (peer.status(stream), peer.headers[stream][":status"]) == (code, http_status), headers
    eventually(lambda: node.status()["frame_bytes"] == 0)


def test_a_size_past_the_limit_is_refused_from_its_prefix(peer):
    stream = peer.send(peer.open("Detect"), b"\0\xff\xff\xff\xff", end=False)
    assert peer.wait_for(h2.events.StreamReset).error_code == 0
    assert peer.status(stream) == RESOURCE_EXHAUSTED


def test_a_message_of_many_empty_parts_is_refused(peer):
    data = framed(b"\x2a\0" * 500_000)
    stream = peer.open("", {":path": "/inference.GRPCInferenceService/ModelInfer"})
    peer.send_long(stream, data)
    assert peer.status(stream) == RESOURCE_EXHAUSTED


@pytest.mark.parametrize("timeout", ["30m", "30000u", "30000000n", "0H"])
def test_the_node_itself_ends_a_call_at_its_deadline(peer, timeout):
    stream = peer.send(peer.open("DetectStream", {"grpc-timeout": timeout}), end=False)
    assert peer.status(stream) == DEADLINE_EXCEEDED


def test_a_client_that_does_not_read_is_held_back_and_loses_nothing(node, peer):
    message = framed(api.DetectRequest(image=b"no", frame_id="x" * 250))
    stream, count = peer.open("DetectStream"), 3000
    peer.is_reading = False
    peer.send(stream, *[message] * count, end=False)
    peer.ping()
    assert node.metrics()["offramp_drops_total", "error"] < count / 4
    assert node.status()["frame_bytes"] > len(message) * count / 2
    peer.is_reading = True
    peer.h2.acknowledge_received_data(len(peer.data[stream]), stream)
    assert peer.status(peer.send(stream)) == OK
    assert len(list(unframed(peer.data[stream], api.FrameReply))) == count
    eventually(lambda: node.status()["frame_bytes"] == 0)


def test_a_lost_connection_drops_its_frames(slow_node, photo):
    with Peer(slow_node) as peer:
        for _ in range(20):
            peer.send(peer.open("Detect"), framed(api.DetectRequest(image=photo, path=BEST, deadline_ms=6e5)))
        peer.send(peer.open("Detect"), framed(bytes(9000))[:-1], end=False)
        eventually(lambda: slow_node.status()["queued_frames"] > 0)
    eventually(lambda: slow_node.metrics()["offramp_drops_total", "abandoned"] > 0)
    eventually(lambda: slow_node.status()["frame_bytes"] == 0)


def test_a_client_that_opens_calls_and_reads_nothing_is_cut_off(node):
    def frame(kind, flags, stream, payload=b""):
        return len(payload).to_bytes(3) + struct.pack(">BBI", kind, flags, stream) + payload

    # The node's settings are never acknowledged, so each call past their limit is owed a reset.
    headers = hpack.Encoder().encode({":method": "POST", ":scheme": "http", ":path": "/", ":authority": "a"})
    calls = (frame(1, 4, stream, headers) for stream in range(1, 4_000_000, 2))
    with socket.socket() as deaf:
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        deaf.settimeout(60)
        deaf.connect(grpc_endpoint(node))
        deaf.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(4, 0, 0))
        with pytest.raises(ConnectionError):  # noqa: PT012
            while some := b"".join(itertools.islice(calls, 1000)):
                deaf.sendall(some)
    with Peer(node) as other:
        assert other.status(other.send(other.open("GetStatus"), framed(b""))) == OK


def test_stopping_sends_goaway(node, peer):
    stream = peer.send(peer.open("GetStatus"), framed(b""))
    assert peer.status(stream) == OK
    peer.flush()
    assert node.stop() == 0
    goaway = peer.wait_for(h2.events.ConnectionTerminated)
    assert (goaway.error_code, goaway.last_stream_id) == (0, stream)


def test_http_on_the_grpc_port_is_told_so(node):
    with socket.create_connection(grpc_endpoint(node), timeout=30) as peer:
        peer.sendall(b"GET /v1/status HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert b"gRPC port" in peer.recv(1000)
