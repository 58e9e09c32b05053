"""An RTSP publisher that sends each frame when it is told to, so that the time of capture is known."""

import itertools
import re
import socket
import struct
from base64 import b64encode
from pathlib import Path

from .simulated import PASSWORD, USER

DESCRIPTION = (
    "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=camera\r\nc=IN IP4 127.0.0.1\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\n"
    "a=rtpmap:96 H264/90000\r\na=fmtp:96 packetization-mode=1\r\na=control:track\r\n"
)
PAYLOAD_BYTES, PAYLOAD_TYPE, CLOCK_HZ = 1400, 96, 90000
DELIMITER, FRAGMENT = 9, 28


def frames_of(video: Path) -> list[list[bytes]]:
    """The units of each frame of a bare H.264 file that has access unit delimiters."""
    frames: list[list[bytes]] = []
    for unit in re.split(b"\0?\0\0\1", video.read_bytes())[1:]:
        if unit[0] & 0x1F == DELIMITER:
            frames.append([])
        else:
            frames[-1].append(unit)
    return frames


def payloads_of(unit: bytes) -> list[bytes]:
    """RFC 6184, sections 5.6 and 5.8."""
    if len(unit) <= PAYLOAD_BYTES:
        return [unit]
    starts = range(1, len(unit), PAYLOAD_BYTES)
    return [
        bytes([unit[0] & 0xE0 | FRAGMENT, (at == starts[0]) << 7 | (at == starts[-1]) << 6 | unit[0] & 0x1F])
        + unit[at : at + PAYLOAD_BYTES]
        for at in starts
    ]


class Publisher:
    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.numbers = itertools.count()
        url = f"rtsp://127.0.0.1:{port}/camera"
        self.ask(f"ANNOUNCE {url}", "Content-Type: application/sdp", DESCRIPTION)
        reply = self.ask(f"SETUP {url}/track", "Transport: RTP/AVP/TCP;unicast;interleaved=0-1;mode=record")
        self.ask(f"RECORD {url}", re.findall(r"Session: \w+", reply)[0])

    def ask(self, request: str, header: str, body: str = "") -> str:
        login = b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        lines = [
            f"{request} RTSP/1.0",
            f"CSeq: {next(self.numbers)}",
            f"Authorization: Basic {login}",
            header,
        ]
        self.socket.sendall("\r\n".join([*lines, f"Content-Length: {len(body)}", "", body]).encode())
        reply = self.socket.recv(4096).decode()
        if not reply.startswith("RTSP/1.0 200"):
            raise ConnectionError(reply)
        return reply

    def send(self, units: list[bytes], seconds: float) -> None:
        payloads = [payload for unit in units for payload in payloads_of(unit)]
        packets = b""
        for count, payload in enumerate(payloads, 1):
            kind = (count == len(payloads)) << 7 | PAYLOAD_TYPE
            head = struct.pack(
                ">BBHII", 0x80, kind, next(self.numbers) & 0xFFFF, round(seconds * CLOCK_HZ), 1
            )
            packets += struct.pack(">cBH", b"$", 0, len(head + payload)) + head + payload
        self.socket.sendall(packets)
