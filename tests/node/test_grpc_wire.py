"""What gRPC's protocol allows and grpcio never does, sent frame by frame with h2."""

import random
import socket
import struct
from collections import defaultdict

import h2.connection
import h2.events
import pytest
from client import BEST, eventually
from rpc import api, grpc_address, patient

OK, DEADLINE_EXCEEDED, PERMISSION_DENIED, RESOURCE_EXHAUSTED, INTERNAL = "0", "4", "7", "8", "13"


def framed(message):
    payload = message if isinstance(message, bytes) else message.SerializeToString()
    return struct.pack(">BI", 0, len(payload)) + payload


def unframed(data, kind):
    while data:
        end = 5 + int.from_bytes(data[1:5])
        yield kind.FromString(data[5:end])
        data = data[end:]


class Peer:
    def __init__(self, node):
        host, port = grpc_address(node).rsplit(":", 1)
        self.socket = socket.create_connection((host, int(port)), timeout=30)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.h2 = h2.connection.H2Connection()
        self.h2.initiate_connection()
        self.headers, self.data, self.events = defaultdict(dict), defaultdict(bytes), []
        self.is_reading = True
        self.wait_for(h2.events.WindowUpdated)

    def flush(self):
        self.socket.sendall(self.h2.data_to_send())

    def open(self, method, changes=None):
        stream = self.h2.get_next_available_stream_id()
        headers = {":method": "POST", ":scheme": "http", ":authority": "localhost"}
        headers |= {":path": f"/offramp.v1.Offramp/{method}", "content-type": "application/grpc+proto"}
        self.h2.send_headers(stream, list((headers | (changes or {})).items()))
        return stream

    def send(self, stream, *pieces, end=True):
        for piece in pieces:
            self.h2.send_data(stream, piece)
        if end:
            self.h2.end_stream(stream)
        self.flush()
        return stream

    def receive(self):
        self.flush()
        received = self.socket.recv(1 << 16)
        assert received
        for event in self.h2.receive_data(received):
            self.events.append(event)
            if isinstance(event, h2.events.ResponseReceived | h2.events.TrailersReceived):
                self.headers[event.stream_id] |= {
                    name.decode(): value.decode() for name, value in event.headers
                }
            elif isinstance(event, h2.events.DataReceived):
                self.data[event.stream_id] += event.data
                if self.is_reading:
                    self.h2.acknowledge_received_data(len(event.data), event.stream_id)

    def wait_for(self, kind):
        while not (found := [event for event in self.events if isinstance(event, kind)]):
            self.receive()
        self.events.clear()
        return found[0]

    def status(self, stream):
        while "grpc-status" not in self.headers[stream]:
            self.receive()
        return self.headers[stream]["grpc-status"]


@pytest.fixture
def peer(node):
    opened = Peer(patient(node))
    with opened.socket:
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
    peer.send(stream, *(data[at : at + 16000] for at in range(0, len(data), 16000)))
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
    peer.h2.ping(b"12345678")
    peer.wait_for(h2.events.PingAckReceived)
    assert node.metrics()["offramp_drops_total", "error"] < count / 4
    assert node.status()["frame_bytes"] > len(message) * count / 2
    peer.is_reading = True
    peer.h2.acknowledge_received_data(len(peer.data[stream]), stream)
    assert peer.status(peer.send(stream)) == OK
    assert len(list(unframed(peer.data[stream], api.FrameReply))) == count
    eventually(lambda: node.status()["frame_bytes"] == 0)


def test_a_lost_connection_drops_its_frames(slow_node, photo):
    peer = Peer(slow_node)
    with peer.socket:
        for _ in range(20):
            peer.send(peer.open("Detect"), framed(api.DetectRequest(image=photo, path=BEST, deadline_ms=6e5)))
        peer.send(peer.open("Detect"), framed(bytes(9000))[:-1], end=False)
        eventually(lambda: slow_node.status()["queued_frames"] > 0)
    eventually(lambda: slow_node.metrics()["offramp_drops_total", "abandoned"] > 0)
    eventually(lambda: slow_node.status()["frame_bytes"] == 0)


def test_stopping_sends_goaway(node, peer):
    stream = peer.send(peer.open("GetStatus"), framed(b""))
    assert peer.status(stream) == OK
    peer.flush()
    assert node.stop() == 0
    goaway = peer.wait_for(h2.events.ConnectionTerminated)
    assert (goaway.error_code, goaway.last_stream_id) == (0, stream)


def test_http_on_the_grpc_port_is_told_so(node):
    host, port = grpc_address(node).rsplit(":", 1)
    with socket.create_connection((host, int(port)), timeout=30) as peer:
        peer.sendall(b"GET /v1/status HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert b"gRPC port" in peer.recv(1000)
