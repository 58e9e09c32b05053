"""Folders and data sets through the command line, on every core."""

import tempfile
from functools import partial
from pathlib import Path

from . import meters
from .datasets import dataset
from .table import Cost, Row, Table

# The cheapest, so that the work on files is the most of it.
PATH = "exit1-128-int8"
LABELLED = ("VOC", "COCO", "YOLO")
CROWDED_IMAGES = 50


def detect(layout: str, count: int, *options: object) -> Cost:
    return meters.offramp("detect", "--path", PATH, *options, dataset(layout, count), units=count)


def draw(layout: str, count: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        return detect(layout, count, "--draw", folder)


def evaluate(layout: str, count: int, objects: int = 3) -> Cost:
    return meters.offramp("eval", "--path", PATH, "--data", dataset(layout, count, objects), units=count)


def profile(layout: str, count: int, objects: int = 3) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        options = "--precisions", "int8", "--sizes", "128,192", "--output", Path(folder, "model.onnx")
        return meters.offramp("profile", *options, "--data", dataset(layout, count, objects), units=count)


def listing(layout: str) -> Row:
    return lambda count: meters.offramp("dataset", "--data", dataset(layout, count), units=count)


TABLES = [
    Table(
        "Files",
        "ms a file",
        (30, 300, 3000),
        "{:,}".format,
        {
            "`detect`": partial(detect, "plain"),
            "`detect --json`": lambda count: detect("plain", count, "--json"),
            "`detect --draw`": partial(draw, "plain"),
            "`detect --draw`, all of one name": partial(draw, "namesakes"),
            **{f"`eval`, {layout}": partial(evaluate, layout) for layout in ("plain", *LABELLED)},
            **{f"`profile`, {layout}": partial(profile, layout) for layout in ("plain", "VOC")},
        },
        shows_cores=True,
    ),
    Table(
        "Reading a data set",
        "µs an image",
        (300, 3000, 30_000),
        "{:,}".format,
        {f"`dataset`, {layout}": listing(layout) for layout in LABELLED},
    ),
    Table(
        "Labelled objects in an image",
        "ms an image",
        (3, 100, 1000),
        "{:,}".format,
        {
            "`eval`": partial(evaluate, "COCO", CROWDED_IMAGES),
            "`profile`": partial(profile, "COCO", CROWDED_IMAGES),
        },
        job=float,
    ),
]
