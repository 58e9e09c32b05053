import argparse
from pathlib import Path

from ..data import hold_out, link_as_coco, read_labelled
from . import Commands, add_data


def run(args: argparse.Namespace) -> None:
    data = read_labelled(args.data)
    link_as_coco(hold_out(data.samples, args.holdout)[1], data.labels, args.output)


def add_parser(commands: Commands) -> None:
    parser = commands.add_parser("holdout", help="link the held-out images as a data set, to calibrate on")
    add_data(parser)
    parser.add_argument("--output", type=Path, required=True, help="the folder to make")
    parser.set_defaults(run=run)
