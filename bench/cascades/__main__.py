import argparse
from pathlib import Path

from printing import report_failure_of

from . import classifiers, gates


def prepare(args: argparse.Namespace) -> None:
    from .prepare import main  # Only this needs PyTorch.

    main(args.weights, args.imagenette, args.folder)


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(prog="bench/run-cascades", description="Measure cascades.")
    commands = root.add_subparsers(required=True, metavar="EXPERIMENT")
    places = argparse.ArgumentParser(add_help=False)
    places.add_argument("--imagenette", type=Path, required=True, help="the folder with train and val")
    places.add_argument("--folder", type=Path, required=True, help="for the models, which take 2.2 GB")

    training = commands.add_parser("prepare", parents=[places], help="train and profile the VGG-16s")
    training.add_argument(
        "--weights", type=Path, required=True, help="model.safetensors of timm/vgg16.tv_in1k"
    )
    training.set_defaults(run=prepare)

    comparing = commands.add_parser("classifiers", parents=[places], help="compare them")
    comparing.add_argument("--images", type=int, default=800, help="to time each on (%(default)s)")
    comparing.set_defaults(
        run=lambda args: classifiers.main(args.folder, args.imagenette, max(args.images, 2))
    )

    footage = commands.add_parser("gates", help="fit and measure a detector's gates on videos")
    footage.add_argument("videos", type=Path, nargs="+")
    footage.add_argument("--model", type=Path, required=True)
    footage.add_argument("--sizes", help="as for offramp profile")
    footage.set_defaults(run=lambda args: gates.main(args.model, args.videos, args.sizes))
    return root


def main() -> None:
    arguments = parser().parse_args()
    arguments.run(arguments)


report_failure_of(main)
