"""What a node has acknowledged outlasts a crash, and a full disk does not stop it."""

import itertools
import json
import random
import resource
import shutil
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
import requests
import squares
from client import CHEAP, Client, eventually, refusal
from feeds import events, exported, ids_of, next_results, page, send_many
from videos import film

KILLS = 50


def test_kill_9_under_load_loses_no_acknowledged_result_or_setting(model, photo, tmp_path):
    acknowledged, priorities, chance = [], [None], random.Random(9)
    frames, changes = itertools.count(), itertools.count(1)

    def detect(node):
        acknowledged.append(node.detect(photo, source=f"cam{next(frames) % 5}"))

    def change_budget(node):
        node.request(
            "PUT", "/v1/budget", json={"priority": (value := 1 + next(changes) / 128)}
        ).raise_for_status()
        priorities.append(value)

    def until_killed(step, node, under_way):
        with suppress(requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
            while True:
                step(node)
                under_way.release()

    def restart():
        node = Client("--model", model, "--threads", 2, "--state-dir", tmp_path)
        # The change that was in flight may or may not have been made.
        in_flight = 1 + (next(changes) - 1) / 128
        priorities.append(node.call("GET", "/v1/budget").get("priority"))
        assert priorities[-1] in (priorities[-2], in_flight)
        return node

    for _ in range(KILLS):
        with ThreadPoolExecutor() as pool, restart() as node:
            steps = [(step, threading.Semaphore(0)) for step in (detect, detect, detect, change_budget)]
            clients = [pool.submit(until_killed, step, node, under_way) for step, under_way in steps]
            assert all(under_way.acquire(timeout=30) for _, under_way in steps)
            time.sleep(chance.uniform(0, 0.05))
            node.stop(signal.SIGKILL)
        for client in clients:
            client.result()

    with restart() as node:
        log = exported(node)
        assert ids_of(log) == list(range(1, len(log) + 1))
        assert all(reply["stored"] and log[reply["id"] - 1] == reply for reply in acknowledged)
        assert exported(node, source="cam3") == [result for result in log if result["source"] == "cam3"]


@pytest.fixture
def small_disk(tmp_path, request):
    """A file system of 1 MB, or as given, at tmp_path. Only the command that it gives can see it."""
    script = 'mount -t tmpfs -o size=${1}m none "$0" && echo mounted && exec cat'
    command = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        script,
        tmp_path,
        getattr(request, "param", "1"),
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this machine does not let a test mount a file system of its own")
        launcher = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]
        yield launcher, Path(f"/proc/{holder.pid}/root{tmp_path}/filler")


def fill(filler):
    with pytest.raises(OSError, match="No space left"):
        filler.write_bytes(bytes(2_000_000))


def detect_unstored(node, photo):
    reply = node.detect(photo)
    assert (reply["stored"], len(reply["detections"])) == (False, 3)
    status = node.status()
    assert not status["results"]["storing"]
    assert "disk" in status["results"]["error"]
    assert any("not being stored" in note for note in status["notes"])
    assert node.metrics()["offramp_results_unstored_total",] == status["results"]["unstored"] > 0
    return reply


def test_a_full_disk_stops_storing_and_nothing_else(model, photo, tmp_path, small_disk, broker):
    launcher, filler = small_disk
    options = ["--model", model, "--state-dir", tmp_path, "--mqtt", broker.url]
    subscriber = broker.subscribe()
    with Client(*options, launcher=launcher) as node, events(node) as feed:
        before = node.detect(photo)
        assert subscriber.next()[1] == before
        fill(filler)
        lost = detect_unstored(node, photo)
        assert subscriber.next()[1] == lost
        assert not send_many(node, photo, 130)["stored"]
        assert "disk is full" in refusal(node.request("PUT", "/v1/budget", json={"priority": 2}), 500)
        assert page(node)["results"] == [before]

        filler.unlink()
        after = node.detect(photo)
        assert (after["stored"], after["id"], node.status()["results"]["storing"]) == (True, 133, True)
        assert page(node, label="person")["results"] == next_results(feed, 2) == [before, after]
        eventually(lambda: any("not being stored" in line for line in node.log))
        fill(filler)
        node.stop(signal.SIGKILL)
    with Client(*options, launcher=launcher) as node:
        assert page(node)["results"] == [before, after]
        detect_unstored(node, photo)


def test_a_full_disk_refuses_each_change_whole_and_takes_it_once_there_is_room(
    model, scene, tmp_path, small_disk, tmp_path_factory
):
    def settings(node):
        lists = {
            route: node.call("GET", f"/v1/{route}")[route] for route in ("keys", "models", "streams", "peers")
        }
        return {route: [one["name"] for one in listed] for route, listed in lists.items()} | node.call(
            "GET", "/v1/budget"
        )

    launcher, filler = small_disk
    options = ["--model", model, "--state-dir", tmp_path]
    clip = film(tmp_path_factory.mktemp("clip") / "still.mp4", [scene.picture])
    small = squares.detector().SerializeToString()
    with Client(*options, launcher=launcher) as node:
        changes = [
            ("PUT", "/v1/budget", b'{"priority": 2}'),
            ("POST", "/v1/keys", b'{"name": "new", "role": "read"}'),
            ("DELETE", "/v1/keys/old", None),
            ("PUT", "/v1/models/new", small),
            ("DELETE", "/v1/models/old", None),
            ("PUT", "/v1/streams/new", json.dumps({"url": clip.as_uri()}).encode()),
            ("PUT", "/v1/peers", json.dumps({"peers": [{"name": "new", "url": node.url}]}).encode()),
        ]
        node.call("POST", "/v1/keys", {"name": "old", "role": "read"})
        node.call("PUT", "/v1/models/old", small)
        fill(filler)
        before, files = settings(node), set(filler.parent.iterdir())
        large = ("PUT", "/v1/models/large", (bytes(1 << 20) for _ in range(200)))
        for verb, route, body in [*changes, large]:
            assert "disk" in refusal(node.request(verb, route, data=body), 500)
        assert (settings(node), set(filler.parent.iterdir())) == (before, files)

        filler.unlink()
        for change in changes:
            node.call(*change)
        node.call("PUT", "/v1/peers", {"peers": []})
        node.stop(signal.SIGKILL)
    with Client(*options, launcher=launcher) as node:
        after = {
            "keys": ["new"],
            "models": ["default", "new"],
            "streams": ["new"],
            "peers": [],
            "priority": 2,
        }
        assert settings(node) == after


@pytest.mark.parametrize("small_disk", ["18"], indirect=True)
def test_a_log_whose_limit_is_more_than_its_disk_makes_way_in_time(model, photo, tmp_path, small_disk):
    launcher, filler = small_disk
    with Client("--model", model, "--state-dir", tmp_path, launcher=launcher) as node:
        eventually(
            lambda: (
                send_many(node, photo, 50, min_score=0, path=CHEAP)
                and node.status()["results"]["first_id"] > 200
            ),
            120,
        )
        log = node.status()["results"]
        assert (log["unstored"], log["bytes"] <= log["max_bytes"] < 3_000_000) == (0, True)
        assert shutil.disk_usage(filler.parent).free > 12_000_000


def test_a_limit_on_file_size_is_as_a_full_disk(node, photo):
    before = node.detect(photo)
    resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    detect_unstored(node, photo)
    resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    after = node.detect(photo)
    assert page(node)["results"] == [before, after]
