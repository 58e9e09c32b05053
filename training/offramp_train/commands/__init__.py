"""The subcommands, each with an `add_parser`, and the options that they share."""

import argparse
import math
import os
from pathlib import Path
from typing import TypeAlias

from ..data import HOLDOUT_IMAGES

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def positive(text: str) -> int:
    if int(text) <= 0:
        raise argparse.ArgumentTypeError(f"{text} is not above 0")
    return int(text)


def amount(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not a number from 0 up")
    return float(text)


def add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, required=True, help="a VOC, COCO or YOLO data set")
    parser.add_argument(
        "--holdout", type=positive, default=HOLDOUT_IMAGES, help="images kept out of training (%(default)s)"
    )


def add_threads(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threads", type=positive, default=len(os.sched_getaffinity(0)))
