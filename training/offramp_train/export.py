"""Writes the trunk and the exits as one ONNX file.

PyTorch's exporter would copy the trunk's weights and spell a resize with operators that a node lacks, so
this walks the traced graph instead.
"""

import json
import operator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, fx, nn

from .frames import DEFAULT_SIZE, MEAN, MULTIPLE, NMS_IOU, PAD, SERVED_SIZES, STD
from .heads import STRIDES, Enlarge, Heads, LevelOutputs, NormalisedConv
from .safetensors_index import external_tensors
from .trunk import TENSOR_PREFIX, load_trunk
from .voc import LABELS

TRUNK_FILE = "detr-resnet-50.safetensors"
OPSET = 17
IR_VERSION = 8
INPUT = "images"


class Detector(nn.Module):
    def __init__(self, trunk: nn.Module, heads: Heads) -> None:
        super().__init__()
        self.trunk = trunk
        self.heads = heads

    def forward(self, images: Tensor) -> list[LevelOutputs]:
        exits: list[LevelOutputs] = self.heads(self.trunk(images))
        return exits


class LayerTracer(fx.Tracer):
    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return isinstance(m, NormalisedConv | Enlarge) or super().is_leaf_module(m, module_qualified_name)


class GraphWriter:
    def __init__(self, trunk_tensors: dict[str, onnx.TensorProto]) -> None:
        self.trunk_tensors = trunk_tensors
        self.nodes: list[onnx.NodeProto] = []
        self.initializers = [
            numpy_helper.from_array(np.array([axis], np.int64), f"axis{axis}") for axis in (0, 2, 4)
        ]

    def node(self, op: str, inputs: list[str], output: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op, inputs, [output], name=output, **attributes))
        return output

    def weight(self, name: str, value: Tensor) -> str:
        if name.startswith("trunk."):
            self.initializers.append(self.trunk_tensors[TENSOR_PREFIX + name.removeprefix("trunk.")])
            return self.initializers[-1].name
        self.initializers.append(numpy_helper.from_array(value.detach().half().numpy(), f"{name}.fp16"))
        return self.node("Cast", [f"{name}.fp16"], name, to=onnx.TensorProto.FLOAT)

    def conv(self, path: str, x: str, output: str, weight: Tensor, bias: Tensor | None, stride: int) -> None:
        inputs = [x, self.weight(f"{path}.weight", weight)]
        if bias is not None:
            inputs.append(self.weight(f"{path}.bias", bias))
        self.node("Conv", inputs, output, **window(weight.shape[-1], stride))

    def enlarge(self, coarse: str, fine: str, output: str) -> None:
        parts = [
            self.node("Slice", [self.node("Shape", [x], f"{output}.{role}"), *axes], f"{output}.{role}.part")
            for x, role, axes in ((coarse, "coarse", ("axis0", "axis2")), (fine, "fine", ("axis2", "axis4")))
        ]
        sizes = self.node("Concat", parts, f"{output}.sizes", axis=0)
        rounding = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        self.node("Resize", [coarse, "", "", sizes], output, mode="nearest", **rounding)

    def layer(self, path: str, module: nn.Module, inputs: list[str], output: str) -> None:
        match module:
            case NormalisedConv():
                self.conv(path, inputs[0], output, *module.folded(), module.stride)
            case nn.Conv2d():
                self.conv(path, inputs[0], output, module.weight, module.bias, module.stride[0])
            case nn.BatchNorm2d():
                fields = ("weight", "bias", "running_mean", "running_var")
                tensors = [self.weight(f"{path}.{field}", getattr(module, field)) for field in fields]
                self.node("BatchNormalization", inputs + tensors, output, epsilon=module.eps)
            case nn.ReLU():
                self.node("Relu", inputs, output)
            case nn.MaxPool2d(kernel_size=int(kernel), stride=int(stride)):
                self.node("MaxPool", inputs, output, **window(kernel, stride))
            case Enlarge():
                self.enlarge(inputs[0], inputs[1], output)
            case _:
                raise ValueError(f"cannot export {path}: no ONNX form for {module}")


def window(kernel: int, stride: int) -> dict[str, list[int]]:
    return {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "pads": [kernel // 2] * 4}


def output_name(exit_number: int, stride: int, kind: str) -> str:
    return f"exit{exit_number}.stride{stride}.{kind}"


def description(exits: int) -> dict[str, Any]:
    def level(exit_number: int, stride: int) -> dict[str, Any]:
        return {"stride": stride} | {
            kind: output_name(exit_number, stride, kind) for kind in ("scores", "boxes")
        }

    return {
        "head": "ltrb",
        "labels": LABELS,
        "input": {
            "channels": "rgb",
            "mean": MEAN,
            "std": STD,
            "pad": PAD,
            "multiple": MULTIPLE,
            "size": DEFAULT_SIZE,
        },
        "sizes": SERVED_SIZES,
        "nms_iou": NMS_IOU,
        "exits": [
            {"levels": [level(number, stride) for stride in STRIDES]} for number in range(1, exits + 1)
        ],
    }


def to_onnx(heads: Heads, trunk: Path) -> onnx.ModelProto:
    writer = GraphWriter(external_tensors(trunk, TRUNK_FILE))
    detector = Detector(load_trunk(trunk), heads)
    source, *steps, result = LayerTracer().trace(detector).nodes
    exits = result.args[0]

    names = {step: step.name for step in steps} | {source: INPUT}
    outputs = []
    for number, levels in enumerate(exits, 1):
        for stride, (scores, boxes) in zip(STRIDES, levels, strict=True):
            for step, kind, channels in ((scores, "scores", len(LABELS)), (boxes, "boxes", 4)):
                names[step] = output_name(number, stride, kind)
                shape = (1, channels, f"rows{stride}", f"columns{stride}")
                outputs.append(helper.make_tensor_value_info(names[step], onnx.TensorProto.FLOAT, shape))

    functions = {torch.relu: "Relu", operator.add: "Add"}
    for step in steps:
        inputs = [names[argument] for argument in step.args]
        if step.op == "call_module":
            writer.layer(step.target, detector.get_submodule(step.target), inputs, names[step])
        else:
            writer.node(functions[step.target], inputs, names[step])

    images = helper.make_tensor_value_info(INPUT, onnx.TensorProto.FLOAT, (1, 3, "height", "width"))
    model = helper.make_model(
        helper.make_graph(writer.nodes, "default", [images], outputs, writer.initializers),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="offramp-train",
    )
    helper.set_model_props(
        model, {"offramp.format": "1", "offramp.model": json.dumps(description(len(exits)))}
    )
    return model


def export(heads: Heads, trunk: Path, output: Path) -> None:
    model = to_onnx(heads, trunk)
    output.parent.mkdir(parents=True, exist_ok=True)
    partial = output.with_suffix(".partial")
    partial.write_bytes(model.SerializeToString())
    partial.replace(output)
