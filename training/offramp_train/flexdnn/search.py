"""Training the branches together (Eq. 1), and the top-down search for each one's depth."""

import math
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from tqdm import tqdm

from ..devices import fastest_dtype, mixed_precision
from ..schedule import rate_factor
from .branch import Branch
from .features import Features

CPU = torch.device("cpu")
BATCH = 96
LEARNING_RATE = 6e-3
WEIGHT_DECAY = 0.2
# A batch has one size, and its statistics depend on that size. A served branch has one set for all sizes.
FREEZE_STATISTICS_FROM = 0.6
# A branch that has lost a layer recovers for this share of the first training.
RECOVERY_SHARE = 0.25
# Were no wrong answer allowed, one odd image would decide an exit rate.
WRONG_SHARE = 0.01
# A smaller drop in the exit rate is noise.
NOTICEABLE_DROP = 0.01

Branches = dict[int, Branch]  # By tap.


def joint_loss(logits: Iterable[Tensor], labels: Tensor) -> Tensor:
    """Eq. 1, with every weight 1. The base's logits are among the others unless it is frozen."""
    return torch.stack([nn.functional.cross_entropy(answer, labels) for answer in logits]).sum()


def confidence(logits: Tensor) -> Tensor:
    """Eq. 2."""
    entropy: Tensor = torch.special.entr(logits.softmax(1)).sum(1)
    return 1 - entropy / math.log(logits.shape[1])


def exit_rate(logits: Tensor, labels: Tensor) -> float:
    """The largest share of the answers, taken by falling confidence, in which nearly all are right."""
    wrong = (logits.argmax(1) != labels)[confidence(logits).argsort(descending=True)].cumsum(0)
    taken = torch.arange(1, len(labels) + 1)
    return float((taken * (wrong <= WRONG_SHARE * taken)).max()) / len(labels)


def answer(branches: Branches, features: Features, views: Tensor) -> list[Tensor]:
    dtype = fastest_dtype(CPU)
    with mixed_precision(CPU):
        return [branch(features.batch(tap, views).to(dtype)) for tap, branch in branches.items()]


@torch.no_grad()
def exit_rates(branches: Branches, held_out: Sequence[Features]) -> dict[int, float]:
    batches = [
        answer(branches, part, views)
        for part in held_out
        for views in torch.arange(len(part.labels)).split(BATCH)
    ]
    labels = torch.cat([part.labels for part in held_out])
    by_tap = zip(branches, zip(*batches, strict=True), strict=True)
    return {tap: exit_rate(torch.cat(logits), labels) for tap, logits in by_tap}


def shuffled_batches(training: Sequence[Features]) -> list[tuple[Features, Tensor]]:
    batches = [
        (part, views)
        for part in training
        for views in torch.randperm(len(part.labels)).tensor_split(math.ceil(len(part.labels) / BATCH))
        if len(views) > 1  # Batch normalisation needs two.
    ]
    return [batches[index] for index in torch.randperm(len(batches))]


def freeze_statistics(network: nn.Module) -> None:
    for module in network.modules():
        if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
            module.eval()


def train(branches: Branches, training: Sequence[Features], epochs: int) -> None:
    together = nn.ModuleList(branches.values()).train()
    named = dict(together.named_parameters())
    mixers = [named.pop(name) for name in list(named) if "pointwise" in name]
    optimisers: list[torch.optim.Optimizer] = [
        torch.optim.AdamW(named.values(), weight_decay=0.01, fused=True)
    ]
    if mixers:
        optimisers.append(torch.optim.Muon(mixers, 0, WEIGHT_DECAY, 0.9, adjust_lr_fn="match_rms_adamw"))
    batches = [batch for _ in range(epochs) for batch in shuffled_batches(training)]
    for step, (part, views) in enumerate(tqdm(batches, f"Training {len(branches)} branches", disable=None)):
        if step == math.ceil(FREEZE_STATISTICS_FROM * len(batches)):
            freeze_statistics(together)
        torch.autograd.backward(joint_loss(answer(branches, part, views), part.labels[views]))
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = LEARNING_RATE * rate_factor(step, step / len(batches))
            optimiser.step()
            optimiser.zero_grad()
    together.eval()


def prune(
    branches: Branches, training: Sequence[Features], held_out: Sequence[Features], epochs: int
) -> dict[int, float]:
    """Takes layers off each trained branch for as long as its exit rate holds, and returns the rates."""
    rates: dict[int, float] = exit_rates(branches, held_out)
    to_hold, shrinking = dict(rates), list(branches)
    while shrinking:
        trials = {tap: branches[tap].shallower() for tap in shrinking}
        train(trials, training, math.ceil(epochs * RECOVERY_SHARE))
        shrinking = []
        for tap, rate in exit_rates(trials, held_out).items():
            if rate < to_hold[tap] - NOTICEABLE_DROP:
                continue
            branches[tap], rates[tap], to_hold[tap] = trials[tap], rate, max(rate, to_hold[tap])
            if branches[tap].layers:
                shrinking.append(tap)
    return rates
