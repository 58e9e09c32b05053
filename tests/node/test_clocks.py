"""Time that jumps, and waits that are too long to sit through. libfaketime moves the node's clocks."""

import re
import select
import signal
import socket
from datetime import UTC, datetime, timedelta
from pathlib import Path

import h2.events
import h2.settings
import pytest
from client import IS_SANITIZED, Client, eventually, refusal, status_of
from feeds import exported, ids_of, send_many
from rpc import api
from rpc_frames import DEADLINE_EXCEEDED, OK, RESOURCE_EXHAUSTED, Peer, framed, unframed

pytestmark = pytest.mark.skipif(
    IS_SANITIZED, reason="libfaketime and a sanitizer both have to be loaded first"
)

MEGABYTE, DAY = 1_000_000, 86400


class ShiftedNode(Client):
    """With `only_wall`, a shift sets the time of day. Without, the time has really passed."""

    def __init__(self, model, folder, *arguments, only_wall=False):
        (library,) = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
        self.offset_file = folder / "offset"
        self.shift(0)
        variables = {"LD_PRELOAD": str(library), "FAKETIME_TIMESTAMP_FILE": str(self.offset_file)}
        variables |= {"FAKETIME_NO_CACHE": "1", "FAKETIME_DONT_FAKE_MONOTONIC": str(int(only_wall))}
        super().__init__("--model", model, "--threads", 1, *arguments, variables=variables)

    def __exit__(self, *_):
        """The kernel's timers keep the real time, and an orderly stop waits for one."""
        assert self.process.poll() in (None, -signal.SIGKILL), self.log
        if self.process.returncode is None:
            self.stop(signal.SIGKILL)

    def shift(self, seconds):
        draft = self.offset_file.with_suffix(".draft")
        draft.write_text(f"{seconds:+}\n")
        draft.replace(self.offset_file)

    def skip_to(self, seconds):
        """Each port's thread still sleeps by the real clock, until it is asked something."""
        self.shift(seconds)
        with Peer(self) as peer:
            peer.ping()
        self.status()

    def held_megabytes(self):
        return self.status()["frame_bytes"] // MEGABYTE


@pytest.fixture
def node(model, tmp_path):
    with ShiftedNode(model, tmp_path, "--frame-memory", 40) as started:
        yield started


def is_open(peer):
    return not select.select([peer], [], [], 0)[0]


def test_a_clock_that_jumps_moves_only_timestamps(model, photo, tmp_path):
    def instant(days):
        return datetime.now(UTC) + timedelta(days)

    with ShiftedNode(model, tmp_path, "--stall-seconds", 5, only_wall=True) as node:
        battery = {"joules": 1e7, "until": instant(1).isoformat()}
        node.set_budget(max_watts=100, max_latency_ms=60000, battery=battery)
        node.call("POST", "/v1/boost", {"seconds": 600})
        jumps = [0, 3650, -15000, 0.5, -1, 0]
        for days in jumps:
            node.shift(days * DAY)
            reply = send_many(node, photo, 40)
            assert abs(datetime.fromisoformat(reply["received_at"]) - instant(days)) < timedelta(minutes=1)
            assert node.request("GET", "/healthz").ok
            status = node.status()
            assert status["uptime_seconds"] < 300 < status["usage"]["boost_seconds_left"] <= 600
            assert 1e7 - 1000 < status["usage"]["battery_joules_left"] <= 1e7
            assert status["usage"]["dropped"] == 0
        assert ids_of(exported(node)) == list(range(1, 40 * len(jumps) + 1))
        assert ids_of(exported(node, since=instant(2).isoformat())) == list(range(41, 81))
        assert ids_of(exported(node, until=instant(-2).isoformat())) == list(range(81, 121))


def test_after_years_a_node_counts_and_keeps_time_as_on_its_first_day(node, photo):
    """These pass 2**31 and 2**32 milliseconds, and what a float can count in seconds."""
    node.set_budget("yard", max_cpu_cores=1, max_latency_ms=60000)
    for number, days in enumerate([25, 50, 365, 3650], 1):
        node.skip_to(days * DAY)
        node.call("POST", "/v1/boost", {"seconds": 600})
        reply = node.detect(photo, source="yard")
        assert (reply["id"], len(reply["detections"])) == (number, 3)
        assert reply["cost"]["ms"] > 0
        assert 0 < reply["cost"]["queue_ms"] < 60000
        status = node.status()
        assert status["uptime_seconds"] == pytest.approx(days * DAY, abs=300)
        assert 300 < status["usage"]["boost_seconds_left"] < 600
        assert node.usage("yard")["answered"] == number
        assert node.request("GET", "/healthz").ok


def test_http_closes_a_stalled_body_after_15_s_and_a_silent_connection_after_60(node):
    with (
        node.begin(bytes(MEGABYTE), length=2 * MEGABYTE) as stalled,
        socket.create_connection(node.address, 20) as silent,
        socket.create_connection(node.address, 20) as cut_off,
    ):
        cut_off.sendall(b"GET /healthz HTTP/1.1\r\nHo")
        eventually(lambda: node.held_megabytes() == 1)
        node.skip_to(5)
        assert is_open(stalled)
        node.skip_to(16)
        assert stalled.recv(1) == b""
        assert (node.held_megabytes(), is_open(silent), is_open(cut_off)) == (0, True, True)
        node.skip_to(61)
        assert silent.recv(1) == cut_off.recv(1) == b""


def test_grpc_ends_a_stalled_message_and_a_connection_with_no_call_after_60_s(node, photo):
    frame = framed(api.DetectRequest(image=photo + bytes(MEGABYTE)))
    with Peer(node) as peer, Peer(node) as idle:
        stalled = [
            peer.send_long(peer.open(name), frame[:-1], end=False) for name in ("Detect", "DetectStream")
        ]
        quiet = peer.send(peer.open("DetectStream"), end=False)
        peer.ping()
        node.skip_to(30)
        idle.ping()
        assert node.held_megabytes() == 2
        node.skip_to(61)
        assert [peer.status(stream) for stream in stalled] == [DEADLINE_EXCEEDED] * 2
        assert idle.wait_for(h2.events.ConnectionTerminated).error_code == 0
        assert node.held_megabytes() == 0
        assert peer.status(peer.send_long(quiet, frame)) == OK


def test_a_grpc_stream_that_the_node_holds_back_is_not_taken_for_stalled(node, photo):
    frame = framed(api.DetectRequest(image=photo, min_score=0, deadline_ms=600000))
    with Peer(node) as peer:
        peer.h2.update_settings({h2.settings.SettingCodes.INITIAL_WINDOW_SIZE: 0})
        stream = peer.send(peer.open("DetectStream"), frame * 31 + frame[:9], end=False)
        eventually(lambda: node.status()["results"]["last_id"] == 31)
        peer.ping()
        peer.send(stream, frame[9:])
        peer.ping()
        node.skip_to(61)
        peer.h2.increment_flow_control_window(1 << 20, stream)
        assert peer.status(stream) == OK
        assert len(list(unframed(peer.data[stream], api.FrameReply))) == 32


def test_an_http_trickle_gives_up_its_memory_once_others_need_it(node, photo):
    large = photo + bytes(20 * MEGABYTE)
    with node.begin(bytes(30 * MEGABYTE), length=31 * MEGABYTE) as slow:
        eventually(lambda: node.held_megabytes() == 30)
        for count, seconds in enumerate([5, 11], 1):
            node.skip_to(seconds)
            slow.send(b"x")
            eventually(lambda: node.status()["frame_bytes"] == 30 * MEGABYTE + count)  # noqa: B023
        assert "--frame-memory" in refusal(node.post(large), 429)
        slow.send(b"x")
        eventually(lambda: node.held_megabytes() == 0)
        node.detect(large)
        slow.sendall(bytes(MEGABYTE - 3))
        assert status_of(slow) == 429


def test_a_grpc_trickle_does_too(node, photo):
    large = photo + bytes(20 * MEGABYTE)
    with Peer(node) as peer:
        stream = peer.send_long(peer.open("Detect"), framed(bytes(30 * MEGABYTE + 1))[:-1], end=False)
        peer.ping()
        node.skip_to(11)
        assert node.held_megabytes() == 30
        assert "--frame-memory" in refusal(node.post(large), 429)
        node.skip_to(17)
        assert peer.status(stream) == RESOURCE_EXHAUSTED
        assert "others need its memory" in peer.headers[stream]["grpc-message"]
        node.detect(large)


def test_a_fault_that_repeats_does_not_flood_the_log(node):
    def refuse(count):
        for _ in range(count):
            assert node.request("POST", "/v1/vision/detection").status_code == 400

    refuse(300)
    node.skip_to(11)
    refuse(1)
    node.stop(signal.SIGKILL)
    lines = [line for line in node.log if "DeepStack request was refused" in line]
    left_out = sum(map(int, re.findall(r"(\d+) lines like the next", "".join(node.log))))
    assert (len(lines) + left_out, len(lines) < 220) == (301, True)
