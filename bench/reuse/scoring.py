"""Holds one run's replies against another's, and against labels in MOT's format."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

Box = Sequence[float]
Replies = Sequence[dict[str, Any]]

CONFIDENT = 0.5
MATCH_IOU = 0.5


def box_of(detection: dict[str, Any]) -> Box:
    return [detection["box"][side] for side in ("x_min", "y_min", "x_max", "y_max")]


def area(box: Box) -> float:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


def iou(a: Box, b: Box) -> float:
    shared = area([max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])])
    return shared / (area(a) + area(b) - shared) if shared else 0


def claim(box: Box, unclaimed: list[Box]) -> bool:
    nearest = max(unclaimed, key=lambda other: iou(box, other), default=None)
    if nearest is None or iou(box, nearest) < MATCH_IOU:
        return False
    unclaimed.remove(nearest)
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
