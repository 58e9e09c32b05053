"""A table of costs by size, and the judgement of how each row grows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from printing import print_headings, print_row

# Caches stop fitting as a job grows, and timings are noisy, so only a clear rise counts.
MOST_GROWTH = 1.5


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    wall_seconds: float
    peak_megabytes: float
    units: float = 1

    @property
    def each(self) -> float:
        return self.cpu_seconds / self.units


# It gives None for a size that is past a stated limit.
Row = Callable[[int], Cost | None]


def short(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:#.3g}" if number >= 1 else f"{number:.2f}"


@dataclass(frozen=True)
class Table:
    title: str
    unit: str  # Such as "ms a frame" or "µs a result".
    sizes: Sequence[int]
    heading: Callable[[int], str]
    rows: Mapping[str, Row]
    job: Callable[[int], float] = lambda _: 1  # How the work in one unit grows with the size.
    has_flat_memory: bool = False
    shows_cores: bool = False

    def growth(self, costs: Mapping[int, Cost]) -> float:
        """The worst step from one size to the next, in cost for the same amount of work."""
        rates = [cost.each / self.job(size) for size, cost in costs.items()]
        return max(later / earlier for earlier, later in pairwise(rates))

    def faults(self, costs: Mapping[int, Cost]) -> list[str]:
        *_, usual, large = costs.values()
        swells = self.has_flat_memory and large.peak_megabytes > MOST_GROWTH * usual.peak_megabytes
        return ["time"] * (self.growth(costs) > MOST_GROWTH) + ["memory"] * swells

    def measure(self, row: str) -> dict[int, Cost]:
        """A row that would be flagged is measured again, and the lesser cost of each size counts."""
        costs = {size: cost for size in self.sizes if (cost := self.rows[row](size))}
        for size in costs if self.faults(costs) else ():
            costs[size] = min(costs[size], self.rows[row](size) or costs[size], key=lambda cost: cost.each)
        return costs

    def cell(self, cost: Cost | None) -> str:
        scale = 1e6 if self.unit.startswith("µs") else 1e3
        return f"{short(cost.each * scale)} ({cost.peak_megabytes:.0f})" if cost else "past a limit"

    def print(self, rows: Sequence[str]) -> list[str]:
        """Measures the rows as it goes, and returns those that grow too fast."""
        headings = [*map(self.heading, self.sizes), *["Cores"] * self.shows_cores, "Growth"]
        print(f"### {self.title}\n")
        print_headings(f"CPU {self.unit} (peak MB)", *headings, numeric=True)
        flagged = []
        for row in rows:
            costs = self.measure(row)
            cells = [self.cell(costs.get(size)) for size in self.sizes]
            if self.shows_cores:
                largest = costs[max(costs)]
                cells.append(f"{largest.cpu_seconds / largest.wall_seconds:.1f}")
            faults = " and ".join(self.faults(costs))
            cells.append(f"{self.growth(costs):.2f}" + (f" **{faults}**" if faults else ""))
            print_row(row, *cells)
            flagged += [f"{self.title}: {row} ({faults})"] if faults else []
        print()
        return flagged
