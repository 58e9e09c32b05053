"""Experiments on deadlines."""

import statistics
import subprocess
import threading
from collections import Counter
from collections.abc import Sequence

from .generator import Frame
from .node import Node
from .rig import DEADLINE_MS, Report, Rig, latency_percentile, on_time_share

LOADS = (0.5, 1, 1.5, 2, 3, 5, 10, 20)
POINT_SECONDS, POINT_FRAMES = 3, 200
CONTROLLER = "controller"


def fixed_paths(node: Node, best: str) -> dict[str, float]:
    """The paths on Z's frontier, from the default floor up to `best`, with their accuracy."""
    rows = node.call("GET", "/v1/tradeoffs")["paths"]
    floor = 0.75 * max(row["accuracy"] for row in rows)
    top = next(row["accuracy"] for row in rows if row["id"] == best)
    kept = [row for row in rows if row["id"] == best or (row["frontier"] and floor <= row["accuracy"] <= top)]
    return {row["id"]: row["accuracy"] for row in sorted(kept, key=lambda row: -row["accuracy"])}


def summary(frames: Sequence[Frame], seconds: float) -> Report:
    replies = [frame.reply() for frame in frames if frame.is_on_time(DEADLINE_MS)]
    return {
        "on_time": len(replies) / len(frames),
        "on_time_per_second": sum(
            frame.is_on_time(DEADLINE_MS) and frame.at + frame.latency_ms / 1e3 <= seconds for frame in frames
        )
        / seconds,
        "profiled_accuracy": sum(reply["profiled_accuracy"] for reply in replies) / len(frames),
        "statuses": dict(Counter(frame.status for frame in frames)),
        "paths": dict(Counter(reply["path"] for reply in replies).most_common()),
    }


def sweep(rig: Rig) -> Report:
    """On-time mAP against load, for the controller and for each fixed path. All get the same arrivals."""
    runs = []
    with rig.node() as node:
        contenders: dict[str, dict[str, object]] = {CONTROLLER: {}}
        for path, accuracy in fixed_paths(node, rig.best[0]).items():
            contenders[path] = {"path": path, "min_accuracy": accuracy}
        for load in LOADS:
            seconds = max(POINT_SECONDS, POINT_FRAMES / (load * rig.best[1]))
            for name, query in contenders.items():
                frames = rig.frames(load, seconds, 1, deadline_ms=DEADLINE_MS, **query)
                rig.play(node, frames)
                runs.append((name, load, seconds, frames))
    points = [
        {"name": name, "load": load, "map": rig.on_time_map(frames), **summary(frames, seconds)}
        for name, load, seconds, frames in runs
    ]
    leads = {}
    for load in LOADS:
        maps = {point["name"]: point["map"] for point in points if point["load"] == load}
        leads[load] = maps.pop(CONTROLLER) - max(maps.values())
    return {"lead_over_best_fixed_path": leads, "points": points}


def steady(rig: Rig) -> Report:
    """Three times the load from a standing start, the loads around the peak of answers, and twenty times."""
    report = {}
    with rig.node() as node:
        for load, seconds in ((3, 20), (6, 4), (9, 4), (13, 4), (20, 10), (20, 10)):
            frames = rig.frames(load, seconds, deadline_ms=DEADLINE_MS)
            rig.play(node, frames)
            name = f"{load}x again" if f"{load}x" in report else f"{load}x"
            answered = [frame for frame in frames if frame.status == 200]
            report[name] = {
                **summary(frames, seconds),
                "answered_p99_ms": latency_percentile(answered, 99),
                "resident_megabytes": node.resident_megabytes(),
            }
    return report


def priority(rig: Rig) -> Report:
    """A camera with an even 10 frames/s and a priority of 10, alone and beside a 20x flood, in turns."""
    rounds, seconds = 3, 10
    alone: list[Frame] = []
    flooded: list[Frame] = []
    flood_rates = []
    with rig.node() as node:
        node.call("PUT", "/v1/sources/door/budget", {"priority": 10})
        for seed in range(rounds):
            for kept in (alone, flooded):
                door = [Frame(n / 10, n % len(rig.photos), "source=door") for n in range(10 * seconds)]
                flood = rig.frames(20 if kept is flooded else 0, seconds, seed, source="wind")
                rig.play(node, door + flood)
                kept += door
            flood_rates.append(sum(frame.status == 200 for frame in flood) / seconds)
    return {
        "flood_answers_per_second": statistics.fmean(flood_rates),
        **{
            name: {
                "p50_ms": latency_percentile(frames, 50),
                "p99_ms": latency_percentile(frames, 99),
                "paths": summary(frames, seconds)["paths"],
            }
            for name, frames in (("alone", alone), ("flooded", flooded))
        },
    }


def neighbour(rig: Rig) -> Report:
    """At 1.5 times the load, a busy process starts on each of the node's cores."""
    starts_at, seconds = 4, 14
    busy: list[subprocess.Popen[bytes]] = []

    def start_neighbours() -> None:
        for core in rig.node_cores:
            spin = ["taskset", "-c", str(core), "sh", "-c", "while :; do :; done"]
            busy.append(subprocess.Popen(["timeout", "--foreground", str(seconds - starts_at), *spin]))

    frames = rig.frames(1.5, seconds, deadline_ms=DEADLINE_MS)
    with rig.node() as node:
        threading.Timer(starts_at, start_neighbours).start()
        rig.play(node, frames)
        contention = node.call("GET", "/v1/status")["contention"]
    for process in busy:
        process.wait()
    return {
        "contention": contention,
        "on_time_before": on_time_share([frame for frame in frames if frame.at < starts_at]),
        "on_time_in_first_2_s": on_time_share([frame for frame in frames if 0 <= frame.at - starts_at < 2]),
        "on_time_after": on_time_share([frame for frame in frames if frame.at - starts_at >= 2]),
        "missed_at": [frame.at - starts_at for frame in frames if not frame.is_on_time(DEADLINE_MS)],
    }
