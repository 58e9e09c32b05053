"""Measures a node that watches simulated cameras on loopback, and prints the tables of docs/cameras.md."""

import argparse
import tempfile
from pathlib import Path

from offramp_cli import ROOT
from printing import report_failure_of

from . import capacity, freshness
from .simulated import MEDIAMTX


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run-cameras", description=__doc__)
    parser.add_argument("experiment", choices=["capacity", "freshness"])
    parser.add_argument("--model", type=Path, default=ROOT / "models/default.onnx")
    parser.add_argument("--seconds", type=float, default=10, help="of each measurement")
    parser.add_argument(
        "--cameras",
        type=int,
        nargs="+",
        default=[1, *range(8, 129, 4)],
        help="for capacity: the numbers to try, until one is not carried",
    )
    parser.add_argument("--video", type=Path, help="for capacity: footage from your own camera")
    parser.add_argument("--skip-deblocking", action="store_true", help="for capacity")
    parser.add_argument("--reuse", action="store_true", help="for capacity: leave every_frame off")
    arguments = parser.parse_args()
    if not MEDIAMTX:
        parser.error("mediamtx is not installed")
    with tempfile.TemporaryDirectory() as folder:
        if arguments.experiment == "capacity":
            capacity.measure(
                arguments.model,
                Path(folder),
                arguments.seconds,
                arguments.cameras,
                arguments.video,
                {"skip_deblocking": arguments.skip_deblocking, "every_frame": not arguments.reuse},
            )
        else:
            freshness.measure(arguments.model, Path(folder), arguments.seconds)


report_failure_of(main)
