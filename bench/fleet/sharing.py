"""The weighted accuracy that a total gives, against an equal split of the same watts."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from load.generator import arrivals, play
from load.node import Node
from offramp_cli import PROGRAM, ROOT, report

from .ctl import ctl, write_fleet

# Each node's weight and frames a second.
NODES = [(1, 2), (1, 16), (4, 4), (4, 12)]
SECONDS = 10


def simulated(model: Path) -> Any:
    paths = sorted((path["gmacs"], path["accuracy"]) for path in report("inspect", "--model", model)["paths"])
    floor = 0.75 * max(accuracy for _, accuracy in paths)
    lines = [f"{gmacs} {accuracy}" for gmacs, accuracy in paths if accuracy >= floor]
    program = PROGRAM.parents[1] / "bench/time_allocation"
    return json.loads(subprocess.check_output([program, *" ".join(lines).split()]))


def weighted_accuracy(nodes: Sequence[Node], seconds: float) -> dict[str, float]:
    """A frame that is refused counts as 0."""
    photo = (ROOT / "pipeline/sample.jpg").read_bytes()
    loads = [arrivals(fps, seconds, 1, seed) for seed, (_, fps) in enumerate(NODES)]
    before = sum(node.cpu_seconds() for node in nodes)
    with ThreadPoolExecutor(len(nodes)) as pool:
        list(pool.map(lambda node, frames: play(node.address, [photo], frames), nodes, loads))
    accuracies = [
        sum(frame.reply()["profiled_accuracy"] for frame in frames if frame.status == 200) / len(frames)
        for frames in loads
    ]
    weights = [weight for weight, _ in NODES]
    return {
        "accuracy": sum(a * w for a, w in zip(accuracies, weights, strict=True)) / sum(weights),
        "refused": sum(frame.status != 200 for frames in loads for frame in frames) / sum(map(len, loads)),
        "cores": (sum(node.cpu_seconds() for node in nodes) - before) / seconds,
    }


def real(model: Path, totals: Sequence[float]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        options = ("--model", model, "--threads", 1, "--power-sensor", "none", "--grpc", "none")
        nodes = [stack.enter_context(Node(*options)) for _ in NODES]
        for node in nodes:
            node.wait_until_idle()
        entries = [
            {"name": f"node{number}", "url": node.url, "weight": weight}
            for number, (node, (weight, _)) in enumerate(zip(nodes, NODES, strict=True))
        ]
        figures = {}
        for total in totals:
            for node in nodes:
                node.call("PUT", "/v1/budget", {"max_watts": total / len(nodes)})
            equal = weighted_accuracy(nodes, SECONDS)
            # The file gives no frame rates: apply goes by what the nodes have just seen.
            path = write_fleet(Path(folder, "fleet.yaml"), total={"max_watts": total}, nodes=entries)
            notes = ctl("apply", "--fleet", path).stderr
            shares = [node.call("GET", "/v1/budget")["share"]["watts"] for node in nodes]
            figures[f"{total:g} W"] = {
                "equal": equal,
                "shared": weighted_accuracy(nodes, SECONDS),
                "shares": shares,
                "notes": notes,
            }
        return figures
