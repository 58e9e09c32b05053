import argparse
import math
from pathlib import Path

from . import Commands, add_threads, positive

EPOCHS = 8


def sizes(text: str) -> list[int]:
    return [positive(part) for part in text.split(",")]


def triple(text: str) -> tuple[float, ...]:
    numbers = tuple(float(part) for part in text.split(","))
    if len(numbers) not in (1, 3) or not all(map(math.isfinite, numbers)):
        raise argparse.ArgumentTypeError(f"{text} is not one number or three")
    return numbers * (3 // len(numbers))


def run(args: argparse.Namespace) -> None:
    import torch

    from ..flexdnn.adapt import adapt
    from ..flexdnn.base import read_base

    if args.output.is_dir():
        raise ValueError(f"{args.output} is a folder; --output names a file")
    torch.set_num_threads(args.threads)
    base = read_base(args.model, args.data, args.sizes, args.mean, args.std)
    adapt(base, args.data, args.held_out, args.output, args.epochs, args.tune_epochs)
    print(f"Next: offramp profile --model {args.output} --data {args.held_out} --output {args.output}")


def add_parser(commands: Commands) -> None:
    parser = commands.add_parser("flexdnn", help="give an ONNX classifier an exit after every convolution")
    parser.add_argument("--model", type=Path, required=True, help="the classifier")
    parser.add_argument("--data", type=Path, required=True, help="a folder of images for each class")
    parser.add_argument("--output", type=Path, required=True, help="the ONNX file to write")
    parser.add_argument(
        "--held-out", type=Path, required=True, help="a folder to make, of links to images that no exit saw"
    )
    parser.add_argument(
        "--sizes", type=sizes, default=[], help="input sides, as 96,160 (default: the model's)"
    )
    parser.add_argument("--epochs", type=positive, default=EPOCHS, help="with the base frozen (%(default)s)")
    parser.add_argument(
        "--tune-epochs", type=positive, default=0, help="then train the base too (default: no)"
    )
    for name in ("mean", "std"):
        parser.add_argument(f"--{name}", type=triple, help="as R,G,B from 0 to 255 (default: the model's)")
    add_threads(parser)
    parser.set_defaults(run=run)
