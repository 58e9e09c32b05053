import argparse
from pathlib import Path

from offramp_cli import PROGRAM, ROOT
from printing import report_failure_of

from . import queries, storing


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run-results", description="Measures the results log.")
    parser.add_argument("experiment", choices=["storing", "queries"])
    parser.add_argument("--model", type=Path, default=ROOT / "models/default.onnx")
    parser.add_argument(
        "--results", type=int, default=10_000_000, help="to query (default: 10 million, 2 GB)"
    )
    parser.add_argument(
        "--folder",
        type=Path,
        default=PROGRAM.parents[1] / "bench/log",
        help="on the disk to measure; the log that is queried stays there (default: build/bench/log)",
    )
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    if options.experiment == "storing":
        lines = storing.measure(options.model, options.folder)
    else:
        lines = queries.measure(options.model, options.folder, options.results)
    for line in lines:
        print(line, flush=True)


report_failure_of(main)
