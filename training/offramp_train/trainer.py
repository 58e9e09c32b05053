"""The training loop of any module: optimisers, a moving average, checkpoints and a progress bar."""

import math
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from tqdm import tqdm

from .files import replacing
from .schedule import Schedule, rate_factor

MAX_GRADIENT_NORM = 5.0
AVERAGE_EVERY_STEPS = 4
CHECKPOINT_SECONDS = 60
PREFETCHED = 8

Item = TypeVar("Item")
Optimisers = Callable[[list[nn.Parameter]], Sequence[Optimizer]]


def muon(rate: float = 2.5e-3, weight_decay: float = 0.15) -> Optimisers:
    """Muon for matrices, and AdamW for the rest."""

    def create(parameters: list[nn.Parameter]) -> Sequence[Optimizer]:
        matrices = [parameter for parameter in parameters if parameter.ndim == 2]
        others = [parameter for parameter in parameters if parameter.ndim != 2]
        return (
            torch.optim.Muon(matrices, rate, weight_decay, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(others, rate, weight_decay=0, fused=True),
        )

    return create


@dataclass(frozen=True)
class Recipe:
    optimisers: Optimisers
    rate_factor: Callable[[int, float], float] = rate_factor  # Of the step and the progress.
    batches_per_step: int = 2  # Mixes sizes within a step, and halves what Muon costs.
    # A batch has one size, and its statistics depend on that size. A served model has one set for all sizes.
    freeze_statistics_from: float = 0.5
    average_decay: float = 0.97  # 0 keeps the last weights.
    max_gradient_norm: float = MAX_GRADIENT_NORM
    steps: float = math.inf  # The schedule's length, unless the clock ends it sooner.


class Trainer:
    """Trains all of `parts`. Each one's gradient is clipped alone, so that exits stay independent."""

    def __init__(self, parts: nn.Module, recipe: Recipe) -> None:
        self.parts = parts.requires_grad_(True)
        self.recipe = recipe
        self.optimisers = recipe.optimisers(list(parts.parameters()))
        self.average = {name: value.detach().clone() for name, value in parts.named_parameters()}
        self.masks: list[tuple[Tensor, Tensor]] = []  # Weights, and where they are pruned.
        self.steps = 0
        self.progress = 0.0

    def step(self, losses_of_batch: Callable[[], Tensor]) -> list[float]:
        """Returns the last batch's losses, whose sum is what is lowered."""
        recipe = self.recipe
        self.parts.train(self.progress < recipe.freeze_statistics_from)
        for _ in range(recipe.batches_per_step):
            losses = losses_of_batch()
            torch.autograd.backward(losses.sum() / recipe.batches_per_step)
        for part in self.parts.children():
            nn.utils.clip_grad_norm_(part.parameters(), recipe.max_gradient_norm, error_if_nonfinite=True)
        factor = recipe.rate_factor(self.steps, self.progress)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = optimiser.defaults["lr"] * factor
            optimiser.step()
            optimiser.zero_grad()
        with torch.no_grad():
            for weight, pruned in self.masks:
                weight.masked_fill_(pruned, 0)
            if self.steps % AVERAGE_EVERY_STEPS == 0:
                # A short run must not be held back by its first weights.
                decay = min(recipe.average_decay, self.steps / (self.steps + 10 * AVERAGE_EVERY_STEPS))
                for name, value in self.parts.named_parameters():
                    self.average[name].lerp_(value, 1 - decay)
        self.steps += 1
        return [loss.item() for loss in losses]

    def save(self, checkpoint: Path) -> None:
        state = {
            "parts": self.parts.state_dict(),
            "average": self.average,
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
            "position": (self.steps, self.progress),
        }
        with replacing(checkpoint) as partial:
            torch.save(state, partial)

    def resume(self, checkpoint: Path) -> None:
        """Does nothing if there is no checkpoint yet."""
        if not checkpoint.exists():
            return
        try:
            state = torch.load(checkpoint, next(self.parts.parameters()).device)
            self.parts.load_state_dict(state["parts"])
        except RuntimeError as error:
            raise ValueError(f"{checkpoint} is damaged, or is of another network: {error!s:.200}") from None
        self.average = state["average"]
        for optimiser, saved in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        self.steps, self.progress = state["position"]

    def fit(self, losses_of_batch: Callable[[], Tensor], checkpoint: Path, minutes: float) -> None:
        """Runs what is left of a schedule of `minutes`, and leaves the parts frozen at their average."""
        started = saved = time.monotonic()
        schedule = Schedule(self.progress, minutes * 60 * (1 - self.progress))
        recent_losses: deque[list[float]] = deque(maxlen=100)
        shape = "{l_bar}{bar}| {elapsed}{postfix}"
        with tqdm(desc=checkpoint.stem, total=1.0, initial=self.progress, bar_format=shape) as bar:
            while self.progress < 1:
                recent_losses.append(self.step(losses_of_batch))
                by_clock = schedule.progress(time.monotonic() - started)
                bar.n = self.progress = min(1.0, max(by_clock, self.steps / self.recipe.steps))
                bar.set_postfix(steps=self.steps, loss=np.mean(recent_losses, 0).round(2))
                if self.progress == 1 or time.monotonic() - saved >= CHECKPOINT_SECONDS:
                    self.save(checkpoint)
                    saved = time.monotonic()
        self.parts.load_state_dict(self.average, strict=False)
        self.parts.eval().requires_grad_(False)


def prefetched(produce: Callable[[], Item]) -> Generator[Item, None, None]:
    """Calls `produce` on a second thread, from the first item's being asked for until this is closed."""
    producer = ThreadPoolExecutor(1)
    pending = deque(producer.submit(produce) for _ in range(PREFETCHED))
    try:
        while True:
            yield pending.popleft().result()
            pending.append(producer.submit(produce))
    finally:
        producer.shutdown(cancel_futures=True)
