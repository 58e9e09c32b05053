"""Teaches a small trunk the default model's features.

The teacher sees each image once, whole and large. Its map is then moved along with each augmented view, so
a step costs no more than without it.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from .data import Sample
from .devices import mixed_precision
from .export import labels_of, start_from
from .frames import served_frame
from .networks.default import TRUNK_FILE, Default

STRIDE = 32
TEACHER_LAYER = "heads.exit4.stride32.down"
TEACHER_WIDTH = 256
WEIGHT = 4.0


@torch.no_grad()
def teacher_maps(model: Path, samples: Sequence[Sample], device: torch.device, threads: int) -> Tensor:
    """[sample, row, column, feature], with each image at the top left and the features standardised."""
    teacher = Default(labels_of(model), [Default.CANDIDATES])
    teacher.load_pretrained(model.parent / TRUNK_FILE)
    start_from(teacher, model)
    run_trunk = teacher.eval().to(device).frozen_trunk(device, threads, samples)
    seen: list[Tensor] = []
    teacher.get_submodule(TEACHER_LAYER).register_forward_hook(lambda _, __, output: seen.append(output))

    side = teacher.USUAL_SIZE // STRIDE
    maps = torch.zeros(len(samples), side, side, TEACHER_WIDTH, dtype=torch.float16)
    for index, sample in enumerate(tqdm(samples, "teacher")):
        with mixed_precision(device):
            teacher.heads["exit4"](run_trunk(served_frame(sample, teacher.USUAL_SIZE, teacher.VIEWS)[None]))
        features = seen.pop().float()
        margins = (0, side - features.shape[3], 0, side - features.shape[2])
        maps[index] = functional.pad(features, margins, "replicate")[0].permute(1, 2, 0)
    some = maps[:512].float()
    return maps.sub_(some.mean((0, 1, 2))).div_(some.std())


class Hints(nn.Module):
    """A loss on the trunk's last tap, through a projection that is not exported."""

    def __init__(self, maps: Tensor, samples: Sequence[Sample], width: int) -> None:
        super().__init__()
        self.maps = maps
        shapes = torch.tensor([(sample.width, sample.height) for sample in samples])
        self.extents = shapes / shapes.amax(1, keepdim=True) * maps.shape[1]
        self.projection = nn.Conv2d(width, TEACHER_WIDTH, 1)

    def targets(self, origins: NDArray[np.float32]) -> tuple[Tensor, Tensor]:
        """The teacher's features at STRIDE, and the share of each cell that is not padding."""
        index, place = torch.from_numpy(origins[..., 0]).long(), torch.from_numpy(origins[..., 1:])
        inside = ((place >= 0) & (place < 1)).all(-1, keepdim=True).float()
        column, row = (place.clamp(0, 0.999) * self.extents[index]).long().unbind(-1)
        features, share = (
            functional.avg_pool2d(values.permute(0, 3, 1, 2), 2, ceil_mode=True)
            for values in (self.maps[index, row, column] * inside, inside)
        )
        return features / share.clamp(min=0.25), share

    def forward(self, tap: Tensor, origins: NDArray[np.float32]) -> Tensor:
        wanted, share = (values.to(tap.device) for values in self.targets(origins))
        error = (self.projection(tap).float() - wanted).square().mean(1, keepdim=True)
        loss: Tensor = WEIGHT * (error * share).sum() / share.sum().clamp(min=1)
        return loss
