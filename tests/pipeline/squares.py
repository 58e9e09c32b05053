"""A world of coloured squares, and models with hand-set weights that find them, so every answer is known."""

import json
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

LABELS = ["airplane", "couch", "person"]  # Red, green and blue.
WIDTH, HEIGHT, STRIDE, SIDE = 128, 96, 8, 24
COLOURNESS = 1.5 * np.eye(3) - 0.5


@dataclass
class Square:
    label: str
    box: tuple  # Left, top, right and bottom.
    difficult: bool = False


@dataclass
class Scene:
    name: str
    picture: Image.Image
    squares: list


def scene(seed):
    """It has a square of each colour. Brighter ones score higher."""
    random = np.random.default_rng(seed)
    pixels, squares = np.zeros((HEIGHT, WIDTH, 3), np.uint8), []
    for channel, place in enumerate(random.permutation(6)[:3]):
        left, top = int(8 + 40 * (place % 3)), int(16 + 40 * (place // 3))
        pixels[top : top + SIDE, left : left + SIDE, channel] = random.integers(205, 256)
        squares.append(Square(LABELS[channel], (left, top, left + SIDE, top + SIDE)))
    return Scene(f"scene{seed}", Image.fromarray(pixels), squares)


def model_of(nodes, constants, shape, outputs, metadata):
    graph = helper.make_graph(
        nodes,
        "squares",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(np.array(value, np.float32), name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, metadata)
    return model


def detector(colourness=COLOURNESS):
    """Exit 2 finds every square at 128 px. Exit 1 is blind to blue, and timid about the rest."""
    nodes, constants = [], {}

    def convolve(source, name, mixing, side, bias, **attributes):
        constants[f"{name}.w"] = np.multiply.outer(mixing, np.full((side, side), side**-2))
        constants[f"{name}.b"] = np.full(len(mixing), bias)
        nodes.append(helper.make_node("Conv", [source, f"{name}.w", f"{name}.b"], [name], **attributes))

    convolve("x", "colours", colourness, STRIDE, 0, strides=[STRIDE] * 2)
    convolve("colours", "scores1", np.diag([6, 6, 0]), 3, -5.8, pads=[1] * 4)
    convolve("colours", "cover", np.eye(3), 3, 0, pads=[1] * 4)
    convolve("cover", "scores2", 12 * np.eye(3), 1, -9.6)
    for number in (1, 2):
        convolve("colours", f"boxes{number}", np.zeros((4, 3)), 1, SIDE / STRIDE / 2)
    pixels = {"channels": "rgb", "mean": [0] * 3, "std": [255] * 3, "pad": [0] * 3}
    settings = {
        "head": "ltrb",
        "labels": LABELS,
        "input": {"multiple": STRIDE, "size": WIDTH, **pixels},
        "sizes": [64, WIDTH],
        "nms_iou": 0.45,
        "exits": [
            {"levels": [{"stride": STRIDE, "scores": f"scores{n}", "boxes": f"boxes{n}"}]} for n in (1, 2)
        ],
    }
    metadata = {"offramp.format": "1", "offramp.model": json.dumps(settings)}
    return model_of(nodes, constants, [1, 3, "h", "w"], ["scores1", "boxes1", "scores2", "boxes2"], metadata)


def classifier():
    """It names the picture's strongest colour."""
    nodes = [
        helper.make_node("Conv", ["x", "mixing"], ["colours"]),
        helper.make_node("GlobalAveragePool", ["colours"], ["means"]),
        helper.make_node("Flatten", ["means"], ["row"]),
        helper.make_node("Gemm", ["row", "gain"], ["logits"], transB=1),
    ]
    constants = {"mixing": COLOURNESS.reshape(3, 3, 1, 1), "gain": np.eye(3)}
    return model_of(nodes, constants, [1, 3, 32, 32], ["logits"], {})
