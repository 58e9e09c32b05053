"""What Algorithm 1 and the exporter need of an elastic network."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import onnx
import torch
from torch import Tensor, nn

from ..data import Sample
from ..frames import Views
from ..frozen import TrunkRunner, pytorch_runner
from ..layers import LevelOutputs, Taps
from ..loss import pyramid_losses
from ..pyramid import STRIDES
from ..trainer import Recipe


class Network(nn.Module):
    """A trunk, and a head for each chosen exit. Candidates count from 1, and the last is the full path."""

    CANDIDATES: ClassVar[int]
    USUAL_EXITS: ClassVar[tuple[int, ...]]
    VIEWS: ClassVar[Views]
    RECIPE: ClassVar[Recipe]
    TUNING_RECIPE: ClassVar[Recipe]  # For a network that starts from an earlier export.
    SIZES: ClassVar[tuple[int, ...]]  # Those that are served.
    USUAL_SIZE: ClassVar[int]
    TRAINS_TRUNK: ClassVar[bool] = True
    HEAD: ClassVar[str] = "ltrb"
    NMS_IOU: ClassVar[float] = 0.5

    def __init__(self, labels: Sequence[str], exits: Sequence[int] | None) -> None:
        super().__init__()
        self.labels = tuple(labels)
        self.exits = sorted({*(exits or self.USUAL_EXITS), self.CANDIDATES})
        if self.exits[0] < 1 or self.exits[-1] > self.CANDIDATES:
            raise ValueError(f"this network's exits go from 1 to {self.CANDIDATES}")
        self.trunk = self.create_trunk()
        self.heads = nn.ModuleDict({f"exit{number}": self.create_head(number) for number in self.exits})

    def create_trunk(self) -> nn.Module:
        raise NotImplementedError

    def create_head(self, candidate: int) -> nn.Module:
        raise NotImplementedError

    def load_pretrained(self, weights: Path | None) -> None:
        if weights:
            raise ValueError("this network has no pretrained trunk: leave out --trunk")

    def external_weights(self) -> dict[str, onnx.TensorProto]:
        """The tensors that an exported file points to, by their names here."""
        return {}

    def frozen_trunk(self, device: torch.device, threads: int, samples: Sequence[Sample]) -> TrunkRunner:
        return pytorch_runner(self.trunk, device)

    def losses(self, exits: Sequence[LevelOutputs], boxes: Tensor, classes: Tensor) -> Tensor:
        return pyramid_losses(exits, boxes, classes)

    def levels(self) -> list[dict[str, Any]]:
        """What the metadata says of each level of an exit, apart from its outputs."""
        return [{"stride": stride} for stride in STRIDES]

    def forward(self, images: Tensor) -> list[LevelOutputs]:
        taps: Taps = self.trunk(images)
        return [head(taps) for head in self.heads.values()]
