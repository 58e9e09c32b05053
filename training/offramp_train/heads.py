"""The exits: each is a small feature pyramid on the trunk's taps, with anchor-free outputs."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from .trunk import TAP_CHANNELS, Taps
from .voc import LABELS

STRIDES = (8, 16, 32, 64)
CLASS_PRIOR = 0.005
INITIAL_DISTANCE = 2.0

LevelOutputs = list[tuple[Tensor, Tensor]]  # Class logits and box distances, one pair per stride.


@dataclass(frozen=True)
class Level:
    tap: str | None  # None: made from the level below.
    width: int
    blocks_up: int  # Before the coarser levels are added.
    blocks_down: int  # After.
    box_width: int


# Width costs 16 times as much at stride 8 as at stride 32, so the capacity sits in the coarse levels.
EARLY_FINEST = Level("layer2", 48, 0, 1, 32)
EARLY_COARSE = (Level(None, 128, 1, 1, 32), Level(None, 96, 0, 1, 32))
EXITS = (
    (EARLY_FINEST, Level(None, 96, 2, 1, 32), *EARLY_COARSE),
    (EARLY_FINEST, Level("layer3.1", 96, 1, 1, 32), *EARLY_COARSE),
    (EARLY_FINEST, Level("layer3", 96, 1, 1, 32), *EARLY_COARSE),
    (
        Level("layer2", 64, 0, 2, 32),
        Level("layer3", 128, 0, 2, 64),
        Level("layer4", 256, 1, 2, 64),
        Level(None, 192, 0, 2, 48),
    ),
)


class NormalisedConv(nn.Module):
    """Convolution and batch normalisation. The weight is kept as a matrix, because Muon takes only those."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> None:
        super().__init__()
        self.kernel = kernel
        self.stride = stride
        fan_in = inputs * kernel * kernel
        self.matrix = nn.Parameter(torch.randn(outputs, fan_in) / math.sqrt(fan_in))
        self.norm = nn.BatchNorm2d(outputs, momentum=0.02)

    def filters(self) -> Tensor:
        return self.matrix.view(len(self.matrix), self.kernel, self.kernel, -1).permute(0, 3, 1, 2)

    def folded(self) -> tuple[Tensor, Tensor]:
        """The weight and bias of one convolution that does the work of both layers."""
        mean, variance = self.norm.get_buffer("running_mean"), self.norm.get_buffer("running_var")
        gain = self.norm.weight * torch.rsqrt(variance + self.norm.eps)
        return self.filters() * gain.view(-1, 1, 1, 1), self.norm.bias - mean * gain

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return functional.conv2d(x, *self.folded(), self.stride, self.kernel // 2)
        y: Tensor = self.norm(functional.conv2d(x, self.filters(), None, self.stride, self.kernel // 2))
        return y


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.squeeze = NormalisedConv(width, width // 2)
        self.expand = NormalisedConv(width // 2, width, 3)
        nn.init.constant_(self.expand.norm.weight, 0.3)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.expand(torch.relu(self.squeeze(x))) + x)


class Enlarge(nn.Module):
    """Doubles a map. The size comes from the finer map, which may be odd."""

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        enlarged: Tensor = functional.interpolate(coarse, size=fine.shape[2:], mode="nearest")
        return enlarged


def output_conv(inputs: int, outputs: int, bias: float) -> nn.Conv2d:
    conv = nn.Conv2d(inputs, outputs, 1)
    nn.init.normal_(conv.weight, std=0.01)
    nn.init.constant_(conv.get_parameter("bias"), bias)
    return conv


class PyramidLevel(nn.Module):
    def __init__(self, level: Level, below: Level | None, above: Level | None) -> None:
        super().__init__()
        self.entry: nn.Module
        if level.tap:
            self.entry = NormalisedConv(TAP_CHANNELS[level.tap], level.width)
        elif below is None:
            raise ValueError("the finest level of an exit needs a tap")
        elif above:
            self.entry = nn.Sequential(NormalisedConv(below.width, level.width, 3, 2), nn.ReLU())
        else:
            # The top level has so few cells that a 3x3 filter would mostly learn the padding.
            pool = nn.MaxPool2d(3, 2, 1)
            self.entry = nn.Sequential(pool, NormalisedConv(below.width, level.width), nn.ReLU())
        self.up = nn.Sequential(*(Residual(level.width) for _ in range(level.blocks_up)))
        if above:
            self.from_above = NormalisedConv(above.width, level.width)
        self.down = nn.Sequential(*(Residual(level.width) for _ in range(level.blocks_down)))
        self.scores = output_conv(level.width, len(LABELS), math.log(CLASS_PRIOR / (1 - CLASS_PRIOR)))
        self.boxes = nn.Sequential(
            NormalisedConv(level.width, level.box_width, 3),
            nn.ReLU(),
            output_conv(level.box_width, 4, INITIAL_DISTANCE),
        )


class Exit(nn.Module):
    def __init__(self, levels: tuple[Level, ...]) -> None:
        super().__init__()
        self.taps = [level.tap for level in levels]
        self.levels = list(map(PyramidLevel, levels, (None, *levels), (*levels[1:], None)))
        for stride, level in zip(STRIDES, self.levels, strict=True):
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


class Heads(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        for number, levels in enumerate(EXITS, 1):
            self.add_module(f"exit{number}", Exit(levels))

    def start_from_projection(self, projection: Tensor) -> None:
        # Normalisation cancels the scale, so a large one only makes the pretrained layer change slowly.
        self.get_parameter("exit4.stride32.entry.matrix").data.copy_(projection * 0.1 / projection.std())

    def forward(self, taps: Taps) -> list[LevelOutputs]:
        return [head(taps) for head in self.children()]


@dataclass(frozen=True)
class Cells:
    """The outputs of an exit, with the cells of all levels in one row."""

    logits: Tensor  # [image, cell, class]
    distances: Tensor  # [image, cell, 4], pixels to the left, top, right and bottom edge
    centres: Tensor  # [cell, 2]
    strides: Tensor  # [cell]

    @staticmethod
    def of(outputs: LevelOutputs) -> "Cells":
        grids = []
        for stride, (scores, _) in zip(STRIDES, outputs, strict=True):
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
