"""How long apply takes on real nodes, and how soon --watch repairs what happens to them."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from cameras.simulated import FFMPEG

from . import lab
from .ctl import ctl, running, write_fleet

PATIENCE_SECONDS = 60
WATTS_PER_NODE = 1.0
MAX_LATENCY_MS = 2000


class Trial:
    def __init__(self, machines: list[lab.Machine], folder: Path) -> None:
        self.machines, self.folder = machines, folder
        self.total = WATTS_PER_NODE * len(machines)
        self.streams = [f"camera{number}" for number in range(max(len(machines) // 5, 3))]
        self.away: set[lab.Machine] = set()
        self.ceilings: dict[lab.Machine, float] = {}  # Of those that are away, the last that was seen.
        self.video = folder / "camera.mp4"
        source = ["-f", "lavfi", "-i", "testsrc=size=160x120:rate=1:duration=60", "-pix_fmt", "yuv420p"]
        subprocess.run([*FFMPEG, *source, self.video], check=True)

    def write(self, heavy: int) -> Path:
        """Every third node, from `heavy` on, has more weight."""
        nodes = [
            {"name": machine.name, "url": machine.url, "weight": 3 if number % 3 == heavy else 1}
            for number, machine in enumerate(self.machines)
        ]
        return write_fleet(
            self.folder / "fleet.yaml",
            total={"max_watts": self.total},
            defaults={"key_file": "key", "budget": {"max_latency_ms": MAX_LATENCY_MS}, "offload": ["node0"]},
            nodes=nodes,
            streams=[
                {"name": name, "url": self.video.as_uri(), "max_fps": 0.5, "loop": True}
                for name in self.streams
            ],
        )

    def time_apply(self, path: Path) -> dict[str, float]:
        before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
        done = ctl("apply", "--fleet", path, "--json")
        seconds, after = time.monotonic() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
        if done.returncode != 0 or (fault := self.fault()):
            raise AssertionError(done.stderr or fault)
        return {
            "seconds": seconds,
            "cpu_seconds": after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime,
            "changes": sum(len(node["changes"]) for node in json.loads(done.stdout)["nodes"]),
        }

    def holders(self) -> dict[lab.Machine, list[str]]:
        present = [machine for machine in self.machines if machine not in self.away]
        return {
            machine: [one["name"] for one in machine.get("/v1/streams")["streams"]] for machine in present
        }

    def fault(self) -> str | None:
        """Asks the nodes themselves. None if they are as the file says."""
        holders = self.holders()
        for machine in holders:
            budget = machine.get("/v1/budget")
            if budget.get("max_latency_ms") != MAX_LATENCY_MS or "max_watts" not in budget:
                return f"{machine.name} has the budget {budget}"
            if len(machine.get("/v1/peers")["peers"]) != (machine.name != "node0"):
                return f"{machine.name} has the wrong peers"
            self.ceilings[machine] = budget["max_watts"]
        if not 0.99 * self.total <= sum(self.ceilings.values()) <= self.total:
            return f"the ceilings add up to {sum(self.ceilings.values())} W"
        copies = Counter(name for names in holders.values() for name in names)
        return None if copies == Counter(self.streams) else f"the streams are {copies}"

    def seconds_to_repair(self, event: Callable[[], object]) -> float:
        event()
        started = time.monotonic()
        while fault := self.fault():
            if time.monotonic() > started + PATIENCE_SECONDS:
                raise AssertionError(f"{event.__name__}: {fault}")
            time.sleep(0.2)
        return time.monotonic() - started

    def lose(self, how: Callable[[lab.Machine], None]) -> None:
        """A tenth of the nodes, from among those with the most streams."""
        holders = self.holders()
        for machine in sorted(holders, key=lambda one: -len(holders[one]))[: max(len(holders) // 10, 1)]:
            self.ceilings[machine] = machine.get("/v1/budget")["max_watts"]
            how(machine)
            self.away.add(machine)

    def regain(self, how: Callable[[lab.Machine], None]) -> None:
        while self.away:
            how(self.away.pop())

    def killed(self) -> None:
        self.lose(lab.Machine.kill)

    def restarted(self) -> None:
        self.regain(lab.Machine.start)

    def wiped(self) -> None:
        self.lose(lab.Machine.kill)
        self.regain(lambda machine: machine.start(forgetting=True))

    def partitioned(self) -> None:
        self.lose(lab.Machine.cut_off)
        self.write(heavy=2)

    def rejoined(self) -> None:
        self.regain(lab.Machine.reconnect)


def measure(model: Path, count: int, watch_options: list[str]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        lab.prepare(folder)
        machines = [
            stack.enter_context(closing(lab.Machine(number, model, folder))) for number in range(count)
        ]
        for machine in machines:
            machine.start()
        for machine in machines:
            assert machine.node
            machine.node.wait_until_idle()
        trial = Trial(machines, folder)
        applies = {
            "first": trial.time_apply(trial.write(heavy=0)),
            "again": trial.time_apply(trial.write(heavy=0)),
            "new weights": trial.time_apply(path := trial.write(heavy=1)),
        }
        events = (trial.killed, trial.restarted, trial.wiped, trial.partitioned, trial.rejoined)
        log = stack.enter_context((folder / "log").open("w"))
        try:
            with running("apply", "--fleet", path, "--watch", *watch_options, output=log):
                while not (folder / "log").read_text():
                    time.sleep(0.05)
                repairs = {event.__name__: trial.seconds_to_repair(event) for event in events}
        except AssertionError:
            sys.stderr.write((folder / "log").read_text())
            raise
        return {"nodes": count, "streams": len(trial.streams), "apply": applies, "seconds_to_repair": repairs}
