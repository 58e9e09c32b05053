"""Trains the exits on the frozen detector's maps."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from ..data import Sample
from ..devices import best_device, fastest_dtype, mixed_precision
from ..frames import Batch, Views, training_batches
from ..layers import Taps
from ..loss import pyramid_losses
from ..trainer import Recipe, Trainer, muon, prefetched
from .detector import Detector, Session
from .exits import STRIDES, taps_of

RECIPE = Recipe(muon(5e-3))


def run_detector(
    batch: Batch, names: Sequence[str], session: Session, precision: int, dtype: torch.dtype
) -> tuple[Taps, Tensor]:
    """The taps, and the boxes in the network's input, to which the engine pads or stretches a frame."""
    count, height, width, _ = batch.pixels.shape
    maps: Taps = {}
    for image, pixels in enumerate(batch.pixels):
        session.begin(pixels, max(width, height), precision)
        for index, name in enumerate(names):
            cells = torch.from_numpy(session.tap(index))
            if image == 0:
                maps[name] = torch.empty(count, *cells.shape, dtype=dtype)
            maps[name][image] = cells
    left, top, placed_width, placed_height = session.frame_place()
    boxes = batch.boxes * np.tile([placed_width / width, placed_height / height], 2) + np.tile([left, top], 2)
    return {name: cells.permute(0, 3, 1, 2) for name, cells in maps.items()}, torch.from_numpy(boxes).float()


def fit(
    exits: nn.ModuleDict, model: Path, samples: Sequence[Sample], checkpoint: Path, minutes: float
) -> None:
    device, names = best_device(), taps_of(exits)
    trainer = Trainer(exits.to(device), RECIPE)
    trainer.resume(checkpoint)
    with Detector(model, names) as detector, Session(detector) as session:
        # A batch's cost grows with its size, so this gives each size the same time.
        views = Views({size: 1 / size for size in detector.sizes})
        batches = training_batches(samples, views, np.random.default_rng(trainer.steps))

        def produce() -> tuple[Taps, Tensor, Tensor]:
            batch = next(batches)
            taps, boxes = run_detector(
                batch, names, session, detector.fastest_precision, fastest_dtype(device)
            )
            return taps, boxes, torch.from_numpy(batch.classes)

        def losses_of_batch() -> Tensor:
            taps, boxes, classes = next(inputs)
            taps = {name: cells.to(device) for name, cells in taps.items()}
            with mixed_precision(device):
                outputs = [head(taps) for head in exits.values()]
            return pyramid_losses(outputs, boxes.to(device), classes.to(device), STRIDES)

        with closing(prefetched(produce)) as inputs:
            trainer.fit(losses_of_batch, checkpoint, minutes)
