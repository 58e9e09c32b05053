"""The training loop: one thread runs the frozen trunk while another trains every exit on its output."""

import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from tqdm import tqdm

from .frames import Batch, served_frame, training_batches
from .heads import Cells, Heads
from .loss import detection_loss, eligible_cells
from .schedule import Schedule, rate_factor
from .trunk import Taps, TrunkRunner, best_device, fastest_dtype, load_projection, trunk_runner
from .voc import Sample

BATCHES_PER_STEP = 2  # Mixes sizes within a step, and halves what Muon costs.
LEARNING_RATE = 2.5e-3
WEIGHT_DECAY = 0.15
MAX_GRADIENT_NORM = 5.0
AVERAGE_EVERY_STEPS = 4
AVERAGE_DECAY = 0.97
# A batch has one size, and its statistics depend on that size. A served model has one set for all sizes.
FREEZE_STATISTICS_FROM = 0.5
CHECKPOINT_SECONDS = 60
PREFETCHED_BATCHES = 8
CALIBRATION_IMAGES = 48
CALIBRATION_SIZE = 336


class Trainer:
    def __init__(self, heads: Heads, device: torch.device) -> None:
        self.device = device
        self.heads = heads.to(device)
        self.average = AveragedModel(heads, multi_avg_fn=get_ema_multi_avg_fn(AVERAGE_DECAY))
        matrices = [parameter for parameter in heads.parameters() if parameter.ndim == 2]
        others = [parameter for parameter in heads.parameters() if parameter.ndim != 2]
        self.optimisers = (
            torch.optim.Muon(
                matrices, LEARNING_RATE, WEIGHT_DECAY, momentum=0.9, adjust_lr_fn="match_rms_adamw"
            ),
            torch.optim.AdamW(others, LEARNING_RATE, weight_decay=0, fused=True),
        )
        self.steps = 0
        self.images = 0
        self.progress = 0.0

    def accumulate(self, batch: Batch, taps: Taps) -> list[float]:
        """Adds the batch's gradient, and returns the loss of each exit."""
        self.heads.train(self.progress < FREEZE_STATISTICS_FROM)
        dtype = fastest_dtype(self.device)
        with torch.autocast(self.device.type, dtype, enabled=dtype != torch.float32):
            outputs = self.heads(taps)
        exits = [Cells.of(levels) for levels in outputs]
        boxes, classes = (torch.from_numpy(array).to(self.device) for array in (batch.boxes, batch.classes))
        eligible = eligible_cells(exits[0], boxes, classes)
        losses = torch.stack([detection_loss(cells, boxes, classes, eligible) for cells in exits])
        torch.autograd.backward(losses.sum() / BATCHES_PER_STEP)
        self.images += len(batch.pixels)
        return [loss.item() for loss in losses]

    def step(self) -> None:
        for head in self.heads.children():
            torch.nn.utils.clip_grad_norm_(head.parameters(), MAX_GRADIENT_NORM, error_if_nonfinite=True)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = LEARNING_RATE * rate_factor(self.steps, self.progress)
            optimiser.step()
            optimiser.zero_grad()
        if self.steps % AVERAGE_EVERY_STEPS == 0:
            self.average.update_parameters(self.heads)
        self.steps += 1

    def save(self, checkpoint: Path) -> None:
        state = {
            "heads": self.heads.state_dict(),
            "average": self.average.module.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
            "position": (self.steps, self.images, self.progress),
        }
        partial = checkpoint.with_suffix(".partial")
        torch.save(state, partial)
        partial.replace(checkpoint)

    def resume(self, checkpoint: Path) -> None:
        state = torch.load(checkpoint, self.device)
        self.heads.load_state_dict(state["heads"])
        self.average.module.load_state_dict(state["average"])
        self.average.n_averaged.fill_(1)  # Else the next update would overwrite the average.
        for optimiser, saved in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        self.steps, self.images, self.progress = state["position"]


def load_averaged_heads(checkpoint: Path) -> Heads:
    heads = Heads()
    heads.load_state_dict(torch.load(checkpoint, "cpu")["average"])
    heads.eval().requires_grad_(False)
    return heads


def with_taps(batches: Iterator[Batch], run_trunk: TrunkRunner) -> Generator[tuple[Batch, Taps], None, None]:
    def produce() -> tuple[Batch, Taps]:
        batch = next(batches)
        return batch, run_trunk(batch.pixels)

    producer = ThreadPoolExecutor(1)
    pending = deque(producer.submit(produce) for _ in range(PREFETCHED_BATCHES))
    try:
        while True:
            yield pending.popleft().result()
            pending.append(producer.submit(produce))
    finally:
        producer.shutdown(cancel_futures=True)


def train(samples: Sequence[Sample], trunk: Path, checkpoint: Path, minutes: float, threads: int) -> None:
    started = saved = time.monotonic()
    threads_each = max(1, threads // 2)
    torch.set_num_threads(threads_each)
    torch.manual_seed(0)
    device = best_device()
    heads = Heads()
    heads.start_from_projection(load_projection(trunk))
    trainer = Trainer(heads, device)
    if checkpoint.exists():
        trainer.resume(checkpoint)
    checkpoint.parent.mkdir(parents=True, exist_ok=True)

    schedule = Schedule(trainer.progress, minutes * 60)
    batches = training_batches(samples, np.random.default_rng(trainer.steps))
    # An int8 trunk is faster, and shows the heads the rounding noise that they will meet on a node.
    calibration = [served_frame(sample, CALIBRATION_SIZE) for sample in samples[:CALIBRATION_IMAGES]]
    inputs = with_taps(batches, trunk_runner(trunk, device, threads_each, calibration))
    recent_losses: deque[list[float]] = deque(maxlen=200)
    with tqdm(total=1.0, initial=trainer.progress, bar_format="{l_bar}{bar}| {elapsed}{postfix}") as bar:
        while trainer.progress < 1:
            recent_losses.extend(trainer.accumulate(*next(inputs)) for _ in range(BATCHES_PER_STEP))
            trainer.step()
            bar.n = trainer.progress = schedule.progress(time.monotonic() - started)
            bar.set_postfix(
                steps=trainer.steps, images=trainer.images, loss=np.mean(recent_losses, 0).round(2)
            )
            if time.monotonic() - saved >= CHECKPOINT_SECONDS:
                trainer.save(checkpoint)
                saved = time.monotonic()
    inputs.close()
    trainer.save(checkpoint)
