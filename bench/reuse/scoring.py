"""Holds one run's replies against another's, and against labels in MOT's format."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from load.average_precision import MATCH_IOU, box_of, pairwise_iou

Box = list[float]
Replies = Sequence[dict[str, Any]]

CONFIDENT = 0.5


def claim(box: Box, unclaimed: list[Box]) -> bool:
    overlaps = pairwise_iou(np.array([box], np.float32), np.array(unclaimed, np.float32).reshape(-1, 4))[0]
    if not (overlaps >= MATCH_IOU).any():
        return False
    del unclaimed[overlaps.argmax()]
    return True


def found_share(replies: Replies, others: Replies, least_score: float = CONFIDENT) -> float:
    """Of the boxes from `least_score` on, the share that the same frame of `others` has too."""
    hits = []
    for reply, other in zip(replies, others, strict=True):
        unclaimed = defaultdict(list)
        for found in other["detections"]:
            unclaimed[found["label"]].append(box_of(found))
        wanted = (found for found in reply["detections"] if found["score"] >= least_score)
        hits += [claim(box_of(found), unclaimed[found["label"]]) for found in wanted]
    return sum(hits) / len(hits) if hits else float("nan")


def read_people(labels: Path) -> dict[int, list[Box]]:
    """By frame, from 1."""
    people: dict[int, list[Box]] = defaultdict(list)
    for line in labels.read_text().split():
        frame, _, left, top, width, height, counts = map(float, line.split(",")[:7])
        if counts:
            people[int(frame)].append([left, top, left + width, top + height])
    return people


def people_precision(replies: Replies, people: dict[int, list[Box]]) -> float:
    """Average precision over every recall, from 0 to 1."""
    truths = {frame: list(people.get(frame, [])) for frame in range(1, len(replies) + 1)}
    total = sum(map(len, truths.values()))
    verdicts = [
        (found["score"], claim(box_of(found), truths[frame]))
        for frame, reply in enumerate(replies, 1)
        for found in reply["detections"]
        if found["label"] == "person"
    ]
    hits = [hit for _, hit in sorted(verdicts, key=lambda verdict: -verdict[0])]
    precisions = [count / place for place, count in enumerate(accumulate(map(int, hits)), 1)]
    best_beyond = accumulate(reversed(precisions), max)
    return sum(precision for precision, hit in zip(best_beyond, reversed(hits), strict=True) if hit) / total
