"""The offramp-train command. PyTorch is imported only by the subcommands that need it."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from . import voc
from .frames import NMS_IOU, SERVED_SIZES


def run_holdout(args: argparse.Namespace) -> None:
    voc.link_as_test_set(voc.read_trainval(args.data, args.holdout)[1], args.output)


def run_train(args: argparse.Namespace) -> None:
    samples, _ = voc.read_trainval(args.data, args.holdout)
    from .train import train

    train(samples, args.trunk, args.checkpoint, args.minutes, args.threads)


def run_validate(args: argparse.Namespace) -> None:
    _, samples = voc.read_trainval(args.data, args.holdout)
    import torch

    from .train import load_averaged_heads
    from .trunk import best_device, trunk_runner
    from .validate import accuracy_of_exits

    torch.set_num_threads(args.threads)
    heads = load_averaged_heads(args.checkpoint).to(best_device())
    run_trunk = trunk_runner(args.trunk, best_device(), args.threads, calibration=())
    for size in args.sizes:
        accuracies = accuracy_of_exits(heads, run_trunk, samples, size, args.nms_iou)
        cells = (f"exit{number} {100 * accuracy:4.1f}" for number, accuracy in enumerate(accuracies, 1))
        print(f"{size:3} px", *cells, sep="   ", flush=True)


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
    compute = argparse.ArgumentParser(add_help=False, parents=[data, model])
    compute.add_argument("--threads", type=positive, default=os.cpu_count() or 1)

    root = argparse.ArgumentParser(prog="offramp-train", description="Train the exits of an Offramp model.")
    commands = root.add_subparsers(required=True, metavar="COMMAND")

    holdout = commands.add_parser(
        "holdout", parents=[data], help="link the held-out images as a VOC test set"
    )
    holdout.add_argument("--output", type=Path, required=True, help="the folder to make")
    holdout.set_defaults(run=run_holdout)

    train = commands.add_parser("train", parents=[compute], help="train, or resume if the checkpoint exists")
    train.add_argument("--minutes", type=float, required=True, help="time for what is left of the schedule")
    train.set_defaults(run=run_train)

    validate = commands.add_parser("validate", parents=[compute], help="print mAP on the held-out images")
    validate.add_argument(
        "--sizes", type=positive, nargs="+", default=SERVED_SIZES, help="long sides, in pixels"
    )
    validate.add_argument("--nms-iou", type=float, default=NMS_IOU)
    validate.set_defaults(run=run_validate)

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
