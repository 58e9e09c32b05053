"""Trains and profiles the three adaptive VGG-16s that `classifiers` compares."""

import dataclasses
from pathlib import Path

import torch
from offramp_cli import run
from offramp_train.flexdnn import adapt
from offramp_train.flexdnn.base import read_base
from offramp_train.flexdnn.export import to_onnx
from offramp_train.flexdnn.search import train
from offramp_train.model_file import save

from . import vgg16
from .branchynet import PlainBranch, evenly_spaced

SIZES = (96, 128, 160, 224)
EPOCHS = 8


def profile(model: Path, output: Path, imagenette: Path, *options: object) -> None:
    data = ("--data", model.parent / "held-out", "--test", imagenette / "val")
    print(run("profile", "--model", model, *data, "--output", output, "--precisions", "int8", *options))


def main(weights: Path, imagenette: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    vgg16.write(weights, folder / "vgg16.onnx")
    base = read_base(folder / "vgg16.onnx", imagenette, SIZES, None, None)
    lesson = adapt.prepare(base, imagenette, folder / "held-out", torch.get_num_threads())
    save(to_onnx(base, adapt.searched_branches(base, lesson, EPOCHS)), folder / "adaptive.onnx")

    plain = adapt.new_branches(
        PlainBranch, evenly_spaced(len(base.taps)), lesson.training[-1], len(base.labels)
    )
    train(plain, lesson.training[-1:], EPOCHS)
    save(to_onnx(dataclasses.replace(base, sizes=[vgg16.SIZE]), plain), folder / "branchynet.onnx")

    profile(folder / "adaptive.onnx", folder / "exits-alone.onnx", imagenette, "--sizes", vgg16.SIZE)
    for name in ("adaptive.onnx", "branchynet.onnx"):
        profile(folder / name, folder / name, imagenette)
