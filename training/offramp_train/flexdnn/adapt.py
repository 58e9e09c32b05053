"""From a classifier and class folders to a model with a branch after every convolution."""

import json
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from ..frozen import openvino_runner
from ..model_file import save
from ..offramp_cli import offramp
from .base import Base
from .branch import Branch
from .export import to_onnx
from .features import Features, extract, first_pool
from .graph import cut
from .images import Example, link_as_class_folders, read_examples, split_off, view
from .search import Branches, prune, train
from .tune import trainable, tune

# Of all the images, for `offramp profile` to fit thresholds on; and of the rest, to judge the search.
HELD_OUT_SHARE = 0.2
SEARCH_SHARE = 0.1
LEAST_IMAGES = 50
CALIBRATION_IMAGES = 32
SCALE_IMAGES = 256
CHECKED_IMAGES = 100


@dataclass(frozen=True)
class Lesson:
    examples: list[Example]
    training: list[Features]
    judging: list[Features]


def check_base(base: Base, held_out: Path) -> None:
    """Wrong labels or normalisation would otherwise show only after all the training."""
    with tempfile.TemporaryDirectory(dir=held_out.parent) as folder:
        save(to_onnx(base, {}), Path(folder) / "base.onnx")
        arguments = ("--data", str(held_out), "--limit", str(CHECKED_IMAGES), "--json")
        report = json.loads(offramp("eval", "--model", Path(folder) / "base.onnx", *arguments))
    chance = 1 / len(base.labels)
    if report["accuracy"] < chance + (1 - chance) / 4:
        raise ValueError(
            f"the base is right on only {report['accuracy']:.0%} of {report['images']} images; "
            "check --mean, --std and the order of its classes"
        )


def prepare(base: Base, data: Path, held_out: Path, threads: int) -> Lesson:
    """Links the held-out images, and runs the trunk on the others."""
    examples = read_examples(data, base.labels)
    if len(examples) < LEAST_IMAGES:
        raise ValueError(f"{data} has {len(examples)} images, and exits need at least {LEAST_IMAGES}")
    examples, held = split_off(examples, HELD_OUT_SHARE)
    link_as_class_folders(held, held_out)
    check_base(base, held_out)
    training, judging = split_off(examples, SEARCH_SHARE)
    pools = [first_pool(tap) for tap in base.taps]
    calibration = training[:: max(1, len(training) // CALIBRATION_IMAGES)]
    trunk = openvino_runner(
        cut(base.model, [pool.output[0] for pool in pools], pools),
        [view(example, base.input["size"]) for example in calibration],
        threads,
        mean=base.input["mean"],
        std=base.input["std"],
    )
    random = np.random.default_rng(0)
    return Lesson(
        training, extract(trunk, training, base.sizes, random), extract(trunk, judging, base.sizes, None)
    )


def new_branches(kind: type[Branch], taps: Iterable[int], largest: Features, classes: int) -> Branches:
    views = torch.arange(0, len(largest.labels), max(1, len(largest.labels) // SCALE_IMAGES))
    return {tap: kind(largest.batch(tap, views).float(), classes) for tap in taps}


def searched_branches(base: Base, lesson: Lesson, epochs: int) -> Branches:
    torch.manual_seed(0)
    branches = new_branches(Branch, range(len(base.taps)), lesson.training[-1], len(base.labels))
    train(branches, lesson.training, epochs)
    rates = prune(branches, lesson.training, lesson.judging, epochs)
    print(f"{'exit':>4} {'layers':>6} {'exit rate':>9}  after")
    for tap, branch in branches.items():
        print(f"{tap + 1:4} {len(branch.layers):6} {rates[tap]:9.1%}  {base.taps[tap].name!a}")
    return branches


def adapt(base: Base, data: Path, held_out: Path, output: Path, epochs: int, tuning_epochs: int) -> None:
    # It comes first, so that a base which cannot be tuned is refused before any long work.
    network = trainable(base) if tuning_epochs else None
    lesson = prepare(base, data, held_out, torch.get_num_threads())
    branches = searched_branches(base, lesson, epochs)
    if network:
        tune(base, network, branches, lesson.examples, tuning_epochs)
    save(to_onnx(base, branches), output)
