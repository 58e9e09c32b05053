"""A node that stores beside one that does not. They take turns on the same core."""

import json
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from load.node import Node
from offramp_cli import ROOT
from serving import callers

CLIENTS, TURN_SECONDS, TURNS, ALONE_SECONDS, IDLE_SECONDS = 3, 0.25, 40, 10, 10
PHOTO = (ROOT / "pipeline/sample.jpg").read_bytes()


def post_for(node: Node, path: str, seconds: float) -> list[float]:
    """One frame after another. Gives each one's milliseconds beyond decoding and inference."""
    request, overheads, end = (
        callers.post(f"/v1/detect?path={path}", PHOTO),
        [],
        time.perf_counter() + seconds,
    )
    with callers.connect(node.address) as peer:
        while (sent := time.perf_counter()) < end:
            peer.sendall(request)
            reply = callers.read_body(peer)
            overheads.append((time.perf_counter() - sent) * 1e3 - json.loads(reply)["cost"]["ms"])
    return overheads


def frames_per_second(node: Node, path: str) -> float:
    with ThreadPoolExecutor(CLIENTS) as pool:
        began = time.perf_counter()
        counts = list(pool.map(lambda _: len(post_for(node, path, TURN_SECONDS)), range(CLIENTS)))
        return sum(counts) / (time.perf_counter() - began)


def compare(storing: Node, plain: Node, path: str) -> str:
    ratios, rates = [], []
    for node in (storing, plain):
        frames_per_second(node, path)
    thread_before, cpu_before = storing.thread_seconds("results"), storing.cpu_seconds()
    for turn in range(TURNS):
        rate = {node: frames_per_second(node, path) for node in [storing, plain][:: (-1) ** turn]}
        ratios.append(rate[storing] / rate[plain])
        rates.append(rate[storing])
    share = (storing.thread_seconds("results") - thread_before) / (storing.cpu_seconds() - cpu_before)
    error = statistics.stdev(ratios) / TURNS**0.5
    overheads = post_for(storing, path, ALONE_SECONDS)
    return (
        f"| `{path}` | {statistics.fmean(rates):.0f} | {1 - statistics.fmean(ratios):.1%} ± {error:.1%} "
        f"| {share:.1%} | {statistics.median(overheads):.2f} | {statistics.fmean(overheads):.2f} |"
    )


@contextmanager
def pinned_node(model: Path, core: int, *options: object) -> Iterator[Node]:
    with Node("--model", model, "--threads", 1, *options, cores=[core]) as node:
        node.wait_until_idle()
        yield node


def measure(model: Path, parent: Path) -> Iterator[str]:
    core, *others = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, others or [core])
    with (
        tempfile.TemporaryDirectory(dir=parent) as state,
        pinned_node(model, core, "--state-dir", state) as storing,
        pinned_node(model, core, "--results-size", 0) as plain,
    ):
        best = storing.call("POST", "/v1/detect", PHOTO)["path"]
        cheapest = min(storing.call("GET", "/v1/tradeoffs")["paths"], key=lambda row: row["gmacs"])["id"]
        yield "| Path | Frames/s | Lost to storing | The log's CPU share | Median ms added | Mean |"
        yield "|---|---|---|---|---|---|"
        yield compare(storing, plain, best)
        yield compare(storing, plain, cheapest)
        before = storing.cpu_seconds()
        time.sleep(IDLE_SECONDS)
        yield f"\nIdle afterwards: {(storing.cpu_seconds() - before) / IDLE_SECONDS:.3%} of a core."
