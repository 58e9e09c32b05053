"""offrampctl's own cost, by the number of nodes."""

import atexit
import tempfile
from functools import cache, partial
from pathlib import Path

from fleet.ctl import CTL, write_fleet
from load.node import Node

from . import inputs, meters
from .table import Cost, Table

FRAMES_EACH = 5


@cache
def node(number: int) -> Node:
    """The rows share the nodes, which run until the benchmark ends."""
    started = Node("--model", meters.MODEL, "--threads", 1, "--grpc", "none", "--name", f"node{number}")
    atexit.register(started.stop)
    for _ in range(FRAMES_EACH):
        started.call("POST", "/v1/detect", inputs.image(160).read_bytes())
    return started


def control(arguments: str, count: int, *, shared: bool = False) -> Cost:
    nodes = [
        {"name": f"node{n}", "url": node(n).url, "budget": {"priority": 2}, "fps": 5} for n in range(count)
    ]
    streams = [{"name": f"camera{n}", "url": inputs.video(160, 1).as_uri()} for n in range(2 * count)]
    sharing = {"total": {"max_watts": 2 * count}, "streams": streams} if shared else {}
    with tempfile.TemporaryDirectory() as folder:
        fleet = write_fleet(Path(folder, "fleet.yaml"), nodes=nodes, **sharing)
        return meters.best_of(lambda: meters.command(CTL, *arguments.split(), "--fleet", fleet, units=count))


TABLES = [
    Table(
        "Nodes, through `offrampctl`",
        "ms a node",
        (1, 10, 100),
        str,
        {
            "`status`": partial(control, "status"),
            "`budget`": partial(control, "budget max_latency_ms=400"),
            "`results`": partial(control, "results"),
            "`apply`": partial(control, "apply"),
            "`apply --dry-run`, with a total and streams": partial(control, "apply --dry-run", shared=True),
        },
    )
]
