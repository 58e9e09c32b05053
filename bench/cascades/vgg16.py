"""The base model: torchvision's VGG-16, with ImageNet's last layer cut down to Imagenette's ten rows."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from safetensors.numpy import load_file

# Each class with its row in ImageNet's order.
CLASSES = {
    "n01440764 tench": 0,
    "n02102040 English springer": 217,
    "n02979186 cassette player": 482,
    "n03000684 chain saw": 491,
    "n03028079 church": 497,
    "n03394916 French horn": 566,
    "n03417042 garbage truck": 569,
    "n03425413 gas pump": 571,
    "n03445777 golf ball": 574,
    "n03888257 parachute": 701,
}
STAGES = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))
SIZE = 224


def write(weights: Path, output: Path) -> None:
    tensors = load_file(weights)
    for part in ("weight", "bias"):
        tensors[f"head.fc.{part}"] = tensors[f"head.fc.{part}"][list(CLASSES.values())]
    for layer in ("pre_logits.fc1", "pre_logits.fc2"):
        tensors[f"{layer}.weight"] = tensors[f"{layer}.weight"].reshape(4096, -1)
    tensors["grid"] = np.array([7, 7], np.int64)
    nodes: list[onnx.NodeProto] = []

    def add(op: str, name: str, *constants: str, **attributes: Any) -> None:
        last = nodes[-1].output[0] if nodes else "image"
        nodes.append(helper.make_node(op, [last, *constants], [name], name, **attributes))

    for stage, layers in enumerate(STAGES, 1):
        for place, index in enumerate(layers, 1):
            add(
                "Conv",
                f"conv{stage}_{place}",
                f"features.{index}.weight",
                f"features.{index}.bias",
                pads=[1] * 4,
            )
            add("Relu", f"relu{stage}_{place}")
        add("MaxPool", f"pool{stage}", kernel_shape=[2, 2], strides=[2, 2])
    # It changes nothing at 224 px, and stands for torchvision's adaptive pool at smaller sizes.
    nodes += [
        helper.make_node("Shape", ["pool5"], ["batch_and_channels"], end=2),
        helper.make_node("Concat", ["batch_and_channels", "grid"], ["sizes"], axis=0),
        helper.make_node("Resize", ["pool5", "", "", "sizes"], ["adapted"], mode="linear"),
    ]
    add("Flatten", "flat")
    for layer in ("pre_logits.fc1", "pre_logits.fc2"):
        add("Gemm", layer, f"{layer}.weight", f"{layer}.bias", transB=1)
        add("Relu", f"{layer}.relu")
    add("Gemm", "logits", "head.fc.weight", "head.fc.bias", transB=1)

    graph = helper.make_graph(
        nodes,
        "vgg16",
        [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, (1, 3, "height", "width"))],
        [helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, (1, len(CLASSES)))],
        [numpy_helper.from_array(tensor, name) for name, tensor in tensors.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    settings = {"labels": list(CLASSES), "input": {"size": SIZE}}
    helper.set_model_props(model, {"offramp.format": "1", "offramp.model": json.dumps(settings)})
    onnx.save(model, output)
