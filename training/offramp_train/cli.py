"""The offramp-train command. PyTorch is imported only by the subcommands that need it."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from . import voc


def run_holdout(args: argparse.Namespace) -> None:
    voc.link_as_test_set(voc.read_trainval(args.data, args.holdout)[1], args.output)


def run_train(args: argparse.Namespace) -> None:
    samples, _ = voc.read_trainval(args.data, args.holdout)
    from .train import train

    train(samples, args.trunk, args.checkpoint, args.minutes, args.threads)


def run_export(args: argparse.Namespace) -> None:
    from .export import export
    from .train import load_averaged_heads

    export(load_averaged_heads(args.checkpoint), args.trunk, args.output)


def positive(text: str) -> int:
    if int(text) <= 0:
        raise argparse.ArgumentTypeError(f"{text} is not above 0")
    return int(text)


def parser() -> argparse.ArgumentParser:
    data = argparse.ArgumentParser(add_help=False)
    data.add_argument("--data", type=Path, required=True, help="a VOC folder with a trainval list")
    data.add_argument(
        "--holdout", type=positive, default=voc.HOLDOUT_IMAGES, help="images kept out of training"
    )
    model = argparse.ArgumentParser(add_help=False)
    model.add_argument("--trunk", type=Path, required=True, help="the safetensors file of detr-resnet-50")
    model.add_argument("--checkpoint", type=Path, required=True, help="the file that holds a run's state")

    root = argparse.ArgumentParser(prog="offramp-train", description="Train the exits of an Offramp model.")
    commands = root.add_subparsers(required=True, metavar="COMMAND")

    holdout = commands.add_parser(
        "holdout", parents=[data], help="link the held-out images as a VOC test set"
    )
    holdout.add_argument("--output", type=Path, required=True, help="the folder to make")
    holdout.set_defaults(run=run_holdout)

    train = commands.add_parser(
        "train", parents=[data, model], help="train, or resume if the checkpoint exists"
    )
    train.add_argument("--minutes", type=float, required=True, help="time for what is left of the schedule")
    train.add_argument("--threads", type=positive, default=len(os.sched_getaffinity(0)))
    train.set_defaults(run=run_train)

    export = commands.add_parser("export", parents=[model], help="write a checkpoint as ONNX")
    export.add_argument("--output", type=Path, required=True, help="the ONNX file to write")
    export.set_defaults(run=run_export)
    return root


def main(argv: Sequence[str] | None = None) -> None:
    args = parser().parse_args(argv)
    try:
        args.run(args)
    except (OSError, ValueError) as error:
        sys.exit(f"offramp-train: {error}")
