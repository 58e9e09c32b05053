"""An exit as a small feature pyramid on a trunk's taps, with anchor-free outputs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from .layers import Context, Enlarge, LevelOutputs, NormalisedConv, Residual, Taps

STRIDES = (8, 16, 32, 64)
CLASS_PRIOR = 0.005
INITIAL_DISTANCE = 2.0


@dataclass(frozen=True)
class Level:
    tap: str | None  # None: made from the level below.
    width: int
    blocks_up: int  # Before the coarser levels are added.
    blocks_down: int  # After.
    box_width: int
    has_context: bool = False


def output_conv(inputs: int, outputs: int, bias: float) -> nn.Conv2d:
    conv = nn.Conv2d(inputs, outputs, 1)
    nn.init.normal_(conv.weight, std=0.01)
    nn.init.constant_(conv.get_parameter("bias"), bias)
    return conv


class PyramidLevel(nn.Module):
    def __init__(
        self,
        level: Level,
        below: Level | None,
        above: Level | None,
        tap_channels: Mapping[str, int],
        classes: int,
    ) -> None:
        super().__init__()
        self.entry: nn.Module
        if level.tap:
            self.entry = NormalisedConv(tap_channels[level.tap], level.width)
        elif below is None:
            raise ValueError("the finest level of an exit needs a tap")
        elif above:
            self.entry = nn.Sequential(NormalisedConv(below.width, level.width, 3, 2), nn.ReLU())
        else:
            # The top level has so few cells that a 3x3 filter would mostly learn the padding.
            pool = nn.MaxPool2d(3, 2, 1)
            self.entry = nn.Sequential(pool, NormalisedConv(below.width, level.width), nn.ReLU())
        self.up = nn.Sequential(*(Residual(level.width) for _ in range(level.blocks_up)))
        if level.has_context:
            self.up.append(Context(level.width))
        if above:
            self.from_above = NormalisedConv(above.width, level.width)
        self.down = nn.Sequential(*(Residual(level.width) for _ in range(level.blocks_down)))
        self.scores = output_conv(level.width, classes, math.log(CLASS_PRIOR / (1 - CLASS_PRIOR)))
        self.boxes = nn.Sequential(
            NormalisedConv(level.width, level.box_width, 3),
            nn.ReLU(),
            output_conv(level.box_width, 4, INITIAL_DISTANCE),
        )


class Exit(nn.Module):
    def __init__(
        self,
        levels: tuple[Level, ...],
        tap_channels: Mapping[str, int],
        classes: int,
        strides: Sequence[int] = STRIDES,
    ) -> None:
        super().__init__()
        self.taps = [level.tap for level in levels]
        self.levels = [
            PyramidLevel(level, below, above, tap_channels, classes)
            for level, below, above in zip(levels, (None, *levels[:-1]), (*levels[1:], None), strict=True)
        ]
        for stride, level in zip(strides, self.levels, strict=True):
            self.add_module(f"stride{stride}", level)
        self.enlarge = Enlarge()

    def forward(self, taps: Taps) -> LevelOutputs:
        maps: list[Tensor] = []
        for tap, level in zip(self.taps, self.levels, strict=True):
            maps.append(level.up(level.entry(taps[tap] if tap else maps[-1])))
        outputs: LevelOutputs = []
        above = None
        for x, level in zip(reversed(maps), reversed(self.levels), strict=True):
            if above is not None:
                x = torch.relu(x + self.enlarge(level.from_above(above), x))
            above = level.down(x)
            outputs.insert(0, (level.scores(above), level.boxes(above)))
        return outputs


@dataclass(frozen=True)
class Cells:
    """The outputs of an exit, with the cells of all levels in one row."""

    logits: Tensor  # [image, cell, class]
    distances: Tensor  # [image, cell, 4], pixels to the left, top, right and bottom edge
    centres: Tensor  # [cell, 2]
    strides: Tensor  # [cell]

    @staticmethod
    def of(outputs: LevelOutputs, strides: Sequence[int] = STRIDES) -> "Cells":
        grids = []
        for stride, (scores, _) in zip(strides, outputs, strict=True):
            rows, columns = (torch.arange(length, device=scores.device) for length in scores.shape[2:])
            centres = (torch.cartesian_prod(rows, columns).flip(1) + 0.5) * stride
            grids.append(functional.pad(centres, (0, 1), value=stride))
        grid = torch.cat(grids)
        logits, distances = (
            torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in maps], 1).float()
            for maps in zip(*outputs, strict=True)
        )
        return Cells(logits, distances * grid[:, 2:], grid[:, :2], grid[:, 2])

    def boxes(self) -> Tensor:
        distances = self.distances.clamp(min=0)
        return torch.cat((self.centres - distances[..., :2], self.centres + distances[..., 2:]), -1)
