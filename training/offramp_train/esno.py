"""ESNO's Algorithm 1: prune, train the full path, freeze the trunk, train each early exit's own head."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from .data import Sample
from .devices import best_device, mixed_precision
from .files import replacing
from .frames import Batch, training_batches
from .frozen import TrunkRunner, normalise
from .hints import Hints, teacher_maps
from .layers import Taps
from .networks.network import Network
from .pruning import prune
from .trainer import Recipe, Trainer, prefetched


@dataclass
class Run:
    network: Network
    samples: Sequence[Sample]
    folder: Path  # Holds a checkpoint for each stage.
    threads: int
    masks: list[tuple[Tensor, Tensor]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.device = best_device()
        # One thread prepares batches, and runs a frozen trunk, while the others train.
        self.threads = max(1, self.threads // 2)
        torch.set_num_threads(self.threads)
        self.network.to(self.device).eval().requires_grad_(False)

    def prune(self, share: float) -> None:
        if not self.network.TRAINS_TRUNK:
            raise ValueError("this network's trunk is never trained, so it cannot recover from pruning")
        self.masks = prune(self.network, share)

    def train_full_path(self, recipe: Recipe, minutes: float, teacher: Path | None = None) -> None:
        network = self.network
        last = list(network.heads)[-1]
        parts = nn.ModuleDict({last: network.heads[last]})
        if network.TRAINS_TRUNK:
            parts["trunk"] = network.trunk
        if teacher:
            parts["hints"] = self.hints(teacher).to(self.device)
        self.train("full-path", parts, recipe, minutes)

    def train_early_exits(self, recipe: Recipe, minutes: float) -> None:
        """The heads share no trained weight, so one pass of the trunk serves them all."""
        if early := list(self.network.heads.items())[:-1]:
            self.train("early-exits", nn.ModuleDict(early), recipe, minutes)

    def hints(self, teacher: Path) -> Hints:
        if not self.network.TRAINS_TRUNK or self.network.VIEWS.square:
            raise ValueError("only the tiny network takes a teacher")
        saved = self.folder / "teacher.pt"
        if not saved.exists():
            with replacing(saved) as partial:
                torch.save(teacher_maps(teacher, self.samples, self.device, self.threads), partial)
        maps = torch.load(saved)
        if len(maps) != len(self.samples):
            raise ValueError(f"{saved} is of other data")
        *_, last_tap = self.network.trunk(torch.zeros(1, 3, 64, 64, device=self.device)).values()
        return Hints(maps, self.samples, last_tap.shape[1])

    def train(self, stage: str, parts: nn.ModuleDict, recipe: Recipe, minutes: float) -> None:
        network, checkpoint = self.network, self.folder / f"{stage}.pt"
        trainer = Trainer(parts, recipe)
        trainer.masks = self.masks
        trainer.resume(checkpoint)
        batches = training_batches(self.samples, network.VIEWS, np.random.default_rng(trainer.steps))

        @cache
        def frozen_trunk() -> TrunkRunner:
            return network.frozen_trunk(self.device, self.threads, self.samples)

        def produce() -> tuple[Batch, Taps | None]:
            batch = next(batches)
            return batch, None if "trunk" in parts else frozen_trunk()(batch.pixels)

        def losses_of_batch() -> Tensor:
            batch, taps = next(inputs)
            boxes, classes = (torch.from_numpy(x).to(self.device) for x in (batch.boxes, batch.classes))
            with mixed_precision(self.device):
                taps = taps or network.trunk(normalise(torch.from_numpy(batch.pixels).to(self.device)))
                exits = [head(taps) for name, head in parts.items() if name in network.heads]
                hinted = (
                    [parts["hints"]([*taps.values()][-1], batch.origins)[None]] if "hints" in parts else []
                )
            return torch.cat([network.losses(exits, boxes, classes), *hinted])

        with closing(prefetched(produce)) as inputs:
            trainer.fit(losses_of_batch, checkpoint, minutes)
