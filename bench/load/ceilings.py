"""Experiments on averages, and on what a node costs when it does nothing."""

import json
import subprocess
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from offramp_cli import PROGRAM

from .node import Node
from .rig import Report, Rig
from .sensor import FakeRapl

WINDOW_SECONDS = 20


def cores(rig: Rig) -> Report:
    """Half the node's cores, at a load that cheaper paths can carry and at one that they cannot."""
    limit = len(rig.node_cores) / 2
    report: Report = {"max_cpu_cores": limit}
    for load in (1, 5):
        frames = rig.frames(load, WINDOW_SECONDS)
        with rig.node() as node:
            node.call("PUT", "/v1/budget", {"max_cpu_cores": limit})
            used = rig.play(node, frames)
        answered = sum(frame.status == 200 for frame in frames) / len(frames)
        report[f"{load}x"] = {"share_of_limit": used / limit, "answered": answered}
    return report


def watts(rig: Rig) -> Report:
    """Under a made-up RAPL package, whose figures the node is not told."""
    allowed = 0.4 * len(rig.node_cores) * FakeRapl.WATTS_PER_CORE
    limit = FakeRapl.IDLE_WATTS + allowed
    frames = rig.frames(1, WINDOW_SECONDS)
    with tempfile.TemporaryDirectory() as sysfs:
        sensor = FakeRapl(Path(sysfs))
        with rig.node("--sysfs", sysfs) as node, sensor.follow(node):
            node.call("PUT", "/v1/budget", {"max_watts": limit})
            before, started = sensor.joules(), time.monotonic()
            rig.play(node, frames)
            used = (sensor.joules() - before) / (time.monotonic() - started)
    return {
        "max_watts": limit,
        "share_of_limit": used / limit,
        "share_of_limit_above_idle": (used - FakeRapl.IDLE_WATTS) / allowed,
        "answered": sum(frame.status == 200 for frame in frames) / len(frames),
    }


def battery(rig: Rig) -> Report:
    """A battery with 40% of the energy that the best path would use."""
    seconds, watts_per_core = 30, 5
    joules = 0.4 * len(rig.node_cores) * watts_per_core * seconds
    frames = rig.frames(1, seconds + 3)
    with rig.node("--power-sensor", "none", "--watts-per-core", watts_per_core) as node:
        until = datetime.now(UTC) + timedelta(seconds=seconds)
        node.call("PUT", "/v1/budget", {"battery": {"joules": joules, "until": until.isoformat()}})
        used = rig.play(node, frames) * (seconds + 3) * watts_per_core
    in_time = [frame for frame in frames if frame.at < seconds]
    last_answer = max(frame.at + frame.latency_ms / 1e3 for frame in frames if frame.status == 200)
    return {
        "lasted_share_of_time": last_answer / seconds,
        "share_of_joules": used / joules,
        "answered": sum(frame.status == 200 for frame in in_time) / len(in_time),
    }


def idle(rig: Rig) -> Report:
    """A node's start, and what it uses after some frames."""
    seconds = 10
    with Node("--model", rig.model, cores=rig.node_cores) as node:
        node.wait_until_idle()
        for photo in rig.photos[:50]:
            node.call("POST", "/v1/detect", photo)
        node.wait_until_idle()
        before = node.cpu_seconds()
        time.sleep(seconds)
        return {
            "ready_ms": node.ready_seconds * 1e3,
            "cores": (node.cpu_seconds() - before) / seconds,
            "resident_megabytes": node.resident_megabytes(),
        }


def decision(rig: Rig) -> Report:
    """The scheduler's time for one frame, with the model's own Z."""
    program = PROGRAM.parents[1] / "bench/time_decision"
    report: Report = json.loads(subprocess.check_output([program, rig.model]))
    return report
