"""What the experiments share: a node's cores and model, labelled photos, and figures from a run."""

import os
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import numpy as np

from . import voc
from .average_precision import Detections, box_of, mean_average_precision
from .generator import Frame, arrivals, play
from .node import Node

DEADLINE_MS = 150
# Low enough to trace out most of each precision-recall curve.
SCORING = {"min_score": 0.02, "max_detections": 50}
CAPACITY_FRAMES = 200

Report = dict[str, Any]


class Rig:
    def __init__(self, model: Path, data: Path, photos: int, node_cores: Sequence[int]) -> None:
        self.model = model
        self.node_cores = node_cores
        names = (data / "ImageSets/Main/test.txt").read_text().split()[:photos]
        self.photos = [(data / f"JPEGImages/{name}.jpg").read_bytes() for name in names]
        self.truths = [voc.read_truth(data, name) for name in names]
        os.sched_setaffinity(0, os.sched_getaffinity(0) - set(node_cores) or node_cores)

    @contextmanager
    def node(self, *arguments: object) -> Iterator[Node]:
        with Node("--model", self.model, *arguments, cores=self.node_cores) as node:
            node.wait_until_idle()
            yield node

    @cached_property
    def best(self) -> tuple[str, float]:
        """The path that frames get with no pressure, and the frames a second that it carries."""
        with self.node("--threads", 1) as node:
            paths = [
                node.call("POST", "/v1/detect", photo)["path"] for photo in self.photos[:CAPACITY_FRAMES]
            ]
            path = statistics.mode(paths)
            before = node.cpu_seconds()
            for photo in self.photos[:CAPACITY_FRAMES]:
                node.call("POST", f"/v1/detect?{urlencode({'path': path, **SCORING})}", photo)
            return path, len(self.node_cores) * len(paths) / (node.cpu_seconds() - before)

    def frames(self, load: float, seconds: float, seed: int = 1, **query: object) -> list[Frame]:
        """`load` is a multiple of what the best path carries."""
        return arrivals(load * self.best[1], seconds, len(self.photos), seed, **SCORING, **query)

    def play(self, node: Node, frames: Sequence[Frame]) -> float:
        """Returns the cores that the node used."""
        cpu_before, started = node.cpu_seconds(), time.monotonic()
        play(node.address, self.photos, frames)
        return (node.cpu_seconds() - cpu_before) / (time.monotonic() - started)

    def on_time_map(self, frames: Sequence[Frame]) -> float:
        """A frame that was late or refused finds nothing."""
        found = [
            detections_of(frame.reply()["detections"] if frame.is_on_time(DEADLINE_MS) else [])
            for frame in frames
        ]
        return mean_average_precision(found, [self.truths[frame.photo] for frame in frames])


def detections_of(listed: list[Any]) -> Detections:
    known = [item for item in listed if item["label"] in voc.LABELS]
    return Detections(
        np.array([box_of(item) for item in known], np.float32).reshape(-1, 4),
        np.array([item["score"] for item in known], np.float32),
        np.array([voc.LABELS.index(item["label"]) for item in known], np.int64),
    )


def on_time_share(frames: Sequence[Frame]) -> float:
    return statistics.fmean(frame.is_on_time(DEADLINE_MS) for frame in frames)


def latency_percentile(frames: Sequence[Frame], percent: float) -> float:
    """A frame with no answer counts as endlessly late."""
    latencies = [frame.latency_ms if frame.status == 200 else np.inf for frame in frames]
    return float(np.percentile(latencies, percent, method="inverted_cdf"))
