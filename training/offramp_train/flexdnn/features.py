"""What the branches read: each tap after its first pool, which has no weights and so is computed once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import onnx
import torch
from onnx import helper
from torch import Tensor
from tqdm import tqdm

from ..frozen import TrunkRunner
from .images import Example, view
from .taps import Tap

# The first pool leaves about this many cells a side, at the exported size.
GRID = 7


@dataclass(frozen=True)
class Features:
    """Of views that have one size."""

    maps: list[Tensor]  # By tap: [view, row, column, channel].
    labels: Tensor

    def batch(self, tap: int, views: Tensor) -> Tensor:
        return self.maps[tap][views].permute(0, 3, 1, 2)


def pool_side(tap: Tap) -> int:
    return max(1, min(tap.height, tap.width) // GRID)


def first_pool(tap: Tap) -> onnx.NodeProto:
    window, name = [pool_side(tap)] * 2, f"{tap.name}.pooled"
    return helper.make_node("AveragePool", [tap.name], [name], name, kernel_shape=window, strides=window)


def extract_at(
    trunk: TrunkRunner, examples: Sequence[Example], size: int, random: np.random.Generator | None
) -> Features:
    maps: list[Tensor] = []
    for index, example in enumerate(tqdm(examples, f"Trunk at {size} px", disable=None)):
        outputs = [output[0].permute(1, 2, 0) for output in trunk(view(example, size, random)[None]).values()]
        maps = maps or [torch.empty(len(examples), *output.shape, dtype=torch.bfloat16) for output in outputs]
        for kept, output in zip(maps, outputs, strict=True):
            kept[index] = output
    return Features(maps, torch.tensor([example.label for example in examples]))


def extract(
    trunk: TrunkRunner, examples: Sequence[Example], sizes: Sequence[int], random: np.random.Generator | None
) -> list[Features]:
    """Every image at the largest size, and again at one of the others in turn."""
    *smaller, largest = sorted(sizes)
    turns = [(examples[turn :: len(smaller)], size) for turn, size in enumerate(smaller)]
    return [extract_at(trunk, part, size, random) for part, size in (*turns, (examples, largest)) if part]
