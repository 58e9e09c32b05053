import argparse
import json
from pathlib import Path

from offramp_cli import ROOT
from printing import report_failure_of

from . import convergence, sharing


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="bench/run-fleet", description="Measures offrampctl, and prints JSON."
    )
    experiments = parser.add_subparsers(dest="experiment", required=True)
    converge = experiments.add_parser("converge", help="apply and --watch, on nodes in network namespaces")
    converge.add_argument("--nodes", type=int, choices=range(3, 251), metavar="N", default=50)
    converge.add_argument("--model", type=Path, default=ROOT / "models/tiny.onnx")
    converge.add_argument("watch_options", nargs="*", metavar="-- OPTION", help="for apply --watch")
    allocate = experiments.add_parser("allocate", help="the time and the gain on 10,000 simulated nodes")
    share = experiments.add_parser("share", help="the gain on four real nodes under load")
    share.add_argument("--totals", type=float, nargs="+", default=[1.0, 1.5, 2.5], metavar="WATTS")
    for experiment in (allocate, share):
        experiment.add_argument("--model", type=Path, default=ROOT / "models/default.onnx")
    options = parser.parse_args()
    if options.experiment == "converge":
        figures = convergence.measure(options.model, options.nodes, options.watch_options)
    elif options.experiment == "allocate":
        figures = sharing.simulated(options.model)
    else:
        figures = sharing.real(options.model, options.totals)
    print(json.dumps(figures, indent=2))


report_failure_of(main)
