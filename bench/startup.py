#!/usr/bin/env python3
"""Measures how soon a node is ready and what memory it holds, with one path and with more."""

import argparse
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import offramp_cli
from load.node import Node
from printing import print_headings, print_row, report_failure_of

PHOTO = offramp_cli.ROOT / "pipeline" / "sample.jpg"
MORE_PATHS = 10
PROFILE_IMAGES = 32
SETTLE_SECONDS = 1  # A node times its paths after it is ready, and that takes memory too.


class Figures(NamedTuple):
    ready_ms: float
    first_answer_ms: float
    serving_mb: float  # After frames on the path that the node chooses.
    every_path_mb: float  # After frames on every path.
    peak_mb: float


def measure(model: Path, threads: int) -> Figures:
    photo = PHOTO.read_bytes()
    with tempfile.TemporaryDirectory() as state:
        start = time.perf_counter()
        with Node("--model", model, "--state-dir", state, "--threads", threads) as node:
            node.read("/readyz")
            ready = time.perf_counter()
            node.call("POST", "/v1/detect", photo)
            answered = time.perf_counter()
            time.sleep(SETTLE_SECONDS)
            for _ in range(10):
                node.call("POST", "/v1/detect", photo)
            serving = node.resident_megabytes()
            for path in node.call("GET", "/v1/tradeoffs")["paths"]:
                node.call("POST", f"/v1/detect?path={path['id']}", photo)
            times = (ready - start) * 1e3, (answered - start) * 1e3
            return Figures(*times, serving, node.resident_megabytes(), node.resident_megabytes("VmHWM"))


def variants(model: Path, photos: Path, folder: Path) -> Iterator[tuple[str, Path]]:
    """The added paths are all smaller than the first, so they need no larger arena."""
    yield "as given", model
    info = offramp_cli.report("inspect", "--model", model)
    size = max(info["width"], info["height"])
    sizes = ",".join(str(size - step * size // (2 * MORE_PATHS)) for step in range(MORE_PATHS + 1))
    for name, options in {
        "int8, 1 size": ["--precisions", "int8", "--sizes", str(size)],
        f"int8, {MORE_PATHS + 1} sizes": ["--precisions", "int8", "--sizes", sizes],
        "default profile": [],
    }.items():
        data = ["--data", photos, "--unlabelled", "--limit", PROFILE_IMAGES]
        offramp_cli.run("profile", "--model", model, *data, *options, "--output", folder / "profiled.onnx")
        yield name, folder / "profiled.onnx"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a detector that runs at several sizes")
    parser.add_argument("--photos", type=Path, required=True, help="a folder to calibrate on")
    parser.add_argument("--threads", type=int, default=2, help="of the node (default: 2)")
    parser.add_argument("--runs", type=int, default=5, help="starts of each node (default: 5)")
    arguments = parser.parse_args()
    headings = (name.replace("_", " ").replace("mb", "MB") for name in Figures._fields)
    print_headings("model", *headings, numeric=True)
    with tempfile.TemporaryDirectory() as folder:
        for name, model in variants(arguments.model, arguments.photos, Path(folder)):
            runs = [measure(model, arguments.threads) for _ in range(max(arguments.runs, 1))]
            medians = (f"{statistics.median(column):.1f}" for column in zip(*runs, strict=True))
            print_row(name, *medians)


report_failure_of(main)
