"""Those who are timed. Each takes turns, and is silent between them."""

import importlib
import math
import multiprocessing
import os
import signal
import statistics
import sys
import time
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
import offramp_cli

from peers.runtime import Request
from peers.subject import PHOTO_COUNT, Subject

WARM_UP_RUNS = 3
FEWEST_PEER_RUNS = 3
# The most that an output may be off, as a share of its norm. Rounding stays below; a wrong graph does not.
LARGEST_ERROR = 0.5


@dataclass(frozen=True)
class Cell:
    precision: str
    threads: int
    held: bool  # To AVX2.


class PeerError(Exception):
    """The peer cannot run the model."""


class Contender:
    def __init__(self, name: str, setting: str) -> None:
        self.name, self.setting = name, setting
        self.turns: list[float] = []  # The median of each.

    @property
    def ms(self) -> float:
        return statistics.median(self.turns)

    def take_turn(self, seconds: float) -> None:
        raise NotImplementedError


class Offramp(Contender):
    """From pixels to boxes."""

    def __init__(self, subject: Subject, cell: Cell, whole_graph: bool) -> None:
        super().__init__("offramp", "whole graph" if whole_graph else "")
        self.arguments = ["--model", subject.profiled, "--images", subject.photos]
        self.arguments += ["--precision", cell.precision, "--threads", cell.threads]
        self.arguments += ["--whole-graph"] if whole_graph else []
        self.environment = {"OFFRAMP_ISA": "avx2"} if cell.held else {}
        self.detections = 0.0

    def take_turn(self, seconds: float) -> None:
        passes = math.ceil(seconds * 1e3 / (self.ms * PHOTO_COUNT)) if self.turns else 1
        runs = ["--runs", passes * PHOTO_COUNT]
        report = offramp_cli.report("bench", *self.arguments, *runs, environment=self.environment)
        self.turns.append(report["median_ms"])
        self.detections = report["detections"]


def serve_turns(pipe: Connection, name: str, setting: str, graph: Path, samples: Path, cell: Cell) -> None:
    """A peer's process. It sends its version and error, and then a time for each number of seconds."""
    # Converters print progress bars, which would break up the table.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if cell.held:
        os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
    with np.load(samples) as file:
        inputs, expected = file["inputs"], file["expected"]
    buffer = inputs[0].copy()
    try:
        request = Request(graph, inputs, buffer, cell.precision, cell.threads, setting)
        loaded = importlib.import_module(f"peers.run_{name}").load(request)
        loaded.run()
        outputs = np.concatenate([output.ravel() for output in loaded.outputs()])
        pipe.send((loaded.version, float(np.linalg.norm(outputs - expected) / np.linalg.norm(expected))))
    except Exception as error:  # Each runtime has its own kinds.
        pipe.send(PeerError(" ".join(str(error).split())[:200]))
        return
    while True:
        end, times = pipe.recv() + time.perf_counter(), list[float]()
        while len(times) < WARM_UP_RUNS + FEWEST_PEER_RUNS or time.perf_counter() < end:
            # This leaves the input in the cache, as the user's own preprocessing would.
            buffer[...] = inputs[len(times) % len(inputs)]
            start = time.perf_counter()
            loaded.run()
            times.append(time.perf_counter() - start)
        pipe.send(statistics.median(times[WARM_UP_RUNS:]) * 1e3)


class Peer(Contender):
    """From a prepared tensor to the graph's outputs, in a process of its own."""

    def __init__(self, name: str, setting: str, subject: Subject, cell: Cell) -> None:
        super().__init__(name, setting)
        context = multiprocessing.get_context("spawn")
        self.pipe, far_end = context.Pipe()
        arguments = far_end, name, setting, subject.graph, subject.samples, cell
        self.process = context.Process(target=serve_turns, args=arguments)
        self.process.start()
        far_end.close()
        try:
            self.version, self.error = self.await_loading()
        except BaseException:
            self.close()
            raise
        self.signal(signal.SIGSTOP)

    def await_loading(self) -> tuple[str, float]:
        try:
            answer = self.pipe.recv()
        except EOFError:
            raise PeerError("it crashed") from None
        if isinstance(answer, PeerError):
            raise answer
        version, error = answer
        if not error <= LARGEST_ERROR:
            raise PeerError(f"its outputs are off by {error:.0%}")
        return version, error

    def signal(self, number: int) -> None:
        assert self.process.pid
        os.kill(self.process.pid, number)

    def take_turn(self, seconds: float) -> None:
        # Its threads spin after a run, and would slow whoever comes next.
        self.signal(signal.SIGCONT)
        self.pipe.send(seconds)
        self.turns.append(self.pipe.recv())
        self.signal(signal.SIGSTOP)

    def close(self) -> None:
        self.process.kill()
        self.process.join()
