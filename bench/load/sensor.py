"""A made-up RAPL package in a made-up sysfs tree, for machines that have no sensor."""

import os
import threading
import time
from pathlib import Path
from typing import Self

from .node import Node

PERIOD_SECONDS = 0.01


def add_sensor(folder: Path, **files: object) -> None:
    folder.mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(f"{text}\n")


def write_in_place(file: Path, number: float) -> None:
    """A node keeps its sensor open, and must never find it empty or half written."""
    descriptor = os.open(file, os.O_WRONLY)
    os.pwrite(descriptor, b"%020d\n" % number, 0)
    os.close(descriptor)


class FakeRapl:
    """It counts idle power, and more for each core that a node keeps busy. It wraps every few seconds."""

    IDLE_WATTS, WATTS_PER_CORE, RANGE_JOULES = 3.0, 8.0, 10

    def __init__(self, sysfs: Path) -> None:
        self.zone = sysfs / "class/powercap/intel-rapl:0"
        add_sensor(self.zone, name="package-0", energy_uj=0, max_energy_range_uj=self.RANGE_JOULES * 10**6)
        self.node: Node | None = None
        self.started = time.monotonic()
        self.stopping = threading.Event()
        self.thread = threading.Thread(target=self.count)

    def joules(self) -> float:
        busy = self.node.cpu_seconds() - self.busy_before if self.node else 0
        return (time.monotonic() - self.started) * self.IDLE_WATTS + busy * self.WATTS_PER_CORE

    def follow(self, node: Node) -> Self:
        self.busy_before = node.cpu_seconds()
        self.node = node
        return self

    def count(self) -> None:
        while not self.stopping.wait(PERIOD_SECONDS):
            write_in_place(self.zone / "energy_uj", self.joules() % self.RANGE_JOULES * 1e6)

    def __enter__(self) -> Self:
        self.started = time.monotonic()
        self.thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stopping.set()
        self.thread.join()
