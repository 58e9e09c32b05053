"""How old results are when a camera is ten times faster than its budget allows.

A result's age runs from when the camera sent its frame until a client has read the result from /v1/events.
"""

import http.client
import itertools
import json
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from load.node import Node
from printing import print_headings, print_row

from . import footage
from .publisher import Publisher, frames_of
from .simulated import MjpegCamera, RtspCamera

FPS, EXCESS, MAX_LATENCY_MS = 50, 10, 100
# A ceiling lets a new source spend what it has saved up, and this long uses that up.
SETTLING_SECONDS = 4

# It adds the stream, and notes when it sends each frame.
Camera = Callable[[Node, Path, list[float]], AbstractContextManager[None]]


@contextmanager
def mjpeg(node: Node, video: Path, sent_at: list[float]) -> Iterator[None]:
    jpeg = footage.first_jpeg(video)

    def capture() -> bytes:
        sent_at.append(time.monotonic())
        return jpeg

    with MjpegCamera(capture, FPS) as camera:
        node.call("PUT", "/v1/streams/fast", {"url": camera.url, "max_fps": FPS, "every_frame": True})
        yield


@contextmanager
def rtsp(node: Node, video: Path, sent_at: list[float]) -> Iterator[None]:
    stopping = threading.Event()

    def play(publisher: Publisher) -> None:
        start = time.monotonic()
        for number, units in enumerate(itertools.cycle(frames_of(video))):
            if stopping.wait(start + number / FPS - time.monotonic()):
                return
            sent_at.append(time.monotonic())
            publisher.send(units, number / FPS)

    with RtspCamera(video.parent, None) as camera:
        publisher = Publisher(camera.port)
        node.call("PUT", "/v1/streams/fast", {"url": camera.url, "max_fps": FPS, "every_frame": True})
        # The node must be there for the first frame, so that both count from it.
        time.sleep(1)
        player = threading.Thread(target=play, args=[publisher])
        player.start()
        try:
            yield
        finally:
            stopping.set()
            player.join()
            publisher.socket.close()


def ages_ms(node: Node, sent_at: list[float], seconds: float) -> list[float]:
    connection = http.client.HTTPConnection(*node.address, timeout=30)
    connection.request("GET", "/v1/events")
    ages, end = [], time.monotonic() + seconds
    for line in connection.getresponse():
        now = time.monotonic()
        if now > end:
            break
        if line.startswith(b"data:") and "frame_id" in (result := json.loads(line[5:])):
            ages.append((now - sent_at[int(result["frame_id"]) - 1]) * 1e3)
    connection.close()
    return ages


def cores_for_a_tenth(node: Node, accuracy: float) -> float:
    """What the stream uses at a tenth of the camera's rate, decoding included."""
    url = node.call("GET", "/v1/streams/fast")["url"]
    node.call("PUT", "/v1/sources/fast/budget", {"min_accuracy": accuracy, "max_cpu_cores": 1})
    node.call("PUT", "/v1/streams/fast", {"url": url, "max_fps": FPS / EXCESS, "every_frame": True})
    time.sleep(SETTLING_SECONDS)
    before = node.cpu_seconds()
    time.sleep(SETTLING_SECONDS)
    return (node.cpu_seconds() - before) / SETTLING_SECONDS


def measure(model: Path, folder: Path, seconds: float) -> None:
    video = footage.h264(folder / "fast.h264", FPS)
    print(f"The bound is {MAX_LATENCY_MS} ms and one frame: {MAX_LATENCY_MS + 1000 / FPS:.0f} ms.\n")
    print_headings("Camera", "`max_cpu_cores`", "Results a second", "Median age, ms", "Oldest, ms")
    cameras: dict[str, Camera] = {"H.264 over RTSP": rtsp, "MJPEG over HTTP": mjpeg}
    for name, camera in cameras.items():
        with Node("--model", model) as node:
            node.wait_until_idle()
            # With the best path as its floor, a tight budget can only drop frames.
            accuracy = node.call("POST", "/v1/detect", footage.first_jpeg(video))["profiled_accuracy"]
            with camera(node, video, []):
                cores = cores_for_a_tenth(node, accuracy)
                node.call("DELETE", "/v1/streams/fast")
            budget = {"min_accuracy": accuracy, "max_cpu_cores": cores, "max_latency_ms": MAX_LATENCY_MS}
            node.call("PUT", "/v1/sources/fast/budget", budget)
            sent_at: list[float] = []
            with camera(node, video, sent_at):
                time.sleep(SETTLING_SECONDS)
                ages = ages_ms(node, sent_at, seconds)
        rate, median = len(ages) / seconds, statistics.median(ages)
        print_row(name, f"{cores:.3f}", f"{rate:.1f}", f"{median:.0f}", f"{max(ages):.0f}")
