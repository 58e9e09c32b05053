"""VOC 2007's metric: 11-point average precision at IoU 0.5, with difficult objects ignored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

MATCH_IOU = 0.5
RECALL_POINTS = np.arange(11) / 10


@dataclass(frozen=True)
class Detections:
    boxes: NDArray[np.float32]
    scores: NDArray[np.float32]  # Highest first.
    classes: NDArray[np.int64]


@dataclass(frozen=True)
class Truth:
    boxes: NDArray[np.float32]
    classes: NDArray[np.int64]
    difficult: NDArray[np.bool_]


def box_of(detection: dict[str, Any]) -> list[float]:
    """Of a detection in a reply."""
    return [detection["box"][side] for side in ("x_min", "y_min", "x_max", "y_max")]


def pairwise_iou(first: NDArray[np.float32], second: NDArray[np.float32]) -> NDArray[np.float32]:
    overlap = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    shared = overlap.clip(0).prod(-1)
    first_area, second_area = ((boxes[:, 2:] - boxes[:, :2]).prod(-1) for boxes in (first, second))
    iou: NDArray[np.float32] = shared / (first_area[:, None] + second_area - shared)
    return iou


def verdicts(found: Detections, truth: Truth) -> NDArray[np.int64]:
    """For each detection: 1 if it is right, 0 if it is wrong, -1 if it is of a difficult object."""
    verdict = np.zeros(len(found.scores), np.int64)
    iou = pairwise_iou(found.boxes, truth.boxes) * (found.classes[:, None] == truth.classes)
    claimed = set()
    for index in np.flatnonzero((iou >= MATCH_IOU).any(1)):
        nearest = iou[index].argmax()
        verdict[index] = -1 if truth.difficult[nearest] else nearest not in claimed
        claimed.add(nearest)
    return verdict


def mean_average_precision(found: Sequence[Detections], truths: Sequence[Truth]) -> float:
    """From 0 to 1, over the classes that the samples contain."""
    order = np.argsort(-np.concatenate([image.scores for image in found]), kind="stable")
    classes = np.concatenate([image.classes for image in found])[order]
    verdict = np.concatenate([verdicts(*pair) for pair in zip(found, truths, strict=True)])[order]
    wanted = np.concatenate([truth.classes[~truth.difficult] for truth in truths])
    precisions: list[float] = []
    for class_id, count in zip(*np.unique(wanted, return_counts=True), strict=True):
        hits = verdict[(classes == class_id) & (verdict >= 0)].cumsum()
        precision = hits / np.arange(1, len(hits) + 1)
        precisions.extend(precision[hits / count >= recall].max(initial=0) for recall in RECALL_POINTS)
    return float(np.mean(precisions))
