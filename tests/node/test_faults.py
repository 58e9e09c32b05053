"""A damaged state folder, a clock that jumps, work that stalls, and input past the limits."""

import ctypes
import os
import random
import resource
import socket
import struct
import time
import zlib
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from client import IS_SANITIZED, Client, encoded, eventually, refusal, status_of
from feeds import exported, ids_of, page, send_many
from offramp_cli import OfframpError
from PIL import Image
from rpc import api, channel_to, failure, stub_on

# ---- The state folder


@pytest.fixture(scope="module")
def state(model, photo, tmp_path_factory):
    """The files of a folder that has been used, by name."""
    folder = tmp_path_factory.mktemp("state")
    with Client("--model", model, "--threads", 1, "--state-dir", folder) as node:
        node.set_budget(max_watts=100)
        node.call("POST", "/v1/keys", {"name": "door", "role": "detect"})
        node.call("PUT", "/v1/models/other", model.read_bytes())
        send_many(node, photo, 200)
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def start_on(model, folder, files):
    folder.mkdir(exist_ok=True)
    for name, contents in files.items():
        (folder / name).write_bytes(contents)
    return Client("--model", model, "--threads", 1, "--state-dir", folder)


DAMAGE = {
    "overwritten": lambda file: random.Random(1).randbytes(len(file)),
    "zeroed": lambda file: bytes(len(file)),
    "cut off": lambda file: file[: len(file) // 3],
}


@pytest.mark.parametrize("how", DAMAGE)
def test_a_damaged_log_is_set_aside_and_the_node_comes_back(model, photo, state, tmp_path, how):
    damaged = DAMAGE[how](state["results.db"])
    with start_on(model, tmp_path, state | {"results.db": damaged}) as node:
        assert node.call("GET", "/v1/budget") == {"max_watts": 100}
        reply = node.detect(photo)
        assert page(node)["results"] == [reply]
    assert "results.db.damaged" in "".join(node.log)
    assert (tmp_path / "results.db.damaged").read_bytes() == damaged


@pytest.mark.parametrize("how", DAMAGE)
@pytest.mark.parametrize("prefix", ["settings.db", "uploaded-model."])
def test_damaged_settings_stop_the_node_with_the_file_and_a_remedy(model, state, tmp_path, prefix, how):
    (name,) = (name for name in state if name.startswith(prefix))
    files = state | {name: DAMAGE[how](state[name])}
    with pytest.raises(OfframpError, match=f"{name}.*(move it away|delete that file)"):
        start_on(model, tmp_path, files)
    assert all((tmp_path / name).read_bytes() == contents for name, contents in files.items())
    (tmp_path / name).unlink()
    with start_on(model, tmp_path, {}) as node:
        assert node.status()["results"]["last_id"] == 200


@pytest.mark.parametrize("name", ["settings.db", "results.db"])
def test_the_loss_of_any_one_page_is_survived_or_named(model, photo, state, tmp_path, name):
    file, size = state[name], 4096
    for start in range(0, min(len(file), 12 * size), size):
        damaged = file[:start] + random.Random(start).randbytes(size) + file[start + size :]
        try:
            node = start_on(model, tmp_path / str(start), state | {name: damaged})
        except OfframpError as error:
            refused = str(error)
            assert name == "settings.db"
            assert "move it away" in refused
            continue
        with node:
            assert len(node.detect(photo)["detections"]) == 3
            assert node.call("GET", "/v1/budget") == {"max_watts": 100}
            response = node.request("GET", "/v1/results?limit=1000")
            assert response.ok or "move it away" in refusal(response, 500)


def test_a_log_whose_wal_is_garbage_keeps_what_was_written_before(model, state, tmp_path):
    with start_on(model, tmp_path, state | {"results.db-wal": random.Random(2).randbytes(50_000)}) as node:
        assert ids_of(exported(node)) == list(range(1, 201))


# ---- The clock


def test_a_clock_that_jumps_moves_only_timestamps(model, photo, tmp_path):
    if IS_SANITIZED:
        pytest.skip("libfaketime and AddressSanitizer both have to be loaded first")
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    offset = tmp_path / "offset"

    def jump(days):
        (tmp_path / "next").write_text(f"{days:+}d\n")
        (tmp_path / "next").replace(offset)

    def instant(days):
        return datetime.now(UTC) + timedelta(days)

    jump(0)
    variables = {"LD_PRELOAD": str(library), "FAKETIME_TIMESTAMP_FILE": str(offset)}
    variables |= {"FAKETIME_NO_CACHE": "1", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    with Client("--model", model, "--threads", 1, "--stall-seconds", 5, variables=variables) as node:
        battery = {"joules": 1e7, "until": instant(1).isoformat()}
        node.set_budget(max_watts=100, max_latency_ms=60000, battery=battery)
        node.call("POST", "/v1/boost", {"seconds": 600})
        jumps = [0, 3650, -15000, 0.5, -1, 0]
        for days in jumps:
            jump(days)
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


# ---- Stalls


@contextmanager
def frozen(node, thread_name):
    """Holds one of the node's threads still, as a debugger would."""
    seize, interrupt, detach, any_thread = 0x4206, 0x4207, 17, 0x40000000
    ptrace = ctypes.CDLL(None).ptrace
    tasks = Path(f"/proc/{node.process.pid}/task").iterdir()
    (thread,) = (int(task.name) for task in tasks if (task / "comm").read_text().strip() == thread_name)
    if ptrace(seize, thread, None, None) != 0:
        pytest.skip("this machine does not let a test trace its own child")
    ptrace(interrupt, thread, None, None)
    os.waitpid(thread, any_thread)
    try:
        yield
    finally:
        ptrace(detach, thread, None, None)


@pytest.mark.parametrize(("thread", "cause"), [("worker", "1 of 1 workers"), ("results", "results log")])
def test_the_probes_fail_while_work_makes_no_progress(model, photo, thread, cause):
    with Client("--model", model, "--threads", 1, "--stall-seconds", 0.3) as node:
        node.detect(photo)
        node.wait_until_idle()
        with frozen(node, thread):
            time.sleep(0.4)
            assert node.request("GET", "/healthz").ok
            waiting = node.begin(photo, "deadline_ms=60000")
            eventually(lambda: not node.request("GET", "/healthz").ok)
            for route in ["/healthz", "/readyz"]:
                assert cause in refusal(node.request("GET", route), 503)
            for route in ["/v2/health/live", "/v2/health/ready"]:
                assert node.request("GET", route).status_code == 503
        assert status_of(waiting) == 200
        assert node.request("GET", "/healthz").ok


# ---- Limits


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
        assert node.status()["frame_bytes"] == 0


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


def test_what_hides_its_size_is_refused_too(capped, photo):
    assert "32 MiB" in refusal(capped.post(bytes(1 << 20) for _ in range(120)), 413)
    assert "32 MiB" in refusal(capped.post(photo + bytes((32 << 20) + 1 - len(photo))), 413)
    assert "megapixels" in refusal(capped.post(png_claiming(10001, 10000)), 413)
    assert "--frame-memory" in refusal(capped.post(progressive_jpeg_claiming(10000, 10000)), 413)
    assert "depth" in refusal(capped.request("PUT", "/v1/budget", data=b"[" * 60000), 400)
    assert capped.request("GET", "/v1/status", headers={"Cookie": "x" * 100_000}).status_code == 431
    assert "128 bytes" in refusal(capped.post(photo, source="x" * 129), 400)
    assert "256 bytes" in refusal(capped.post(photo, frame_id="x" * 257), 400)
    with channel_to(capped) as channel:
        stub = stub_on(channel)
        assert "limit" in failure("RESOURCE_EXHAUSTED", stub.Detect, api.DetectRequest(image=bytes(33 << 20)))
        assert "limit" in failure("RESOURCE_EXHAUSTED", stub.PutModel, api.ModelUpload(file=bytes(129 << 20)))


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
