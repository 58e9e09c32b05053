"""Task-aligned assignment (Feng et al., TOOD) with a quality focal loss, GIoU and L1."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import box_iou, generalized_box_iou_loss

from .layers import LevelOutputs
from .pyramid import STRIDES, Cells

CELLS_PER_OBJECT = 9
SCORE_POWER = 0.5
IOU_POWER = 4
MAX_REACH_IN_STRIDES = 8  # Also bounds the range that int8 must cover.
GIOU_WEIGHT = 1.5
L1_WEIGHT = 0.5


def distances_to_edges(centres: Tensor, boxes: Tensor) -> Tensor:
    return torch.cat((centres - boxes[..., :2], boxes[..., 2:] - centres), -1)


def eligible_cells(cells: Cells, boxes: Tensor, classes: Tensor) -> Tensor:
    """[image, object, cell]: whether the cell may answer for the object."""
    nearest, farthest = distances_to_edges(cells.centres, boxes[:, :, None]).aminmax(dim=-1)
    # A box thinner than the finest stride may hold no centre, so it also gets the cells just outside.
    thinness = (cells.strides[0] - (boxes[..., 2:] - boxes[..., :2]).amin(-1, keepdim=True)).clamp(min=0)
    in_reach = (farthest < MAX_REACH_IN_STRIDES * cells.strides) | (cells.strides == cells.strides[-1])
    return (nearest >= -thinness / 2) & in_reach & (classes >= 0)[..., None]


@torch.no_grad()
def assign(cells: Cells, boxes: Tensor, classes: Tensor, eligible: Tensor) -> tuple[Tensor, Tensor]:
    """[image, cell] twice: the object of each cell, and its target score, which is 0 for background."""
    iou = box_iou(boxes, cells.boxes()).where(eligible, 0)  # Padding against an empty box is 0 / 0.
    images = torch.arange(len(boxes), device=boxes.device)[:, None]
    scores = cells.logits.transpose(1, 2)[images, classes].sigmoid()
    alignment = scores**SCORE_POWER * iou**IOU_POWER
    best = alignment.topk(min(CELLS_PER_OBJECT, alignment.shape[-1])).indices
    claims = torch.zeros_like(iou).scatter_(-1, best, 1) * iou
    owner = claims.max(1, keepdim=True).indices
    claims *= torch.zeros_like(iou).scatter_(1, owner, 1)
    alignment *= claims > 0
    # An object's best cell aims at the best IoU that any of its cells reaches.
    targets = alignment / alignment.amax(-1, keepdim=True).clamp(min=1e-20) * claims.amax(-1, keepdim=True)
    return owner[:, 0], targets.amax(1)


def detection_loss(cells: Cells, boxes: Tensor, classes: Tensor, eligible: Tensor) -> Tensor:
    owner, quality = assign(cells, boxes, classes, eligible)
    image, cell = quality.nonzero(as_tuple=True)
    owner, quality = owner[image, cell], quality[image, cell]

    targets = torch.zeros_like(cells.logits)
    targets[image, cell, classes[image, owner]] = quality
    entropy = functional.binary_cross_entropy_with_logits(cells.logits, targets, reduction="none")
    # A part of the plain entropy stays, so that scores are close to probabilities.
    score_loss = (entropy * (0.25 + 2 * (cells.logits.sigmoid() - targets).abs())).sum()

    wanted = boxes[image, owner]
    giou = generalized_box_iou_loss(cells.boxes()[image, cell], wanted)
    # GIoU gives no gradient to a distance that was clamped at 0; L1 brings it back.
    error = cells.distances[image, cell] - distances_to_edges(cells.centres[cell], wanted)
    sides = (wanted[:, 2:] - wanted[:, :2]).clamp(min=cells.strides[0]).repeat(1, 2)
    box_loss = ((GIOU_WEIGHT * giou + L1_WEIGHT * (error.abs() / sides).mean(1)) * quality).sum()
    loss: Tensor = (score_loss + box_loss) / quality.sum().clamp(min=1)
    return loss


def pyramid_losses(
    exits: Sequence[LevelOutputs], boxes: Tensor, classes: Tensor, strides: Sequence[int] = STRIDES
) -> Tensor:
    """One loss for each exit."""
    cells = [Cells.of(levels, strides) for levels in exits]
    eligible = eligible_cells(cells[0], boxes, classes)
    return torch.stack([detection_loss(item, boxes, classes, eligible) for item in cells])
