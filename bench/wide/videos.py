"""Video files through the command line, by the size of a frame and by length."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from . import inputs, meters
from .frames import pixels
from .meters import PATH
from .table import Cost, Row, Table

FRAMES = {160: 200, 640: 100, 1920: 25, 7680: 6}
SMALL_WIDTH = 320


def by_width(scene: str, *options: object) -> Row:
    def run(width: int, frames: int) -> Cost:
        clip = inputs.video(width, frames, scene)
        return meters.offramp("detect", "--threads", 1, "--path", PATH, *options, clip, units=frames)

    return lambda width: meters.beyond(run(width, FRAMES[width]), run(width, 1))


def by_length(name: str, *options: object) -> Callable[[int], Cost]:
    return lambda frames: meters.offramp(name, *options, inputs.video(SMALL_WIDTH, frames), units=frames)


def profiled(frames: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        options = "--precisions", "int8", "--limit", 30, "--output", Path(folder, "model.onnx")
        return by_length("profile", *options, "--data")(frames)


TABLES = [
    Table(
        "H.264 through `detect`",
        "ms a frame",
        tuple(FRAMES),
        inputs.dimensions,
        {
            "`--every-frame`": by_width("walker", "--every-frame"),
            "Reuse, a still scene": by_width("still"),
            "Reuse, one thing moves": by_width("walker"),
            "Reuse, the camera pans": by_width("panning"),
            "Reuse in tiles, one thing moves": by_width("walker", "--min-object-px", 48),
        },
        pixels,
    ),
    Table(
        "A video's length",
        "ms a frame",
        (30, 300, 3000),
        "{:,} frames".format,
        {
            "`detect`": by_length("detect", "--path", PATH),
            "`detect --every-frame`": by_length("detect", "--path", PATH, "--every-frame"),
            "`eval --limit 30`": by_length("eval", "--limit", 30, "--data"),
            "`profile --limit 30`": profiled,
        },
        has_flat_memory=True,
        shows_cores=True,
    ),
]
