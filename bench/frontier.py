"""Plots profiled models' accuracy against cost, beside the five paths of the ESNO paper."""

import argparse
from pathlib import Path

import offramp_cli
from matplotlib.figure import Figure

# GMAC and VOC07 test mAP, from Table 2 of Hector et al., 2021.
PAPER = ((28.46, 70.00), (29.31, 74.29), (30.17, 75.53), (31.02, 75.90), (31.40, 77.49))
TICKS = (0.03, 0.1, 0.3, 1, 3, 10, 30)


def unbeaten(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    front: list[tuple[float, float]] = []
    for point in sorted(points, key=lambda point: (point[0], -point[1])):
        if not front or point[1] > front[-1][1]:
            front.append(point)
    return front


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+", help="files profiled with VOC07 test as --test")
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()

    figure = Figure(figsize=(7.5, 4.4), layout="constrained")
    axes = figure.subplots()
    for model in args.models:
        paths = offramp_cli.report("inspect", "--model", model)["paths"]
        points = [(path["gmacs"], 100 * path["accuracy"]) for path in paths if path["precision"] == "int8"]
        (line,) = axes.plot(*zip(*unbeaten(points), strict=True), "o-", markersize=4, label=model.stem)
        axes.plot(*zip(*points, strict=True), ".", color=line.get_color(), alpha=0.3)
    axes.plot(*zip(*PAPER, strict=True), "s-", color="black", markersize=4, label="ESNO paper, SSD300")
    axes.set_xscale("log")
    axes.set_xticks(TICKS, [f"{tick:g}" for tick in TICKS])
    axes.minorticks_off()
    axes.set_xlabel("Mean GMAC for an image")
    axes.set_ylabel("VOC07 test mAP")
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(args.output, dpi=130)


if __name__ == "__main__":
    main()
