"""Times one cell of the table: a model at a precision, a number of threads and an instruction set."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from peers.contenders import Cell, Contender, Offramp, Peer, PeerError
from peers.subject import Subject

# The settings that are tried. OpenVINO's int8 ones are NNCF's preset and the type of the float layers.
SETTINGS = {
    "openvino": {
        "fp32": ["f32"],
        "bf16": ["bf16"],
        "int8": ["performance, f32", "mixed, f32", "performance, bf16", "mixed, bf16"],
    },
    "onnxruntime": {"fp32": ["default"], "int8": ["QDQ", "QOperator"]},
    "ncnn": {"fp32": ["winograd", "direct"], "bf16": ["winograd", "direct"]},
}
HOLDABLE = {"openvino"}  # The others have no switch for their instruction set.
# After the first round, a setting that is this much slower than the peer's best is dropped.
HOPELESS = 1.25


def cpu_has(flag: str) -> bool:
    return flag in Path("/proc/cpuinfo").read_text().split()


def is_possible(cell: Cell) -> bool:
    if cell.precision == "bf16":
        return cpu_has("avx512_bf16") and not cell.held
    return cpu_has("avx2") or not cell.held


@dataclass(frozen=True)
class PeerResult:
    ms: float
    setting: str
    version: str
    output_error: float
    counts: bool  # False for one that should be held to AVX2, and cannot be.


@dataclass
class Result:
    model: str
    shape: str
    cell: Cell
    ms: float
    whole_graph_ms: float | None
    detections: float
    peers: dict[str, PeerResult]
    round_ratios: list[float]  # The fastest peer's time over Offramp's, in each round.
    failures: list[str]
    accuracy: float | None = None

    @property
    def peer_ms(self) -> float | None:
        return min((peer.ms for peer in self.peers.values() if peer.counts), default=None)


@contextlib.contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Every contender inherits the same cores."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def settings_for(name: str, cell: Cell) -> list[str]:
    has_bf16 = is_possible(Cell("bf16", cell.threads, cell.held))
    return [text for text in SETTINGS[name].get(cell.precision, []) if has_bf16 or "bf16" not in text]


def fastest(peers: list[Peer]) -> dict[str, Peer]:
    return {peer.name: peer for peer in sorted(peers, key=lambda peer: -peer.ms)}


def play(ours: list[Offramp], peers: list[Peer], rounds: int, seconds: float) -> list[Peer]:
    """Gives the peers that lasted. The order turns round each time, so that drift favours no one."""
    for index in range(rounds):
        contenders: list[Contender] = [*ours, *peers]
        for contender in contenders[:: -1 if index % 2 else 1]:
            contender.take_turn(seconds)
        if index == 0:
            peers = [peer for peer in peers if peer.ms < HOPELESS * fastest(peers)[peer.name].ms]
    return peers


def hold(subject: Subject, cell: Cell, names: list[str], rounds: int, seconds: float) -> Result:
    ours = [Offramp(subject, cell, whole) for whole in (False, True)[: 1 + (subject.task == "detector")]]
    peers, failures = [], []
    with on_cores(cell.threads), contextlib.ExitStack() as stack:
        for name in names:
            for setting in settings_for(name, cell):
                try:
                    peers.append(stack.enter_context(contextlib.closing(Peer(name, setting, subject, cell))))
                except PeerError as error:
                    failures.append(f"{name} ({setting}) on {subject.name} in {cell.precision}: {error}")
        best = fastest(play(ours, peers, rounds, seconds))
    counted = [peer for name, peer in best.items() if name in HOLDABLE or not cell.held]
    rival = min(counted, key=lambda peer: peer.ms, default=None)
    return Result(
        subject.name,
        f"{subject.width}x{subject.height}",
        cell,
        ours[0].ms,
        ours[1].ms if ours[1:] else None,
        ours[0].detections,
        {
            name: PeerResult(peer.ms, peer.setting, peer.version, peer.error, peer in counted)
            for name, peer in best.items()
        },
        [theirs / own for theirs, own in zip(rival.turns, ours[0].turns, strict=True)] if rival else [],
        failures,
    )
