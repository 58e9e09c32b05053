"""What a node keeps and reports: its results log, and its sources."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import offramp
from fleet.ctl import CTL
from load.node import Node
from offramp_cli import PROGRAM
from results.queries import queries

from . import inputs, meters, protocols
from .table import Cost, Table

LOG_SIZES = (5000, 50_000, 500_000)
ONE_CAMERA, CAMERAS = "cam0", 8  # As fill_log.c has them.
MOST_BUDGETS = 192


@contextmanager
def node_with_log(count: int) -> Iterator[Node]:
    def fill(folder: Path) -> None:
        folder.mkdir()
        subprocess.run([PROGRAM.parents[1] / "bench/fill_log", folder, str(count)], check=True)

    with tempfile.TemporaryDirectory() as state:
        shutil.copytree(inputs.kept(f"log-{count}", fill), state, dirs_exist_ok=True)
        with meters.fresh_node("--state-dir", state) as node:
            yield node


def page(name: str, count: int) -> Cost:
    with node_with_log(count) as node:
        return meters.each_call(node, lambda: node.read(f"/v1/results?{queries(count)[name]}&limit=40"))


def storing(count: int) -> Cost:
    request = protocols.http(inputs.image(160).read_bytes())
    with node_with_log(count) as node, protocols.caller(node, request) as call:
        return meters.each_call(node, call)


def starting(count: int) -> Cost:
    with node_with_log(count) as node:
        return meters.since_start(node)


def export(kind: str, count: int) -> Cost:
    # The clock of a process that is running lags by up to a tick, which is longer than a small export.
    def read() -> float:
        for _ in range(LOG_SIZES[-1] // count):
            node.read(f"/v1/results.{kind}?source={ONE_CAMERA}")
        return LOG_SIZES[-1] / CAMERAS

    with node_with_log(count) as node:
        return meters.best_of(lambda: meters.spent(node, read))


def through_python(count: int) -> Cost:
    def read() -> int:
        return sum(1 for _ in client.results(source=ONE_CAMERA))

    with node_with_log(count) as node, offramp.Client(node.url) as client:
        return meters.best_of(lambda: meters.spent(node, read, meters.with_client(node)))


def through_ctl(count: int) -> Cost:
    with node_with_log(count) as node:
        options = "--node", node.url, "--source", ONE_CAMERA, "--json", "--since", "2000-01-01T00:00:00Z"
        return meters.best_of(lambda: meters.command(CTL, "results", *options, units=count / CAMERAS))


def among_sources(call: Callable[[Node], object], count: int) -> Cost:
    frame = inputs.image(160).read_bytes()
    with meters.fresh_node() as node:
        for number in range(count):
            node.call("PUT", f"/v1/sources/camera{number}/budget", {"priority": 2})
            node.call("POST", f"/v1/detect?source=camera{number}", frame)
        return meters.each_call(node, lambda: call(node))


PAGES = (
    "A cursor in the middle",
    "A label in 1 of 100",
    "An absent label",
    "A common source and label that never meet",
    "A time after the log's end",
)
SOURCE_CALLS: dict[str, Callable[[Node], object]] = {
    "`/v1/status`": lambda node: node.read("/v1/status"),
    "`/metrics`": lambda node: node.read("/metrics"),
    "Changing one's budget": lambda node: node.call("PUT", "/v1/sources/camera0/budget", {"priority": 3}),
    "A frame": lambda node: node.call("POST", "/v1/detect?source=camera0", inputs.image(160).read_bytes()),
}
TABLES = [
    Table(
        "Results in the log",
        "ms a call",
        LOG_SIZES,
        "{:,}".format,
        {name: partial(page, name) for name in PAGES} | {"A frame": storing, "Starting": starting},
        has_flat_memory=True,
    ),
    Table(
        "Reading all of one camera's results",
        "µs a result",
        LOG_SIZES,
        lambda count: f"{count // CAMERAS:,}",
        {
            "JSON Lines": partial(export, "jsonl"),
            "CSV": partial(export, "csv"),
            "Python, with the client's time": through_python,
            "`offrampctl`, its own time": through_ctl,
        },
        has_flat_memory=True,
    ),
    Table(
        "Sources with budgets",
        "ms a call",
        (2, 20, MOST_BUDGETS),
        str,
        {name: partial(among_sources, call) for name, call in SOURCE_CALLS.items()},
        job=float,
    ),
]
