import argparse
import math
from pathlib import Path

from ..data import hold_out, read_data, read_labelled
from ..networks import NAMES, network_class
from . import Commands, add_data, add_threads, amount, positive


def share(text: str) -> float:
    if not 0 < float(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and 1")
    return float(text)


def run(args: argparse.Namespace) -> None:
    import torch
    from safetensors import SafetensorError

    from ..esno import Run
    from ..export import export, labels_of, start_from
    from ..pruning import storage_report

    kind = network_class(args.network)
    if math.inf in (args.minutes, args.exit_minutes) and math.isinf(kind.RECIPE.steps):
        raise ValueError(
            f"the schedule of {args.network} follows the clock: give --minutes and --exit-minutes"
        )
    labels = labels_of(args.start) if args.start else None
    if args.labels:
        labels = list(read_data(args.data, "--labels", args.labels).labels)
    data = read_labelled(args.data, labels)
    torch.manual_seed(0)
    network = kind(data.labels, args.exits)
    if args.trunk or not (args.start and network.TRAINS_TRUNK):
        try:
            network.load_pretrained(args.trunk)
        except SafetensorError as error:
            raise ValueError(f"{args.trunk} is not this network's trunk: {error}") from None
    has_all_exits = args.start and start_from(network, args.start)

    training = Run(network, hold_out(data.samples, args.holdout)[0], args.run_folder, args.threads)
    if args.prune:
        training.prune(args.prune)
    if args.minutes:
        recipe = kind.TUNING_RECIPE if args.start else kind.RECIPE
        training.train_full_path(recipe, args.minutes, args.teacher)
    if args.exit_minutes:
        training.train_early_exits(kind.TUNING_RECIPE if has_all_exits else kind.RECIPE, args.exit_minutes)
    export(network, args.output)
    print(storage_report(args.output))


def add_parser(commands: Commands) -> None:
    parser = commands.add_parser("train", help="train an elastic network by ESNO's Algorithm 1, or resume")
    add = parser.add_argument
    add("network", choices=NAMES)
    add_data(parser)
    add("--run", dest="run_folder", type=Path, required=True, help="the folder for checkpoints")
    add("--output", type=Path, required=True, help="the ONNX file to write")
    add("--trunk", type=Path, help="the pretrained trunk's safetensors file")
    add("--exits", type=positive, nargs="+", help="candidate exits, from 1; the last is always built")
    add("--minutes", type=amount, default=math.inf, help="for the full path; 0 skips it")
    add("--exit-minutes", type=amount, default=math.inf, help="for the early exits; 0 skips them")
    add("--prune", type=share, nargs="?", const=0.3, metavar="RHO", help="prune this share first (0.3)")
    add("--teacher", type=Path, help="the default model, whose features the tiny trunk then learns")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--from", dest="start", type=Path, help="an earlier export to go on from")
    source.add_argument("--labels", type=Path, help="the classes, one a line; else the data set's own")
    add_threads(parser)
    parser.set_defaults(run=run)
