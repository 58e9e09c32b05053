"""Training the base and its branches as one network, on the whole of Eq. 1."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import nn
from torch.nn.functional import avg_pool2d
from tqdm import tqdm

from ..devices import mixed_precision
from ..schedule import rate_factor
from .base import Base
from .differentiable import Differentiable
from .features import pool_side
from .images import Example, view
from .search import CPU, Branches, freeze_statistics, joint_loss

BATCH = 32
LEARNING_RATE = 1e-3
MAX_GRADIENT_NORM = 5.0


def trainable(base: Base) -> Differentiable:
    return Differentiable(base.model.graph, [base.logits, *(tap.name for tap in base.taps)])


def tune(
    base: Base, network: Differentiable, branches: Branches, examples: Sequence[Example], epochs: int
) -> None:
    """Changes the base's weights. `network` is from `trainable`."""
    random = np.random.default_rng(1)
    together = nn.ModuleList([network, *branches.values()]).train()
    freeze_statistics(together)
    optimiser = torch.optim.SGD(together.parameters(), momentum=0.9)
    mean, std = torch.tensor([base.input["mean"], base.input["std"]], dtype=torch.float32)
    steps = math.ceil(epochs * len(examples) / BATCH)
    order = np.concatenate([random.permutation(len(examples)) for _ in range(epochs)])
    for step, indices in enumerate(tqdm(np.array_split(order, steps), "Tuning the base", disable=None)):
        batch, size = [examples[index] for index in indices], base.sizes[step % len(base.sizes)]
        pixels = torch.from_numpy(np.stack([view(example, size, random) for example in batch]))
        with mixed_precision(CPU):
            logits, *maps = network(((pixels - mean) / std).permute(0, 3, 1, 2))
            exits = [
                branch(avg_pool2d(maps[tap], pool_side(base.taps[tap]))) for tap, branch in branches.items()
            ]
        labels = torch.tensor([example.label for example in batch])
        torch.autograd.backward(joint_loss([logits.flatten(1).float(), *exits], labels))
        nn.utils.clip_grad_norm_(together.parameters(), MAX_GRADIENT_NORM, error_if_nonfinite=True)
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * rate_factor(step, step / steps)
        optimiser.step()
        optimiser.zero_grad()
    together.eval()
    network.write_back()
