import argparse
import json
import os
import sys
from pathlib import Path

from offramp_cli import ROOT
from printing import report_failure_of

from . import ceilings, overload, plot, table
from .rig import Rig

EXPERIMENTS = {
    experiment.__name__: experiment
    for experiment in (
        overload.steady,
        overload.sweep,
        overload.priority,
        overload.neighbour,
        ceilings.cores,
        ceilings.watts,
        ceilings.battery,
        ceilings.idle,
        ceilings.decision,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="bench/run-load",
        description="Starts nodes on loopback, loads them, and prints a table of what held.",
        epilog="experiments:\n"
        + "".join(f"  {name:10} {run.__doc__}\n" for name, run in EXPERIMENTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("experiments", nargs="*", metavar="EXPERIMENT", help="default: all")
    parser.add_argument("--data", type=Path, required=True, help="a VOC folder, whose test set is sent")
    parser.add_argument("--model", type=Path, default=ROOT / "models/default.onnx", help="a profiled model")
    parser.add_argument("--photos", type=int, default=1000, help="how many to use (default: 1000)")
    parser.add_argument("--cores", type=int, default=1, help="for the node; the generator has the others")
    parser.add_argument("--plot", type=Path, help="where to draw the sweep")
    parser.add_argument("--json", type=Path, help="where to write every figure")
    options = parser.parse_args()
    if unknown := set(options.experiments) - set(EXPERIMENTS):
        parser.error(f"there is no experiment {min(unknown)}; there are {', '.join(EXPERIMENTS)}")

    rig = Rig(options.model, options.data, options.photos, sorted(os.sched_getaffinity(0))[: options.cores])
    reports = {}
    for name in options.experiments or EXPERIMENTS:
        print(f"Running {name}", file=sys.stderr)
        reports[name] = EXPERIMENTS[name](rig)
    print(table.markdown(rig.best, reports))
    if options.json:
        options.json.write_text(json.dumps(reports, indent=1))
    if options.plot and "sweep" in reports:
        plot.draw(reports["sweep"], options.plot)


report_failure_of(main)
