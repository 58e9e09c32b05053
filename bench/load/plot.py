"""On-time mAP against load."""

from pathlib import Path

from matplotlib.figure import Figure

from .overload import CONTROLLER, LOADS
from .rig import DEADLINE_MS, Report


def draw(sweep: Report, file: Path) -> None:
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for name in dict.fromkeys(point["name"] for point in sweep["points"]):
        maps = [100 * point["map"] for point in sweep["points"] if point["name"] == name]
        if name == CONTROLLER:
            axes.plot(LOADS, maps, "o-", label="Offramp's controller", color="black", linewidth=2.5, zorder=3)
        else:
            axes.plot(LOADS, maps, ".--", label=name, linewidth=1.2)
    axes.set_xscale("log")
    axes.set_xticks(LOADS, [f"{load:g}x" for load in LOADS])
    axes.minorticks_off()
    axes.set_ylim(bottom=0)
    axes.set_xlabel("Load, as a multiple of what the best path can carry")
    axes.set_ylabel(f"mAP within {DEADLINE_MS} ms")
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower left")
    figure.savefig(file, dpi=130)
