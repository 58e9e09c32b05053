"""The building blocks of the networks that are trained here."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

Taps = dict[str, Tensor]  # A trunk's feature maps, by name.
LevelOutputs = list[tuple[Tensor, Tensor]]  # An exit's class logits and boxes, one pair per level.

TRAINED_MATRIX_RMS = 0.06  # Where the optimiser's steps and its weight decay balance.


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

    @torch.no_grad()
    def unfold(self, weight: Tensor, bias: Tensor) -> None:
        """The inverse of `folded`. The statistics are made up, so they must stay frozen from here on."""
        matrix = weight.permute(0, 2, 3, 1).flatten(1)
        gain = matrix.square().mean(1).sqrt().clamp(min=1e-6) / TRAINED_MATRIX_RMS
        self.matrix.copy_(matrix / gain[:, None])
        self.norm.reset_parameters()
        self.norm.bias.copy_(bias)
        self.norm.get_buffer("running_var").copy_(gain**-2 - self.norm.eps)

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


class Context(nn.Module):
    """Adds the strongest features within 3 and 6 cells, so that a cell sees the whole of a large object."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.squeeze = NormalisedConv(width, width // 2)
        self.pool = nn.MaxPool2d(7, 1, 3)
        self.near = NormalisedConv(width // 2, width)
        self.far = NormalisedConv(width // 2, width)
        # It starts as the identity, so it can join a network that is already trained.
        for conv in (self.near, self.far):
            nn.init.zeros_(conv.norm.weight)

    def forward(self, x: Tensor) -> Tensor:
        near = self.pool(torch.relu(self.squeeze(x)))
        y: Tensor = self.far(self.pool(near)) + (self.near(near) + x)
        return y


class Enlarge(nn.Module):
    """Doubles a map. The size comes from the finer map, which may be odd."""

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        enlarged: Tensor = functional.interpolate(coarse, size=fine.shape[2:], mode="nearest")
        return enlarged


class UnitLength(nn.Module):
    """Scales each cell's features to length 1, and then each channel by a learned gain."""

    MARGIN = 1e-3

    def __init__(self, width: int, gain: float) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.full((1, width, 1, 1), gain))

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = x / (torch.linalg.vector_norm(x.float(), dim=1, keepdim=True) + self.MARGIN) * self.gain
        return y
