"""Exits in BranchyNet's style: plain convolutions, at places and depths that are picked by rule of thumb."""

import torch
from offramp_train.flexdnn.branch import WIDTH, Branch, Convolution, scale_and_shift
from torch import Tensor, nn


class Plain(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.width = WIDTH
        self.convolution = nn.Conv2d(channels, WIDTH, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(WIDTH)

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu(self.norm(self.convolution(maps)))

    def served(self, input_scale: Tensor) -> list[Convolution]:
        scale, shift = scale_and_shift(self.norm)
        weight = self.convolution.weight * scale.view(-1, 1, 1, 1) * input_scale.view(1, -1, 1, 1)
        return [Convolution(weight, shift, rectified=True)]


class PlainBranch(Branch):
    def make_layers(self, channels: int) -> list[nn.Module]:
        return [Plain(channels), Plain(WIDTH)]


def evenly_spaced(tap_count: int) -> list[int]:
    """After one third of the convolutions, and after two."""
    return [tap_count * third // 3 for third in (1, 2)]
