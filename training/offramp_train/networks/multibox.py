"""SSD's priors, and its loss with hard negative mining (Liu et al., 2016)."""

import math

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import box_convert, box_iou

from ..layers import LevelOutputs

SIZE = 300
GRIDS = (38, 19, 10, 5, 3, 1)
SCALES = (30, 60, 111, 162, 213, 264, 315)
ASPECTS = ((2,), (2, 3), (2, 3), (2, 3), (2,), (2,))
VARIANCES = (0.1, 0.1, 0.2, 0.2)
MATCHING_IOU = 0.5
NEGATIVES_PER_POSITIVE = 3


def prior_shapes(level: int) -> list[tuple[float, float]]:
    side, between = SCALES[level], math.sqrt(SCALES[level] * SCALES[level + 1])
    oblongs = [(side * math.sqrt(aspect), side / math.sqrt(aspect)) for aspect in ASPECTS[level]]
    return [(side, side), (between, between), *oblongs, *((height, width) for width, height in oblongs)]


def all_priors() -> Tensor:
    """[prior, 4]: centre and shape in pixels, by level, row, column and anchor."""
    return torch.tensor(
        [
            ((column + 0.5) * SIZE / grid, (row + 0.5) * SIZE / grid, *shape)
            for level, grid in enumerate(GRIDS)
            for row in range(grid)
            for column in range(grid)
            for shape in prior_shapes(level)
        ]
    )


def match(priors: Tensor, boxes: Tensor, classes: Tensor) -> tuple[Tensor, Tensor]:
    """For each image and prior: its class, counted from 1 after the background, and its box's offsets."""
    iou = box_iou(boxes, box_convert(priors, "cxcywh", "xyxy")[None]).where((classes >= 0)[..., None], -1)
    # Each object keeps its nearest prior, however far that is.
    nearest = iou.argmax(-1, keepdim=True)
    iou.scatter_add_(-1, nearest, (classes >= 0)[..., None].float())
    overlap, owner = iou.max(1)
    wanted = box_convert(boxes, "xyxy", "cxcywh").gather(1, owner[..., None].expand(-1, -1, 4))
    shifts = (wanted[..., :2] - priors[:, :2]) / priors[:, 2:]
    growths = (wanted[..., 2:].clamp(min=1) / priors[:, 2:]).log()
    offsets = torch.cat((shifts, growths), -1) / priors.new_tensor(VARIANCES)
    return (classes.gather(1, owner) + 1).where(overlap >= MATCHING_IOU, 0), offsets


def multibox_loss(levels: LevelOutputs, targets: Tensor, offsets: Tensor) -> Tensor:
    logits, predicted = (
        torch.cat([level.permute(0, 2, 3, 1).flatten(1) for level in maps], 1)
        .view(*targets.shape, -1)
        .float()
        for maps in zip(*levels, strict=True)
    )
    positive = targets > 0
    entropy = functional.cross_entropy(logits.transpose(1, 2), targets, reduction="none")
    rank = entropy.detach().where(~positive, -1).argsort(1, descending=True).argsort(1)
    hard = rank < NEGATIVES_PER_POSITIVE * positive.sum(1, keepdim=True)
    box_loss = functional.smooth_l1_loss(predicted[positive], offsets[positive], reduction="sum")
    loss: Tensor = (entropy[positive | hard].sum() + box_loss) / positive.sum().clamp(min=1)
    return loss
