"""An exit's branch (section III-B): a pool, separable convolutions, a global pool and one dense layer."""

import copy
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn

DEPTH = 3
WIDTH = 128
CHANNEL_DROPOUT = 0.15
# Keeps a channel that is nearly dead from being blown up to the size of the others.
QUIET_CHANNEL = 0.1


@dataclass(frozen=True)
class Convolution:
    """As it is served."""

    weight: Tensor
    bias: Tensor | None = None
    rectified: bool = False


def scale_and_shift(norm: nn.BatchNorm1d | nn.BatchNorm2d) -> tuple[Tensor, Tensor]:
    assert norm.running_var is not None
    scale = norm.weight / (norm.running_var + norm.eps).sqrt()
    return scale, norm.bias - scale * norm.running_mean


class Separable(nn.Module):
    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.depthwise = nn.Conv2d(channels, channels, 3, padding=1, groups=channels, bias=False)
        self.pointwise = nn.Linear(channels, width, bias=False)
        self.norm = nn.BatchNorm2d(width)
        # Close to the identity, so that a new layer passes on what it is given.
        with torch.no_grad():
            self.depthwise.weight.mul_(0.3)[:, :, 1, 1] += 1

    def forward(self, maps: Tensor) -> Tensor:
        mixed = self.pointwise(self.depthwise(maps).permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        return torch.relu(self.norm(mixed))

    def served(self, input_scale: Tensor) -> list[Convolution]:
        scale, shift = scale_and_shift(self.norm)
        return [
            Convolution(self.depthwise.weight * input_scale.view(-1, 1, 1, 1)),
            Convolution((self.pointwise.weight * scale[:, None])[..., None, None], shift, rectified=True),
        ]


class Branch(nn.Module):
    """It starts after the first pool. `sample` is some of what it will be given."""

    scale: Tensor

    def __init__(self, sample: Tensor, classes: int) -> None:
        super().__init__()
        loudness = sample.square().mean((0, 2, 3)).sqrt()
        self.register_buffer("scale", 1 / (loudness + QUIET_CHANNEL * loudness.mean()).clamp(min=1e-6))
        self.layers = nn.ModuleList(self.make_layers(len(loudness)))
        self.make_dense(self.layers[-1].width, classes)

    def make_layers(self, channels: int) -> list[nn.Module]:
        return [Separable(WIDTH if depth else channels, WIDTH) for depth in range(DEPTH)]

    def make_dense(self, width: int, classes: int) -> None:
        self.norm = nn.BatchNorm1d(width)
        self.dense = nn.Linear(width, classes)
        nn.init.zeros_(self.dense.weight)

    def forward(self, maps: Tensor) -> Tensor:
        scale = nn.functional.dropout(self.scale.expand(len(maps), -1), CHANNEL_DROPOUT, self.training)
        maps = maps * scale[..., None, None].to(maps.dtype)
        for layer in self.layers:
            maps = layer(maps)
        logits: Tensor = self.dense(self.norm(maps.permute(0, 2, 3, 1).mean((1, 2))))
        return logits.float()

    def shallower(self) -> Self:
        branch = copy.deepcopy(self)
        del branch.layers[-1]
        if not branch.layers:
            branch.make_dense(len(self.scale), self.dense.out_features)
        return branch

    @torch.no_grad()
    def served(self) -> tuple[list[Convolution], Tensor, Tensor]:
        """With every scale folded in: the convolutions, and the dense layer's weight and bias."""
        convolutions: list[Convolution] = []
        for layer in self.layers:
            convolutions += layer.served(torch.ones(1) if convolutions else self.scale)
        scale, shift = scale_and_shift(self.norm)
        weight = self.dense.weight * scale * (1 if convolutions else self.scale)
        return convolutions, weight, self.dense(shift)
