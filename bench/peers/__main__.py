"""Times Offramp and its peers in turns, and prints the ratio to the fastest peer."""

import argparse
import dataclasses
import functools
import itertools
import json
import os
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

from offramp_cli import OfframpError

from peers import contest, table
from peers.contenders import Cell
from peers.subject import PHOTO_COUNT, Subject, choose_photos


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("bench/run", description=__doc__)

    def add_filter(name: str, choices: list[str]) -> None:
        parser.add_argument(name, nargs="+", choices=choices, default=choices, help="default: all")

    parser.add_argument("models", nargs="+", type=Path, help="ONNX files; those with no profile get one")
    parser.add_argument(
        "--photos",
        type=Path,
        required=True,
        help=f"a folder to calibrate on, of which {PHOTO_COUNT} are timed",
    )
    parser.add_argument("--test", type=Path, help="a labelled data set, for the accuracy of the timed files")
    add_filter("--precisions", ["fp32", "bf16", "int8"])
    add_filter("--isa", ["native", "avx2"])
    add_filter("--peers", list(contest.SETTINGS))
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2], help="default: 1 2")
    parser.add_argument("--rounds", type=int, default=5, help="turns for each contender (default: 5)")
    parser.add_argument("--seconds", type=float, default=0.3, help="the least for a turn (default: 0.3)")
    parser.add_argument("--json", type=Path, help="also write every figure and chosen setting to this file")
    arguments = parser.parse_args()
    cores = len(os.sched_getaffinity(0))
    if not all(1 <= threads <= cores for threads in arguments.threads):
        parser.error(f"--threads must be from 1 to {cores}, the cores that this process may use")
    if arguments.rounds < 1 or not arguments.seconds > 0:
        parser.error("--rounds and --seconds must be above 0")
    return arguments


def measure(subject: Subject, arguments: argparse.Namespace) -> Iterator[contest.Result]:
    accuracy = functools.cache(subject.accuracy)
    for isa, precision, threads in itertools.product(arguments.isa, arguments.precisions, arguments.threads):
        cell = Cell(precision, threads, isa == "avx2")
        if contest.is_possible(cell):
            result = contest.hold(subject, cell, arguments.peers, arguments.rounds, arguments.seconds)
            result.accuracy = accuracy(arguments.test, precision) if arguments.test else None
            yield result


def main() -> None:
    arguments = parse_arguments()
    # Peers are stopped between turns, so only a tidy exit ends them.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    photos = choose_photos(arguments.photos)
    results, refusals = [], []
    print(table.header(), flush=True)
    for model in arguments.models:
        try:
            for result in measure(Subject(model, arguments.photos, photos), arguments):
                print(table.row(result), flush=True)
                results.append(result)
        except OfframpError as error:
            refusals.append(f"{model}: {error}")
    print(f"\n{table.notes(results)}")
    if arguments.json:
        arguments.json.write_text(json.dumps([dataclasses.asdict(result) for result in results], indent=1))
    if refusals:
        raise SystemExit("\n".join(refusals))


if __name__ == "__main__":
    main()
