"""One frame at a time: by format, by interface, and by the objects in the answer."""

import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import offramp
from offramp_cli import PROGRAM

from . import inputs, meters, protocols
from .meters import MODEL, PATH, SIZE
from .table import Cost, Row, Table

WIDTHS = (160, 640, 1920, 3840, 7680)
PHOTO_WIDTH = 640


def copies_for(width: int) -> int:
    return max(3, min(100_000 // width, 100_000_000 // width**2, 200))


def repeated(run: Callable[[list[Any]], Cost], file: object, copies: int) -> Cost:
    return meters.beyond(run([file] * (1 + copies)), run([file]))


def library(kind: str, width: int) -> Cost | None:
    program, file = PROGRAM.parents[1] / "bench/detect_files", inputs.image(width, kind)
    if file.stat().st_size > protocols.MOST_IMAGE_BYTES:
        return None

    def run(files: list[Any]) -> Cost:
        return meters.best_of(lambda: meters.command(program, MODEL, SIZE, *files, units=len(files)))

    return repeated(run, file, copies_for(width))


def detect(width: int, *options: object, copies: int | None = None) -> Cost:
    def run(files: list[Any]) -> Cost:
        return meters.offramp("detect", "--threads", 1, "--path", PATH, *options, *files, units=len(files))

    return repeated(run, inputs.image(width), copies or copies_for(width))


def drawn(width: int, *options: object) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        return detect(width, "--draw", folder, *options, copies=max(copies_for(width) // 3, 2))


def served(request: protocols.Request | None) -> Cost | None:
    if request is None:
        return None
    with meters.fresh_node() as node, protocols.caller(node, request) as call:
        return meters.each_call(node, call)


def file_row(protocol: str) -> Row:
    return lambda width: served(protocols.FOR_FILES[protocol](inputs.image(width).read_bytes(), None))


def raw(measure: Row) -> Row:
    return lambda width: (
        measure(width) if 3 * width * inputs.height_for(width) <= protocols.MOST_IMAGE_BYTES else None
    )


def pixel_row(protocol: str) -> Row:
    return raw(lambda width: served(protocols.FOR_PIXELS[protocol](protocols.pixel_tensor(width))))


def bgr_view(width: int) -> offramp.ImageLike:
    return np.asarray(inputs.picture(width))[..., ::-1]


def objects_row(protocol: str) -> Row:
    return lambda count: served(protocols.FOR_FILES[protocol](inputs.image(PHOTO_WIDTH).read_bytes(), count))


def from_python(image: offramp.ImageLike, jpeg_quality: int | None = None, **options: Any) -> Cost:
    with meters.fresh_node() as node, offramp.Client(node.url, jpeg_quality=jpeg_quality) as client:
        return meters.each_call(node, lambda: client.detect(image, **options), meters.with_client(node))


def pixels(width: int) -> float:
    return width**2


def by_width(title: str, rows: dict[str, Row]) -> Table:
    return Table(title, "ms a frame", WIDTHS, inputs.dimensions, rows, pixels)


TABLES = [
    by_width("Formats, through the library", {kind: partial(library, kind) for kind in inputs.FORMATS}),
    by_width(
        "A JPEG, through each interface",
        {
            "`detect`": detect,
            "`detect --draw`": drawn,
            "`detect --min-object-px 48`": lambda width: detect(
                width, "--min-object-px", 48, copies=max(copies_for(width) // 2, 2)
            ),
            **{protocol: file_row(protocol) for protocol in protocols.FOR_FILES},
            "Python, with the client's time": lambda width: from_python(inputs.image(width).read_bytes()),
        },
    ),
    by_width(
        "Raw pixels",
        {
            **{protocol: pixel_row(protocol) for protocol in protocols.FOR_PIXELS},
            "Python, an array": raw(lambda width: from_python(np.asarray(inputs.picture(width)))),
            "Python, OpenCV's BGR": raw(lambda width: from_python(bgr_view(width))),
            "Python, a PIL image": raw(lambda width: from_python(inputs.picture(width))),
            "Python, BGR sent as JPEG": lambda width: from_python(bgr_view(width), jpeg_quality=95),
        },
    ),
    Table(
        "Objects in an answer",
        "ms a frame",
        (3, 30, 300, 3000),
        "{:,}".format,
        {
            "`detect`": lambda count: detect(
                PHOTO_WIDTH, "--min-score", 0, "--max-detections", count, copies=30
            ),
            "`detect --json`": lambda count: detect(
                PHOTO_WIDTH, "--json", "--min-score", 0, "--max-detections", count, copies=30
            ),
            "`detect --draw`": lambda count: drawn(PHOTO_WIDTH, "--min-score", 0, "--max-detections", count),
            **{
                protocol: objects_row(protocol)
                for protocol in protocols.FOR_FILES
                if not protocol.endswith(("multipart", "stream"))
            },
            "Python, with the client's time": lambda count: from_python(
                inputs.image(PHOTO_WIDTH).read_bytes(), **protocols.options_for(count)
            ),
        },
        job=float,
    ),
]
