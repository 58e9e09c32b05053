"""The adaptive VGG-16 beside the baselines of the FlexDNN paper. Accuracy and GMAC are Z's."""

import random
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from offramp_cli import report

from .measure import detect, print_table, tradeoffs

WATTS_PER_CORE = 5
FRAME_MS, LATENCY_MS = 1000 / 60, 100


@dataclass(frozen=True)
class Contender:
    name: str
    row: dict[str, Any]  # As in Z.
    frame_ms: list[float]
    stages: list[str]  # By frame, the path that answered.
    peak_megabytes: float | None = None


@cache
def start_seconds(model: Path, path: str, image: Path) -> float:
    return detect(model, path, [image]).cpu_seconds


def timed(name: str, model: Path, row: dict[str, Any], images: Sequence[Path]) -> Contender:
    """The first frame packs the weights. Times on the clock are scaled to the CPU time of the rest."""
    done = detect(model, row["id"], images)
    replies = done.replies[1:]
    clock_ms = [reply["cost"]["ms"] for reply in replies]
    cpu_ms = 1e3 * (done.cpu_seconds - start_seconds(model, row["id"], images[0]))
    frame_ms = [ms * cpu_ms / sum(clock_ms) for ms in clock_ms]
    return Contender(name, row, frame_ms, [reply.get("stage", "") for reply in replies], done.peak_megabytes)


def bag_of_models(cascade: Contender, z: dict[str, Any]) -> Contender:
    """Each exit as a model of its own, all loaded, and tried in turn with no work shared."""
    through_ms, ms, gmacs, reaching = {}, 0.0, 0.0, 1.0
    for stage in cascade.row["stages"]:
        own = [ms for ms, path in zip(cascade.frame_ms, cascade.stages, strict=True) if path == stage["path"]]
        per_gmac = statistics.mean(cascade.frame_ms) / cascade.row["gmacs"]
        ms += statistics.mean(own) if own else per_gmac * z[stage["path"]]["gmacs"]
        through_ms[stage["path"]] = ms
        gmacs += reaching * z[stage["path"]]["gmacs"]
        reaching -= stage["share"]
    row = cascade.row | {
        "id": "",
        "gmacs": gmacs,
        "parameters": sum(z[path]["parameters"] for path in through_ms),
    }
    return Contender("Bag of models", row, [through_ms[path] for path in cascade.stages], cascade.stages)


def dropped_share(frame_ms: Sequence[float]) -> float:
    """By the paper's rule: a frame that would finish too late is not started."""
    free_at, dropped = 0.0, 0
    for number, ms in enumerate(frame_ms):
        done_at = max(free_at, number * FRAME_MS) + ms
        if done_at - number * FRAME_MS > LATENCY_MS:
            dropped += 1
        else:
            free_at = done_at
    return dropped / len(frame_ms)


def cells(contender: Contender, base: Contender) -> list[object]:
    row, ms = contender.row, statistics.mean(contender.frame_ms)
    costs = [f"{row['gmacs']:.2f}", f"{ms:.1f}", f"{statistics.mean(base.frame_ms) / ms:.2f}x"]
    memory = [f"{row['parameters'] / 1e6:.1f}", f"{contender.peak_megabytes or 0:.0f}".lstrip("0")]
    served = [f"{ms * WATTS_PER_CORE:.0f}", f"{dropped_share(contender.frame_ms):.0%}"]
    return [contender.name, row["id"], f"{row['accuracy']:.2%}", *costs, *served, *memory]


def contenders(folder: Path, images: Sequence[Path]) -> list[Contender]:
    adaptive, alone, branchy = (folder / f"{name}.onnx" for name in ("adaptive", "exits-alone", "branchynet"))
    z, alone_z = tradeoffs(adaptive), tradeoffs(alone)
    plain = [row for row in z.values() if not row["stages"]]
    base = max(plain, key=lambda row: (row["size"], row["exit"]))

    def fixed_rival(cascade: dict[str, Any]) -> Any:
        return max(
            (row for row in plain if row["gmacs"] <= cascade["gmacs"]), key=lambda row: row["accuracy"]
        )

    exits = timed("FlexDNN, exits alone", alone, alone_z["cascade1"], images)
    return [
        timed("Base", adaptive, base, images),
        exits,
        timed("Best fixed path of no more GMAC", adaptive, fixed_rival(exits.row), images),
        timed("BranchyNet-style exits", branchy, tradeoffs(branchy)["cascade1"], images),
        bag_of_models(exits, alone_z),
        timed("FlexDNN, exits and sizes", adaptive, z["cascade1"], images),
        timed("The same, for a stated loss", adaptive, z["cascade2"], images),
        timed("Best fixed path of no more GMAC", adaptive, fixed_rival(z["cascade1"]), images),
    ]


def print_exits(model: Path) -> None:
    seen = report("inspect", "--model", model)
    cascade = next(row for row in seen["paths"] if row["id"] == "cascade1")
    print(f"{model.name}:", ", ".join(f"{stage['path']} {stage['share']:.1%}" for stage in cascade["stages"]))
    base_gmacs = seen["exits"][-1]["gmacs"]
    print(f"  Its worst case adds {cascade['worst_gmacs'] / base_gmacs - 1:.2%} to the base's MACs.")


def main(folder: Path, imagenette: Path, count: int) -> None:
    images = sorted((imagenette / "val").glob("*/*"))
    compared = contenders(folder, random.Random(0).sample(images, min(count, len(images))))
    heads = ["Model", "Row", "Top-1", "GMAC", "CPU ms", "Faster", "mJ", "Dropped", "M weights", "Peak MB"]
    print_table(heads, [cells(contender, compared[0]) for contender in compared])
    for name in ("exits-alone", "branchynet", "adaptive"):
        print_exits(folder / f"{name}.onnx")
