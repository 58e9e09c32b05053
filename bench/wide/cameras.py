"""A node that watches cameras, by their number and by the size of their frames."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from cameras.capacity import streams_of
from cameras.simulated import MjpegCamera, RtspCamera
from load.node import Node
from offramp_cli import OfframpError

from . import inputs, meters
from .frames import pixels
from .table import Cost, Row, Table

FPS, SECONDS, USUAL_WIDTH = 5, 2, 640
# A decoder makes its buffers over the first frames.
WARM_UP_FRAMES, CONNECTING_SECONDS = 5, 60
# It gives a URL for frames of this width.
Camera = Callable[[int], AbstractContextManager[str]]


@contextmanager
def rtsp(width: int) -> Iterator[str]:
    clip = inputs.video(width, 2 * FPS, fps=FPS)
    with tempfile.TemporaryDirectory() as folder, RtspCamera(Path(folder), clip) as camera:
        yield camera.url


@contextmanager
def mjpeg(width: int) -> Iterator[str]:
    frame = inputs.image(width).read_bytes()
    with MjpegCamera(lambda: frame, FPS) as camera:
        yield camera.url


def answers(node: Node) -> list[int]:
    return [stream["answered"] for stream in streams_of(node)]


def await_answers(node: Node, least: int) -> None:
    end = time.monotonic() + CONNECTING_SECONDS
    while min(answers(node)) < least:
        if time.monotonic() > end:
            raise OfframpError(f"not every camera is playing: {streams_of(node)}")
        time.sleep(0.1)


def watch(camera: Camera, width: int, count: int) -> Cost:
    def wait() -> int:
        before = sum(answers(node))
        time.sleep(SECONDS)
        return sum(answers(node)) - before

    with camera(width) as url, meters.fresh_node() as node:
        for number in range(count):
            node.call("PUT", f"/v1/streams/camera{number}", {"url": url, "max_fps": FPS, "every_frame": True})
        await_answers(node, WARM_UP_FRAMES)
        return meters.spent(node, wait)


def by_count(camera: Camera) -> Row:
    return lambda count: watch(camera, USUAL_WIDTH, count)


def by_width(camera: Camera) -> Row:
    return lambda width: watch(camera, width, 1)


def snapshot(width: int) -> Cost:
    """The recording has ended, so the node does nothing else."""
    with meters.fresh_node() as node:
        node.call("PUT", "/v1/streams/camera", {"url": inputs.video(width, 1).as_uri()})
        await_answers(node, 1)
        return meters.each_call(node, lambda: node.read("/v1/streams/camera/frame"))


CAMERAS: dict[str, Camera] = {"RTSP, H.264": rtsp, "MJPEG": mjpeg}
TABLES = [
    Table(
        f"Cameras of {inputs.dimensions(USUAL_WIDTH)}",
        "ms a frame",
        (1, 8, 64),
        str,
        {name: by_count(camera) for name, camera in CAMERAS.items()},
    ),
    Table(
        "One camera",
        "ms a frame",
        (640, 1920, 7680),
        inputs.dimensions,
        {name: by_width(camera) for name, camera in CAMERAS.items()} | {"Its last frame, drawn": snapshot},
        pixels,
    ),
]
