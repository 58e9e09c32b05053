"""Global L1 pruning of a network's convolutions, and what it saves."""

import gzip
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from .layers import NormalisedConv


def filters_of(network: nn.Module) -> list[tuple[Tensor, Tensor]]:
    """Each convolution's weight, and its magnitudes as exported, which normalisation cannot rescale."""
    filters: list[tuple[Tensor, Tensor]] = []
    for module in network.modules():
        if isinstance(module, NormalisedConv):
            filters.append((module.matrix, module.folded()[0].permute(0, 2, 3, 1).flatten(1).abs()))
        elif isinstance(module, nn.Conv2d):
            filters.append((module.weight, module.weight.abs()))
    # A layer whose gain starts at 0 has not shown which of its weights matter.
    return [(weight, sizes if sizes.any() else weight.abs()) for weight, sizes in filters]


@torch.no_grad()
def prune(network: nn.Module, share: float) -> list[tuple[Tensor, Tensor]]:
    """Zeroes the smallest `share` of all filter weights. Returns each weight with where it was pruned."""
    filters = filters_of(network)
    magnitudes = torch.cat([sizes.flatten() for _, sizes in filters])
    threshold = magnitudes.kthvalue(max(1, round(share * len(magnitudes)))).values
    masks = [(weight, sizes <= threshold) for weight, sizes in filters]
    for weight, pruned in masks:
        weight.masked_fill_(pruned, 0)
    return masks


def storage_report(model: Path) -> str:
    stored = onnx.load(model, load_external_data=False).graph.initializer
    weights = [numpy_helper.to_array(tensor) for tensor in stored if not tensor.external_data]
    data = model.read_bytes()
    return (
        f"{model}: {sum(map(np.count_nonzero, weights)):,} of {sum(weight.size for weight in weights):,} "
        f"parameters are not zero; {len(data):,} bytes, {len(gzip.compress(data)):,} with gzip"
    )
