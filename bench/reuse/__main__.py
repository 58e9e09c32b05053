"""Measures reuse on video, and prints the tables of docs/reuse.md."""

import argparse
import tempfile
from pathlib import Path

from offramp_cli import ROOT
from printing import print_headings, report_failure_of

from . import budget, savings, scenes, tiles


def measure_savings(arguments: argparse.Namespace) -> None:
    options = ["--model", arguments.model, "--path", arguments.path]
    print_headings(*savings.HEADINGS)
    for name in arguments.scenes if arguments.pets else []:
        pets = arguments.pets / "video.mp4"
        if name == "pets":
            savings.measure("PETS 2009", pets, options, arguments.runs, arguments.pets / "gt.txt")
            continue
        with tempfile.TemporaryDirectory() as folder:
            savings.measure(name, scenes.compose(name, pets, Path(folder)), options, arguments.runs)
    for video in arguments.videos:
        savings.measure(video.name, video, options, arguments.runs)


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(prog="bench/run-reuse", description=__doc__)
    commands = root.add_subparsers(required=True, metavar="EXPERIMENT")
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--model", type=Path, default=ROOT / "models/default.onnx")

    saving = commands.add_parser("savings", parents=[common], help="against --every-frame, on one path")
    saving.add_argument("videos", type=Path, nargs="*")
    saving.add_argument("--path", required=True)
    saving.add_argument(
        "--pets", type=Path, help="a folder with PETS09-S2L1 as video.mp4, and MOT15's gt.txt"
    )
    names = ["pets", *scenes.FILTERS]
    saving.add_argument("--scenes", nargs="+", choices=names, default=names, help="to take from --pets")
    saving.add_argument("--runs", type=int, choices=range(1, 10), default=1, metavar="N", help="of each side")
    saving.set_defaults(run=measure_savings)

    paths = commands.add_parser("budget", parents=[common], help="a stream's paths under max_cpu_cores")
    paths.add_argument("video", type=Path)
    paths.add_argument("--cores", type=float, default=0.1)
    paths.add_argument("--seconds", type=float, default=25, help="of each side")
    paths.set_defaults(run=lambda args: budget.measure(args.model, args.video, args.cores, args.seconds))

    tiling = commands.add_parser("tiles", parents=[common], help="small people in a large frame")
    tiling.add_argument("--pets", type=Path, required=True, help="as for savings")
    tiling.set_defaults(run=lambda args: tiles.measure(args.model, args.pets))
    return root


def main() -> None:
    arguments = parser().parse_args()
    arguments.run(arguments)


report_failure_of(main)
