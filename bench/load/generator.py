"""An open-loop load: each frame is sent at its time, whatever has become of the ones before it.

Latency counts from when a frame was due to be sent, so a generator that falls behind cannot flatter the node.
"""

import gc
import json
import math
import random
import re
import select
import socket
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

LAST_REPLY_SECONDS = 10
CONTENT_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


@dataclass(slots=True)
class Frame:
    at: float  # Seconds from the start.
    photo: int
    query: str
    status: int = 0  # 0 if no reply came.
    latency_ms: float = math.inf
    body: bytes = b""

    def is_on_time(self, deadline_ms: float) -> bool:
        return self.status == 200 and self.latency_ms <= deadline_ms

    def reply(self) -> Any:
        return json.loads(self.body)


def arrivals(per_second: float, seconds: float, photos: int, seed: int = 1, **query: object) -> list[Frame]:
    """Poisson arrivals, given their count. They take the photos in turn."""
    generator = random.Random(seed)
    times = sorted(generator.uniform(0, seconds) for _ in range(round(per_second * seconds)))
    text = urlencode(query)
    return [Frame(at, number % photos, text) for number, at in enumerate(times)]


def request_head(query: str, length: int) -> bytes:
    return f"POST /v1/detect?{query} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n".encode()


class Connection:
    def __init__(self, address: tuple[str, int]) -> None:
        self.socket = socket.create_connection(address)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.setblocking(False)
        self.frame: Frame | None = None
        self.unsent = memoryview(b"")
        self.received = b""

    def send_more(self) -> None:
        self.unsent = self.unsent[self.socket.send(self.unsent) :]

    def receive_more(self) -> tuple[int, bytes] | None:
        """The status and the body, once they are whole."""
        more = self.socket.recv(1 << 16)
        if not more:
            raise ConnectionError("the node closed a connection")
        self.received += more
        head, found, body = self.received.partition(b"\r\n\r\n")
        length = CONTENT_LENGTH.search(head)
        if not found or not length or len(body) < int(length[1]):
            return None
        self.received = b""
        return int(head.split()[1]), body


class Generator:
    def __init__(self, address: tuple[str, int], photos: Sequence[bytes]) -> None:
        self.address, self.photos = address, photos
        self.poller = select.epoll()
        self.connections: dict[int, Connection] = {}
        self.idle: list[Connection] = []
        self.start = time.monotonic()

    def send(self, frame: Frame) -> None:
        if not self.idle:
            opened = Connection(self.address)
            self.connections[opened.socket.fileno()] = opened
            self.poller.register(opened.socket, select.EPOLLIN)
            self.idle.append(opened)
        connection, photo = self.idle.pop(), self.photos[frame.photo]
        connection.frame, connection.unsent = frame, memoryview(request_head(frame.query, len(photo)) + photo)
        connection.send_more()
        if connection.unsent:
            self.poller.modify(connection.socket, select.EPOLLOUT)

    def serve(self, connection: Connection) -> None:
        if connection.unsent:
            connection.send_more()
            if not connection.unsent:
                self.poller.modify(connection.socket, select.EPOLLIN)
        elif (reply := connection.receive_more()) and (frame := connection.frame):
            frame.status, frame.body = reply
            frame.latency_ms = (time.monotonic() - self.start - frame.at) * 1e3
            self.idle.append(connection)

    def serve_once(self, until: float) -> bool:
        """False if the time has come."""
        left = self.start + until - time.monotonic()
        # select waits to the microsecond, and epoll only to the millisecond.
        if select.select([self.poller], [], [], max(left, 0))[0]:
            for descriptor, _ in self.poller.poll(0):
                self.serve(self.connections[descriptor])
        return left > 0

    def play(self, frames: Sequence[Frame]) -> None:
        for frame in frames:
            while self.serve_once(frame.at):
                pass
            self.send(frame)
        while len(self.idle) < len(self.connections) and self.serve_once(frames[-1].at + LAST_REPLY_SECONDS):
            pass

    def close(self) -> None:
        for connection in self.connections.values():
            connection.socket.close()
        self.poller.close()


def play(address: tuple[str, int], photos: Sequence[bytes], frames: Iterable[Frame]) -> None:
    """Sends the frames, and fills in their replies."""
    in_order = sorted(frames, key=lambda frame: frame.at)
    generator = Generator(address, photos)
    gc.disable()
    try:
        generator.play(in_order)
    finally:
        gc.enable()
        generator.close()
