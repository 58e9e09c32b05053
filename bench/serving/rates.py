"""Frames a second through a node and through the baseline, in turns on the same cores."""

import dataclasses
import io
import itertools
import json
import selectors
import statistics
import sys
import time
from contextlib import ExitStack

from load.node import Node
from peers.subject import Subject
from PIL import Image
from printing import print_headings, print_row

from serving import baseline, callers

CONNECTIONS_PER_THREAD = (1, 2, 4)
TRIAL_SECONDS = 0.5


class Contender:
    """It keeps one request on each of its connections."""

    def __init__(self, stack: ExitStack, address: callers.Address, frames: list[bytes], most: int) -> None:
        self.requests = [callers.post("/v1/detect", frame) for frame in frames]
        self.peers = [stack.enter_context(callers.connect(address)) for _ in range(most)]
        self.connections = most
        self.rates: list[float] = []
        # This also has each shape planned and each connection's buffers made.
        self.objects = statistics.mean(len(json.loads(body)["detections"]) for body in self.run(0))

    def run(self, seconds: float) -> list[bytes]:
        """It goes through the frames a whole number of times, so that all get the same mix."""
        end, bodies, waiting = time.perf_counter() + seconds, list[bytes](), 0
        passes = itertools.takewhile(lambda n: n == 0 or time.perf_counter() < end, itertools.count())
        requests = (request for _ in passes for request in self.requests)
        with selectors.DefaultSelector() as selector:
            free = self.peers[: self.connections]
            for peer in free:
                selector.register(peer, selectors.EVENT_READ, peer)
            while True:
                for peer, request in zip(free, requests, strict=False):
                    peer.sendall(request)
                    waiting += 1
                if not waiting:
                    return bodies
                free = [key.data for key, _ in selector.select()]
                bodies += map(callers.read_body, free)
                waiting -= len(free)

    def rate(self, seconds: float) -> float:
        start = time.perf_counter()
        return len(self.run(seconds)) / (time.perf_counter() - start)

    def tune(self, threads: int) -> float:
        rates = {}
        for each in CONNECTIONS_PER_THREAD:
            self.connections = each * threads
            rates[self.connections] = self.rate(TRIAL_SECONDS)
        self.connections = max(rates, key=lambda connections: rates[connections])
        return rates[self.connections]


@dataclasses.dataclass
class Race:
    node: Node
    subject: Subject
    threads: int

    def enter(self, stack: ExitStack, address: callers.Address, frames: list[bytes]) -> Contender:
        return Contender(stack, address, frames, max(CONNECTIONS_PER_THREAD) * self.threads)

    def enter_baseline(
        self, stack: ExitStack, setting: baseline.Setting, frames: list[bytes], square: bool
    ) -> Contender:
        size = self.subject.size
        shapes = (baseline.shape_for(*Image.open(io.BytesIO(frame)).size, size) for frame in frames)
        server = baseline.serve(self.subject, setting, [(size, size)] if square else shapes, self.threads)
        return self.enter(stack, stack.enter_context(server), frames)

    def best_setting(self, frames: list[bytes]) -> baseline.Setting:
        def trial(setting: baseline.Setting) -> float:
            with ExitStack() as stack:
                rate = self.enter_baseline(stack, setting, frames, True).rate(2 * TRIAL_SECONDS)
            print(f"{setting}: {rate:.0f} a second", file=sys.stderr)
            return rate

        best = max(baseline.SETTINGS, key=trial)
        return max(best, dataclasses.replace(best, pinned=False), key=trial)

    def row(self, setting: baseline.Setting, frames: list[bytes], rounds: int, seconds: float) -> list[str]:
        with ExitStack() as stack:
            ours = self.enter(stack, self.node.address, frames)
            theirs = [self.enter_baseline(stack, setting, frames, square) for square in (True, False)]
            field = [ours, *theirs]
            for contender in field:
                contender.tune(self.threads)
            for number in range(rounds):
                for contender in field[:: -1 if number % 2 else 1]:
                    contender.rates.append(contender.rate(seconds))
        cells = [f"{statistics.median(ours.rates):.0f}"]
        for other in theirs:
            ratios = [a / b for a, b in zip(ours.rates, other.rates, strict=True)]
            spread = f"{statistics.median(ratios):.2f}x ({min(ratios):.2f}-{max(ratios):.2f})"
            cells += [f"{statistics.median(other.rates):.0f}", spread]
        return [*cells, ", ".join(f"{contender.objects:.1f}" for contender in field)]

    def report(self, sets: dict[str, list[bytes]], rounds: int, seconds: float) -> None:
        setting = self.best_setting(next(iter(sets.values())))
        print(f"OpenVINO's fastest is {setting}.\n")
        print_headings("Frames", "Offramp", "OpenVINO", "Ratio", "OpenVINO, our shapes", "Ratio", "Objects")
        for name, frames in sets.items():
            print_row(name, *self.row(setting, frames, rounds, seconds))
