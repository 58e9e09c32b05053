#!/usr/bin/env python3
"""Measures how soon a node is ready and what memory it holds, with one path and with more."""

import argparse
import contextlib
import http.client
import json
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import offramp_cli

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


def ask(port: int, route: str, body: bytes | None = None) -> tuple[int, bytes]:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("POST" if body else "GET", route, body)
        reply = connection.getresponse()
        return reply.status, reply.read()


def detect(port: int, query: str = "") -> None:
    status, reply = ask(port, f"/v1/detect{query}", PHOTO.read_bytes())
    if status != http.client.OK:
        raise SystemExit(f"The node answered {status}: {reply.decode()}")


def await_ready(node: subprocess.Popen[bytes], port: int) -> None:
    while node.poll() is None:
        with contextlib.suppress(ConnectionRefusedError):
            if ask(port, "/readyz")[0] == http.client.OK:
                return
        time.sleep(0.001)
    raise SystemExit(f"The node did not start: {node.communicate()[1].decode()}")


def memory_mb(node: subprocess.Popen[bytes], field: str) -> float:
    words = Path(f"/proc/{node.pid}/status").read_text().split()
    return int(words[words.index(f"{field}:") + 1]) * 1024 / 1e6


@contextlib.contextmanager
def running(model: Path, port: int, threads: int) -> Iterator[subprocess.Popen[bytes]]:
    with tempfile.TemporaryDirectory() as state:
        options = ["--http", f"127.0.0.1:{port}", "--state-dir", state, "--threads", str(threads)]
        command = [str(offramp_cli.PROGRAM), "serve", "--model", str(model), *options]
        with subprocess.Popen(command, stderr=subprocess.PIPE) as node:
            try:
                yield node
            finally:
                node.terminate()


def measure(model: Path, threads: int) -> Figures:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    start = time.perf_counter()
    with running(model, port, threads) as node:
        await_ready(node, port)
        ready = time.perf_counter()
        detect(port)
        answered = time.perf_counter()
        time.sleep(SETTLE_SECONDS)
        for _ in range(10):
            detect(port)
        serving = memory_mb(node, "VmRSS")
        for path in json.loads(ask(port, "/v1/tradeoffs")[1])["paths"]:
            detect(port, f"?path={path['id']}")
        times = (ready - start) * 1e3, (answered - start) * 1e3
        return Figures(*times, serving, memory_mb(node, "VmRSS"), memory_mb(node, "VmHWM"))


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
    print(f"| model | {' | '.join(name.replace('_', ' ').replace('mb', 'MB') for name in Figures._fields)} |")
    print("|---" + "|--:" * len(Figures._fields) + "|")
    with tempfile.TemporaryDirectory() as folder:
        for name, model in variants(arguments.model, arguments.photos, Path(folder)):
            runs = [measure(model, arguments.threads) for _ in range(max(arguments.runs, 1))]
            medians = (f"{statistics.median(column):.1f}" for column in zip(*runs, strict=True))
            print(f"| {name} | {' | '.join(medians)} |", flush=True)


if __name__ == "__main__":
    try:
        main()
    except offramp_cli.OfframpError as error:
        raise SystemExit(str(error)) from None
