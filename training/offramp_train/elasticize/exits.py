"""Where the exits go, and how large they are."""

import math
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
from torch import nn

from ..pyramid import Exit, Level
from .detector import Detector, Tap

STRIDES = (8, 16, 32)
# Shares of the model's MACs. Exits are spread between these two, and none taps later than the third.
FIRST_SHARE, LAST_SHARE, LATEST_SHARE = 0.15, 0.8, 0.85
# An exit whose finest level has width w costs about 35 w^2 MACs for each of that level's cells.
EXIT_SHARE, MACS_PER_SQUARED_WIDTH = 0.07, 35
WIDTHS = (16, 32, 48, 64)


def choose_taps(taps: Sequence[Tap], total_macs: int, count: int) -> list[Tap]:
    """The deepest tap of each exit, cheapest first. There are fewer than `count` if the model has no more."""
    # The map before a change of stride has all that its stage found.
    stage_ends = [
        tap for tap, after in zip_longest(taps, taps[1:]) if not after or after.stride != tap.stride
    ]
    left = [
        tap
        for tap in stage_ends
        if tap.stride in STRIDES and STRIDES[0] in tap.sources and tap.macs <= LATEST_SHARE * total_macs
    ]
    if not left:
        raise ValueError(f"the model has no map of stride {STRIDES[0]} early enough for an exit to save work")
    chosen = []
    for share in np.linspace(FIRST_SHARE, LAST_SHARE, min(count, len(left)) + 2)[1:-1]:
        chosen.append(left.pop(int(np.argmin([abs(tap.macs / total_macs - share) for tap in left]))))
    return sorted(chosen, key=lambda tap: tap.macs)


def levels_after(tap: Tap, width: int) -> tuple[Level, ...]:
    """A level that the model has not reached by then gets more layers of its own."""
    fine, middle, coarse = (tap.sources.get(stride) for stride in STRIDES)
    return (
        Level(fine, width, 0, 0, width // 2),
        Level(middle, 2 * width, 0 if middle else 1, 1, width // 2),
        Level(coarse, 4 * width, 0 if coarse else 1, 1, width, has_context=not coarse),
    )


def create_exits(detector: Detector, count: int) -> nn.ModuleDict:
    taps, total_macs = detector.find_taps(), detector.macs(0)
    macs_per_cell = total_macs * STRIDES[0] ** 2 / (detector.width * detector.height)
    wanted = math.sqrt(EXIT_SHARE * macs_per_cell / MACS_PER_SQUARED_WIDTH)
    width = min(WIDTHS, key=lambda width: abs(width - wanted))
    channels = {tap.name: tap.channels for tap in taps}
    return nn.ModuleDict(
        {
            f"exit{number}": Exit(levels_after(tap, width), channels, detector.class_count, STRIDES)
            for number, tap in enumerate(choose_taps(taps, total_macs, count), 1)
        }
    )


def taps_of(exits: nn.ModuleDict) -> list[str]:
    return list(dict.fromkeys(name for head in exits.values() for name in head.taps if name))
