import argparse
import hashlib
import tempfile
from pathlib import Path

from ..data import read_data
from ..elasticize.detector import Detector
from . import Commands, add_threads, amount, positive

LABELLING_SHARE = 0.25  # Of the time for training.
LEAST_LABELLING_SECONDS = 60


def checkpoint_path(args: argparse.Namespace) -> Path:
    """Its name follows from the model, data and options, so that only the same job resumes from it."""
    with args.model.open("rb") as file:
        job = hashlib.file_digest(file, "sha256")
    job.update(repr((args.data.resolve(), args.unlabelled, args.exits)).encode())
    output: Path = args.output
    return output.with_name(f"{output.stem}-{job.hexdigest()[:8]}.pt")


def run(args: argparse.Namespace) -> None:
    import torch

    from ..elasticize.exits import create_exits
    from ..elasticize.fit import fit
    from ..elasticize.graft import write_with_exits
    from ..elasticize.teacher import label

    if args.output.is_dir():
        raise ValueError(f"{args.output} is a folder; --output names the file to write")
    # One thread runs the detector while the others train.
    torch.set_num_threads(max(1, args.threads - 1))
    torch.manual_seed(0)
    with Detector(args.model) as detector:
        if not detector.is_detector:
            raise ValueError(f"{args.model} is a classifier, and this adds exits to detectors")
        if detector.exit_count > 1:
            raise ValueError(f"{args.model} has {detector.exit_count} exits already")
        exits = create_exits(detector, args.exits)
        # What would stop the file from being written should do so before the training.
        args.output.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=args.output.parent) as folder:
            write_with_exits(args.model, exits, Path(folder) / args.output.name)
        data = read_data(args.data, "--model", args.model, *["--unlabelled"] * args.unlabelled)
        seconds = max(LEAST_LABELLING_SECONDS, LABELLING_SHARE * 60 * args.minutes)
        samples = label(data, detector, args.threads, seconds)

    checkpoint = checkpoint_path(args)
    fit(exits, args.model, samples, checkpoint, args.minutes)
    write_with_exits(args.model, exits, args.output)
    checkpoint.unlink()
    with Detector(args.output) as elastic:
        costs = ", ".join(f"{elastic.macs(index) / 1e9:.3f}" for index in range(elastic.exit_count))
    print(f"{args.output} learned from {len(samples)} images. GMAC of its exits, as exported: {costs}.")
    print("Next, `offramp profile` measures each path, and calibrates int8.")


def add_parser(commands: Commands) -> None:
    parser = commands.add_parser("elasticize", help="add early exits to your own detector")
    add = parser.add_argument
    add("model", type=Path, help="an ONNX detector that Offramp runs")
    add("--data", type=Path, required=True, help="a folder of images, or a VOC, COCO or YOLO data set")
    add("--output", type=Path, required=True, help="the ONNX file to write")
    add("--exits", type=positive, default=3, help="how many to add at most (%(default)s)")
    add("--minutes", type=amount, default=20, help="for training (%(default)s)")
    add("--unlabelled", action="store_true", help="ignore any labels, and learn from the model's own boxes")
    add_threads(parser)
    parser.set_defaults(run=run)
