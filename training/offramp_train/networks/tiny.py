"""The tiny model: under 3 MB, and trained from scratch."""

import torch
from torch import Tensor, nn

from ..frames import Views
from ..layers import Context, NormalisedConv, Residual, Taps
from ..pyramid import Exit, Level
from ..trainer import Recipe, muon
from .network import Network

TAP_CHANNELS = {"fine": 64, "middle1": 128, "middle2": 128, "coarse1": 192, "coarse2": 192}

EARLY_FINEST = Level("fine", 16, 0, 0, 16)
EARLY_COARSEST = Level(None, 48, 0, 1, 16)
PYRAMIDS = (
    (EARLY_FINEST, Level("middle1", 48, 0, 0, 16), Level(None, 64, 1, 0, 16, True), EARLY_COARSEST),
    (EARLY_FINEST, Level("middle2", 48, 0, 0, 16), Level(None, 64, 1, 0, 16, True), EARLY_COARSEST),
    (EARLY_FINEST, Level("middle2", 48, 0, 0, 16), Level("coarse1", 64, 0, 1, 16, True), EARLY_COARSEST),
    (
        Level("fine", 32, 0, 0, 16),
        Level("middle2", 80, 0, 1, 32),
        Level("coarse2", 128, 0, 1, 32),
        Level(None, 96, 0, 1, 24),
    ),
)


def halving(inputs: int, outputs: int) -> tuple[nn.Module, ...]:
    return NormalisedConv(inputs, outputs, 3, 2), nn.ReLU(), Residual(outputs)


class TinyTrunk(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        # Large maps are slow to train on a CPU, so the first layer goes straight to stride 4.
        self.stem = NormalisedConv(3, 32, 5, 4)
        self.fine = nn.Sequential(*halving(32, 64), Residual(64))
        self.middle1 = nn.Sequential(*halving(64, 128))
        self.middle2 = Residual(128)
        self.coarse1 = nn.Sequential(*halving(128, 192))
        self.coarse2 = nn.Sequential(Context(192), Residual(192))

    def forward(self, images: Tensor) -> Taps:
        x = torch.relu(self.stem(images))
        taps = {}
        for name in TAP_CHANNELS:
            x = taps[name] = self.get_submodule(name)(x)
        return taps


class Tiny(Network):
    CANDIDATES = len(PYRAMIDS)
    USUAL_EXITS = (1, 4)
    VIEWS = Views({160: 2, 192: 3, 224: 4, 256: 3, 320: 1}, batch_at_256_px=20, zoom=(0.6, 1.6))
    RECIPE = Recipe(muon(4e-3), freeze_statistics_from=0.85)
    TUNING_RECIPE = Recipe(muon(6e-4), freeze_statistics_from=0)
    SIZES = (128, 192, 256, 320)
    USUAL_SIZE = 256

    def create_trunk(self) -> nn.Module:
        return TinyTrunk()

    def create_head(self, candidate: int) -> nn.Module:
        return Exit(PYRAMIDS[candidate - 1], TAP_CHANNELS, len(self.labels))
