"""The accuracy of every exit at one size, for choosing a recipe. `offramp profile` measures the real Z."""

from collections.abc import Sequence

import torch
from torchvision.ops import batched_nms
from tqdm import tqdm

from .average_precision import Detections, mean_average_precision
from .frames import scaled_shape, served_frame
from .heads import Cells, Heads
from .trunk import TrunkRunner
from .voc import Sample

MIN_SCORE = 0.01
MAX_CANDIDATES = 1000
MAX_DETECTIONS = 100


def detections(cells: Cells, sample: Sample, size: int, nms_iou: float) -> Detections:
    scores = cells.logits[0].sigmoid()
    cell, classes = (scores >= MIN_SCORE).nonzero(as_tuple=True)
    scores, best = scores[cell, classes].topk(min(MAX_CANDIDATES, len(cell)))
    cell, classes = cell[best], classes[best]
    scaled = scores.new_tensor(scaled_shape(sample, size) * 2)
    original = scores.new_tensor((sample.width, sample.height) * 2)
    boxes = (cells.boxes()[0, cell] / scaled).clamp(0, 1) * original
    kept = batched_nms(boxes, scores, classes, nms_iou)[:MAX_DETECTIONS]
    return Detections(boxes[kept].cpu().numpy(), scores[kept].cpu().numpy(), classes[kept].cpu().numpy())


@torch.no_grad()
def accuracy_of_exits(
    heads: Heads, run_trunk: TrunkRunner, samples: Sequence[Sample], size: int, nms_iou: float
) -> list[float]:
    found = []
    for sample in tqdm(samples, f"{size} px", leave=False, disable=None):
        taps = {name: tap.float() for name, tap in run_trunk(served_frame(sample, size)[None]).items()}
        found.append([detections(Cells.of(levels), sample, size, nms_iou) for levels in heads(taps)])
    return [mean_average_precision(one_exit, samples) for one_exit in zip(*found, strict=True)]
