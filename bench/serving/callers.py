"""Clients that make their bytes beforehand, so that they take as little of the cores as they can."""

import json
import re
import socket
import struct
import time
from collections.abc import Mapping
from typing import NamedTuple

import h2.connection
import h2.events

Address = tuple[str, int]
BOUNDARY = "0e6f1c0b9a7d4c52b3a8"


def connect(address: Address) -> socket.socket:
    peer = socket.create_connection(address)
    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return peer


def post(path: str, body: bytes, header: str = "Accept: */*") -> bytes:
    return (
        f"POST {path} HTTP/1.1\r\nHost: localhost\r\n{header}\r\nContent-Length: {len(body)}\r\n\r\n".encode()
        + body
    )


def post_form(path: str, image: bytes) -> bytes:
    head = f'--{BOUNDARY}\r\nContent-Disposition: form-data; name="image"; filename="image"\r\n\r\n'
    body = head.encode() + image + f"\r\n--{BOUNDARY}--\r\n".encode()
    return post(path, body, f"Content-Type: multipart/form-data; boundary={BOUNDARY}")


class Tensor(NamedTuple):
    datatype: str
    shape: list[int]
    data: bytes


def as_tensor(image: bytes | Tensor) -> Tensor:
    return image if isinstance(image, Tensor) else Tensor("BYTES", [1], struct.pack("<I", len(image)) + image)


def post_tensor(image: bytes | Tensor, parameters: Mapping[str, int] | None = None) -> bytes:
    tensor = as_tensor(image)
    described = {
        "name": "image",
        "datatype": tensor.datatype,
        "shape": tensor.shape,
        "parameters": {"binary_data_size": len(tensor.data)},
    }
    request = {"inputs": [described], "parameters": {"binary_data_output": True, **(parameters or {})}}
    head = json.dumps(request).encode()
    return post(
        "/v2/models/default/infer", head + tensor.data, f"Inference-Header-Content-Length: {len(head)}"
    )


def receive(peer: socket.socket) -> bytes:
    if received := peer.recv(1 << 16):
        return received
    raise SystemExit("The server closed the connection.")


def read_body(peer: socket.socket) -> bytes:
    head, _, body = receive(peer).partition(b"\r\n\r\n")
    length = re.search(rb"Content-Length: (\d+)", head)
    while length and len(body) < int(length[1]):
        body += receive(peer)
    if not head.startswith(b"HTTP/1.1 200"):
        raise SystemExit(f"The server refused a frame: {body!r}")
    return body


def time_post(peer: socket.socket, request: bytes) -> float:
    start = time.perf_counter()
    peer.sendall(request)
    read_body(peer)
    return time.perf_counter() - start


def varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def field(number: int, value: bytes) -> bytes:
    """Of a protobuf message."""
    return bytes([number << 3 | 2]) + varint(len(value)) + value


def infer_request(image: bytes | Tensor, parameters: Mapping[str, int] | None = None) -> bytes:
    tensor = as_tensor(image)
    shape = b"".join(map(varint, tensor.shape))
    described = field(1, b"image") + field(2, tensor.datatype.encode()) + field(3, shape)
    entries = b"".join(
        field(4, field(1, name.encode()) + field(2, bytes([2 << 3]) + varint(value)))
        for name, value in (parameters or {}).items()
    )
    return field(1, b"default") + entries + field(5, described) + field(7, tensor.data)


class GrpcCaller:
    def __init__(self, peer: socket.socket, path: str, is_stream: bool) -> None:
        self.peer, self.path, self.is_stream, self.stream = peer, path, is_stream, 0
        self.h2 = h2.connection.H2Connection()
        self.h2.initiate_connection()
        self.settle()

    def settle(self) -> None:
        """Takes in whatever the server has to say, such as that the window has grown."""
        self.h2.ping(bytes(8))
        self.wait_for(h2.events.PingAckReceived)

    def wait_for(self, kind: type[h2.events.Event]) -> float:
        """Gives when it came."""
        while True:
            self.peer.sendall(self.h2.data_to_send())
            received, at = receive(self.peer), time.perf_counter()
            events = self.h2.receive_data(received)
            for event in events:
                if isinstance(event, h2.events.DataReceived):
                    self.h2.acknowledge_received_data(len(event.data), event.stream_id)
                if isinstance(event, h2.events.ResponseReceived) and event.stream_ended:
                    raise SystemExit(f"The server refused a frame: {event.headers}")
            if any(isinstance(event, kind) for event in events):
                return at

    def time_call(self, message: bytes) -> float:
        if not (self.is_stream and self.stream):
            self.stream = self.h2.get_next_available_stream_id()
            headers = {":method": "POST", ":scheme": "http", ":authority": "localhost", ":path": self.path}
            self.h2.send_headers(self.stream, [*headers.items(), ("content-type", "application/grpc")])
        data, step = struct.pack(">BI", 0, len(message)) + message, self.h2.max_outbound_frame_size
        for at in range(0, len(data), step):
            self.h2.send_data(
                self.stream, data[at : at + step], not self.is_stream and at + step >= len(data)
            )
        request, start = self.h2.data_to_send(), time.perf_counter()
        self.peer.sendall(request)
        seconds = self.wait_for(h2.events.DataReceived) - start
        self.settle()
        return seconds
