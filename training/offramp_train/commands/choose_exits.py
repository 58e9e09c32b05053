import argparse
import json
import math
import shutil
from pathlib import Path

from ..data import hold_out, link_as_coco, read_labelled
from ..frontier import Row, choose_exits, mean_accuracy
from ..networks import NAMES, network_class
from ..offramp_cli import offramp
from . import Commands, add_data, add_threads, amount, positive

BYTES_PER_WEIGHT = 2


def run(args: argparse.Namespace) -> None:
    import torch

    from ..esno import Run
    from ..export import export, labels_of, start_from
    from ..networks.default import TRUNK_FILE

    kind = network_class(args.network)
    data = read_labelled(args.data, labels_of(args.start))
    samples, held = hold_out(data.samples, args.holdout)
    torch.manual_seed(0)
    network = kind(data.labels, range(1, kind.CANDIDATES + 1))
    if not network.TRAINS_TRUNK:
        network.load_pretrained(args.start.parent / TRUNK_FILE)
    # Stored early exits would have a head start on the others.
    start_from(network, args.start, early_exits=False)
    Run(network, samples, args.run_folder, args.threads).train_early_exits(kind.RECIPE, args.minutes)

    trial, holdout = args.run_folder / "trial.onnx", args.run_folder / "holdout"
    export(network, trial)
    if not network.TRAINS_TRUNK:
        shutil.copyfile(args.start.parent / TRUNK_FILE, args.run_folder / TRUNK_FILE)
    link_as_coco(held, data.labels, holdout)
    offramp("profile", "--model", trial, "--data", holdout, "--output", trial, "--precisions", "int8")
    paths = json.loads(offramp("inspect", "--model", trial, "--json"))["paths"]
    rows = [Row(path["exit"], path["gmacs"], path["accuracy"]) for path in paths]

    def stored_bytes(module: torch.nn.Module) -> int:
        return BYTES_PER_WEIGHT * sum(parameter.numel() for parameter in module.parameters())

    exit_bytes = dict(zip(network.exits, map(stored_bytes, network.heads.values()), strict=True))
    exit_bytes[kind.CANDIDATES] += stored_bytes(network.trunk)
    chosen = choose_exits(rows, exit_bytes, args.count, args.megabytes * 1e6)
    print("exit      MB  best mAP  at GMAC")
    for number, size in exit_bytes.items():
        best = max((row for row in rows if row.exit == number), key=lambda row: row.accuracy)
        print(f"{number:4}  {size / 1e6:6.2f}  {100 * best.accuracy:8.1f}  {best.gmacs:7.2f}")
    print(f"The mean mAP over budgets is {100 * mean_accuracy(rows, chosen):.1f} with")
    print("--exits", *chosen)


def add_parser(commands: Commands) -> None:
    parser = commands.add_parser(
        "choose-exits", help="try every candidate exit briefly, and pick the best set"
    )
    add = parser.add_argument
    add("network", choices=NAMES)
    add_data(parser)
    add("--from", dest="start", type=Path, required=True, help="an export whose full path is trained")
    add("--run", dest="run_folder", type=Path, required=True, help="the folder for the trial")
    add("--minutes", type=amount, default=10, help="for training all candidates (%(default)s)")
    add("--count", type=positive, default=math.inf, help="the most exits, the last included")
    add("--megabytes", type=amount, default=math.inf, help="the most that all weights may take in fp16")
    add_threads(parser)
    parser.set_defaults(run=run)
