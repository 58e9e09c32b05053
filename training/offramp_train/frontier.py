"""Picks the set of exits with the best cost-accuracy frontier, which ESNO leaves to the designer."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple


class Row(NamedTuple):
    exit: int
    gmacs: float
    accuracy: float


def mean_accuracy(rows: Sequence[Row], exits: Sequence[int]) -> float:
    """The accuracy that these exits give for a budget, as a mean over budgets on a logarithmic scale.

    Budgets run from the cheapest of all rows to twice the dearest, so that the dearest counts too.
    """
    ordered = sorted(rows, key=lambda row: row.gmacs)
    ends = [*(row.gmacs for row in ordered[1:]), 2 * ordered[-1].gmacs]
    area = best = 0.0
    for row, end in zip(ordered, ends, strict=True):
        best = max(best, row.accuracy) if row.exit in exits else best
        area += best * math.log(end / row.gmacs)
    return area / math.log(ends[-1] / ordered[0].gmacs)


def choose_exits(
    rows: Sequence[Row], exit_bytes: Mapping[int, int], most_exits: float, most_bytes: float
) -> list[int]:
    """Tries every set that has the last exit. Of equally good sets, the smallest wins."""
    *early, last = sorted(exit_bytes)
    if exit_bytes[last] > most_bytes:
        raise ValueError(f"the full path alone takes {exit_bytes[last] / 1e6:.2f} MB")
    sets = (
        [*some, last]
        for count in range(int(min(most_exits, len(exit_bytes))))
        for some in combinations(early, count)
    )
    fitting = (exits for exits in sets if sum(exit_bytes[number] for number in exits) <= most_bytes)
    return max(fitting, key=lambda exits: mean_accuracy(rows, exits))
