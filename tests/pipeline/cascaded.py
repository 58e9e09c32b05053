"""A classifier and frames in which it is known which are easy."""

import json

import numpy as np
import onnx
import squares
from onnx import helper
from PIL import Image
from programs import offramp, report

HARD_EVERY = 4


def graded_classifier(side=32, width=16, depth=4):
    """The class is a picture's strongest colour. The early exits take a trace of red for more than it is."""
    nodes, constants = [], {"mixing": squares.COLOURNESS.reshape(3, 3, 1, 1)}
    nodes.append(helper.make_node("Conv", ["x", "mixing"], ["map0"]))
    for layer in range(depth):
        weight = np.zeros((width, width if layer else 3, 3, 3))
        weight[:3, :3, 1, 1] = np.eye(3)
        constants[f"pass{layer}"] = weight
        nodes.append(
            helper.make_node("Conv", [f"map{layer}", f"pass{layer}"], [f"map{layer + 1}"], pads=[1] * 4)
        )
    for name, layer, bias in (("exit1", 0, 1), ("exit2", 1, 1), ("exit3", depth, 0)):
        constants[f"{name}.w"] = 8 * np.eye(3, width if layer else 3)
        constants[f"{name}.b"] = [bias, 0, 0]
        nodes += [
            helper.make_node("GlobalAveragePool", [f"map{layer}"], [f"{name}.means"]),
            helper.make_node("Flatten", [f"{name}.means"], [f"{name}.row"]),
            helper.make_node("Gemm", [f"{name}.row", f"{name}.w", f"{name}.b"], [name], transB=1),
        ]
    exits = ["exit1", "exit2", "exit3"]
    settings = {
        "head": "classifier",
        "labels": squares.LABELS,
        "input": {"mean": [0] * 3, "std": [255] * 3},
        "sizes": [side],
        "exits": [{"scores": name} for name in exits],
    }
    metadata = {"offramp.format": "1", "offramp.model": json.dumps(settings)}
    return squares.model_of(nodes, constants, [1, 3, side, side], exits, metadata)


def graded_picture(channel, strength):
    return Image.new("RGB", (40, 40), tuple(int(strength) * (channel == other) for other in range(3)))


def write_graded_images(folder, count, seed):
    """The hard ones are a faint green or blue."""
    random = np.random.default_rng(seed)
    for number in range(count):
        is_hard = number % HARD_EVERY == 0
        channel = random.integers(1 if is_hard else 0, 3)
        strength = random.integers(5, 18) if is_hard else random.integers(100, 256)
        (folder / squares.LABELS[channel]).mkdir(parents=True, exist_ok=True)
        graded_picture(channel, strength).save(folder / squares.LABELS[channel] / f"{number}.png")


def write_street(folder, count):
    """For squares.detector. Most frames are empty."""
    folder.mkdir()
    empty = Image.new("RGB", (squares.WIDTH, squares.HEIGHT))
    for number in range(count):
        (empty if number % HARD_EVERY else squares.scene(number).picture).save(folder / f"{number}.png")


def cascades(model):
    return [row for row in report("inspect", "--model", model)["paths"] if row["stages"]]


def stored(model):
    return json.loads(
        {entry.key: entry.value for entry in onnx.load(model).metadata_props}["offramp.profile"]
    )


def profile(model, data, output, *options):
    arguments = ("--model", model, "--data", data, "--output", output, "--precisions", "fp32", *options)
    return offramp("profile", *arguments).stdout
