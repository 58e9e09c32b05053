"""ESNO's own network: SSD300 on VGG-16, with a candidate exit before each of its 15 convolutions.

Candidate k runs k - 1 of them. They go in the order of the paper's Table 2: conv7 first, then VGG's from the
last to the first, and conv6 only after those. The extra layers are shared, and each exit has its own
prediction layers.
"""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.optim import Optimizer

from ..frames import Views
from ..layers import LevelOutputs, Taps, UnitLength
from ..schedule import warmup
from ..trainer import Recipe
from .multibox import GRIDS, SIZE, all_priors, match, multibox_loss, prior_shapes
from .network import Network

WIDTHS = (3, 64, 64, 128, 128, 256, 256, 256, 512, 512, 512, 512, 512, 512)  # After 0 to 13 convolutions.
POOLED_AFTER = (2, 4, 7, 10)
CONV4_3 = 10
TIMM_INDICES = (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)
LEVEL_WIDTHS = (512, 1024, 512, 256, 256, 256)
RATE_DROPS = (0.5, 0.7, 0.9)


def sgd(parameters: list[nn.Parameter]) -> Sequence[Optimizer]:
    return [torch.optim.SGD(parameters, 1e-3, momentum=0.9, weight_decay=5e-4, foreach=True)]


def stepped_rate(step: int, progress: float) -> float:
    return warmup(step) * 0.1 ** sum(progress >= drop for drop in RATE_DROPS)


def halve() -> nn.Module:
    return nn.MaxPool2d(2, 2, ceil_mode=True)


def conv(inputs: int, outputs: int, kernel: int, **form: Any) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, kernel, **form)
    nn.init.kaiming_normal_(layer.weight)
    nn.init.zeros_(layer.get_parameter("bias"))
    return nn.Sequential(layer, nn.ReLU())


def depth_of(candidate: int) -> int:
    """How many of VGG's 13 convolutions it runs."""
    return min(max(candidate - 2, 0), len(WIDTHS) - 1)


class SharedLayers(nn.Module):
    """All that is frozen after the full path is trained. Calling it runs VGG's part."""

    def __init__(self) -> None:
        super().__init__()
        self.vgg = nn.ModuleList(conv(inputs, outputs, 3, padding=1) for inputs, outputs in pairwise(WIDTHS))
        self.halve = halve()
        self.unit_length = UnitLength(512, 20.0)
        self.conv6 = nn.Sequential(nn.MaxPool2d(3, 1, 1), *conv(512, 1024, 3, padding=6, dilation=6))
        self.conv7 = conv(1024, 1024, 1)
        self.extras = nn.ModuleList(
            nn.Sequential(*conv(inputs, outputs // 2, 1), *conv(outputs // 2, outputs, 3, **form))
            for inputs, outputs, form in zip(
                LEVEL_WIDTHS[1:], LEVEL_WIDTHS[2:], [{"stride": 2, "padding": 1}] * 2 + [{}] * 2, strict=False
            )
        )

    def forward(self, images: Tensor) -> Taps:
        """Each convolution's output, after its pool if it has one."""
        x = images
        taps = {"0": x}
        for depth, layer in enumerate(self.vgg, 1):
            x = layer(x)
            if depth == CONV4_3:
                taps["finest"] = self.unit_length(x)
            x = taps[str(depth)] = self.halve(x) if depth in POOLED_AFTER else x
        return taps


class SsdExit(nn.Module):
    def __init__(self, candidate: int, shared: SharedLayers, classes: int) -> None:
        super().__init__()
        self.candidate, self.depth = candidate, depth_of(candidate)
        self.shared = (shared,)  # In a tuple, so that its weights are not this exit's.
        if self.depth < CONV4_3:
            # What the paper calls altering the first layer: it gives an early map the shape of conv4_3's.
            pools = [halve() for depth in POOLED_AFTER[:-1] if depth > self.depth]
            self.adapter = nn.Sequential(*pools, *conv(WIDTHS[self.depth], 512, 1), UnitLength(512, 20.0))
        if candidate == 1:
            self.widen = conv(512, 1024, 1)
        anchors = [len(prior_shapes(level)) for level in range(len(GRIDS))]
        self.scores, self.boxes = (
            nn.ModuleList(
                nn.Conv2d(width, count * numbers, 3, padding=1)
                for width, count in zip(LEVEL_WIDTHS, anchors, strict=True)
            )
            for numbers in (classes + 1, 4)
        )

    def forward(self, taps: Taps) -> LevelOutputs:
        shared, x = self.shared[0], taps[str(self.depth)]
        maps = [self.adapter(x) if self.depth < CONV4_3 else taps["finest"]]
        x = shared.halve(maps[0]) if self.depth < CONV4_3 else x
        x = self.widen(x) if self.candidate == 1 else shared.conv6(x)
        maps.append(shared.conv7(x) if self.candidate == Ssd300.CANDIDATES else x)
        for extra in shared.extras:
            maps.append(extra(maps[-1]))
        return [(scores(x), boxes(x)) for x, scores, boxes in zip(maps, self.scores, self.boxes, strict=True)]


class Ssd300(Network):
    CANDIDATES = 16
    USUAL_EXITS = (12, 13, 14, 15, 16)
    # Table 1, with its batch of 16 taken in four parts.
    VIEWS = Views({SIZE: 1}, 4 * SIZE / 256, zoom=(0.4, 2), spliced_share=0, multiple=1, square=True)
    RECIPE = TUNING_RECIPE = Recipe(
        sgd, stepped_rate, batches_per_step=4, average_decay=0, max_gradient_norm=20, steps=100_000
    )
    SIZES = (SIZE,)
    USUAL_SIZE = SIZE
    HEAD = "ssd"
    NMS_IOU = 0.45
    trunk: SharedLayers

    def __init__(self, labels: Sequence[str], exits: Sequence[int] | None) -> None:
        super().__init__(labels, exits)
        self.priors = nn.Buffer(all_priors(), persistent=False)

    def create_trunk(self) -> nn.Module:
        return SharedLayers()

    def create_head(self, candidate: int) -> nn.Module:
        return SsdExit(candidate, self.trunk, len(self.labels))

    @torch.no_grad()
    def load_pretrained(self, weights: Path | None) -> None:
        if not weights:
            raise ValueError("this network needs --trunk, the model.safetensors of timm/vgg16.tv_in1k")
        with safe_open(weights, "pt") as file:

            def stored(name: str) -> tuple[Tensor, Tensor]:
                return file.get_tensor(f"{name}.weight"), file.get_tensor(f"{name}.bias")

            pairs = [stored(f"features.{index}") for index in TIMM_INDICES]
            (weight6, bias6), (weight7, bias7) = stored("pre_logits.fc1"), stored("pre_logits.fc2")
        # conv6 and conv7 are VGG's two fully connected layers, thinned out.
        pairs += [(weight6[::4, :, ::3, ::3], bias6[::4]), (weight7[::4, ::4], bias7[::4])]
        layers = [module for module in self.trunk.modules() if isinstance(module, nn.Conv2d)]
        for layer, (weight, bias) in zip(layers, pairs, strict=False):
            layer.load_state_dict({"weight": weight, "bias": bias})

    def losses(self, exits: Sequence[LevelOutputs], boxes: Tensor, classes: Tensor) -> Tensor:
        targets, offsets = match(self.priors, boxes, classes)
        return torch.stack([multibox_loss(levels, targets, offsets) for levels in exits])

    def levels(self) -> list[dict[str, Any]]:
        return [
            {"stride": round(SIZE / grid), "priors": prior_shapes(level)} for level, grid in enumerate(GRIDS)
        ]
