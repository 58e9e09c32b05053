"""Takes the cost of a command, or of a node while it does something."""

import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from fleet import ctl
from load.node import Node
from offramp_cli import PROGRAM, ROOT, OfframpError, children_seconds

from .table import Cost

# So cheap that it hides nothing of what goes on around it.
MODEL, SIZE = ROOT / "models/tiny.onnx", 320
PATH = f"exit2-{SIZE}-int8"
LEAST_SECONDS = 0.25


def command(*arguments: object, units: float = 1) -> Cost:
    """A child's own peak starts from its parent's, so GNU time stands between them."""
    cpu, start = children_seconds(), time.monotonic()
    done = subprocess.run(
        ["time", "--format", "%M", *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        env=ctl.environment(),
        check=False,
    )
    if done.returncode != 0:
        raise OfframpError(done.stderr)
    kibibytes = int(done.stderr.split()[-1])
    return Cost(children_seconds() - cpu, time.monotonic() - start, kibibytes * 1024 / 1e6, units)


def best_of(measure: Callable[[], Cost]) -> Cost:
    """Noise only adds to a cost, as do files and memory that the system has not touched lately."""
    costs = [measure(), measure()]
    while sum(cost.wall_seconds for cost in costs) < LEAST_SECONDS:
        costs.append(measure())
    return min(costs, key=lambda cost: cost.each)


def offramp(name: str, *arguments: object, units: float = 1) -> Cost:
    return best_of(lambda: command(PROGRAM, name, "--model", MODEL, *arguments, units=units))


def beyond(whole: Cost, first: Cost) -> Cost:
    """What the later units add, so that starting is left out."""
    return replace(
        whole,
        cpu_seconds=whole.cpu_seconds - first.cpu_seconds,
        wall_seconds=whole.wall_seconds - first.wall_seconds,
        units=whole.units - first.units,
    )


@contextmanager
def fresh_node(*arguments: object) -> Iterator[Node]:
    """It stores its results, keeps to one path, and lets frames wait."""
    with (
        tempfile.TemporaryDirectory() as state,
        Node("--model", MODEL, "--state-dir", state, "--threads", 1, *arguments) as node,
    ):
        node.call("PUT", "/v1/budget", {"path": PATH, "max_latency_ms": 60_000})
        node.wait_until_idle()
        yield node


def spent(node: Node, work: Callable[[], float], clock: Callable[[], float] | None = None) -> Cost:
    """`work` returns its units. The CPU time is the node's, unless another clock is given."""
    clock = clock or node.cpu_seconds
    cpu, start = clock(), time.monotonic()
    units = work()
    return Cost(clock() - cpu, time.monotonic() - start, node.resident_megabytes("VmHWM"), units)


def each_call(node: Node, call: Callable[[], object], clock: Callable[[], float] | None = None) -> Cost:
    """The first call plans and makes buffers, and is left out."""

    def repeat() -> int:
        end, count = time.monotonic() + LEAST_SECONDS, 0
        while count < 2 or time.monotonic() < end:
            call()
            count += 1
        return count

    call()
    return spent(node, repeat, clock)


def with_client(node: Node) -> Callable[[], float]:
    """A clock that counts this process too."""
    return lambda: node.cpu_seconds() + time.process_time()


def since_start(node: Node) -> Cost:
    return Cost(node.cpu_seconds(), node.ready_seconds, node.resident_megabytes("VmHWM"))
