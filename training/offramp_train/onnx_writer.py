"""Writes a module as ONNX nodes.

PyTorch's exporter would copy external weights and spell a resize with operators that a node lacks, so this
walks the traced graph instead.
"""

import operator
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, fx, nn

from .layers import Enlarge, NormalisedConv, UnitLength

OPSET = 17
IR_VERSION = 8
FUNCTIONS = {torch.relu: "Relu", operator.add: "Add"}


class LayerTracer(fx.Tracer):
    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        ours = isinstance(m, NormalisedConv | Enlarge | UnitLength)
        return ours or super().is_leaf_module(m, module_qualified_name)


def window(kernel: int, stride: int, padding: int) -> dict[str, list[int]]:
    return {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "pads": [padding] * 4}


class GraphWriter:
    """Weights are stored in fp16, unless they are among `external`."""

    def __init__(self, external: Mapping[str, onnx.TensorProto] | None = None) -> None:
        self.external = external or {}
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: dict[str, onnx.TensorProto] = {}

    def node(self, op: str, inputs: list[str], output: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op, inputs, [output], name=output, **attributes))
        return output

    def weight(self, name: str, value: Tensor) -> str:
        if name in self.external:
            self.initializers[name] = self.external[name]
            return self.external[name].name
        if name not in self.initializers:
            self.initializers[name] = numpy_helper.from_array(
                value.detach().half().cpu().numpy(), f"{name}.fp16"
            )
            self.node("Cast", [f"{name}.fp16"], name, to=onnx.TensorProto.FLOAT)
        return name

    def axis(self, number: int) -> str:
        name = f"axis{number}"
        self.initializers[name] = numpy_helper.from_array(np.array([number], np.int64), name)
        return name

    def conv(self, path: str, x: str, output: str, weight: Tensor, bias: Tensor | None, **form: Any) -> None:
        inputs = [x, self.weight(f"{path}.weight", weight)]
        if bias is not None:
            inputs.append(self.weight(f"{path}.bias", bias))
        self.node("Conv", inputs, output, **form)

    def enlarge(self, coarse: str, fine: str, output: str) -> None:
        parts = [
            self.node(
                "Slice",
                [self.node("Shape", [x], f"{output}.{role}"), self.axis(first), self.axis(first + 2)],
                f"{output}.{role}.part",
            )
            for x, role, first in ((coarse, "coarse", 0), (fine, "fine", 2))
        ]
        sizes = self.node("Concat", parts, f"{output}.sizes", axis=0)
        rounding = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        self.node("Resize", [coarse, "", "", sizes], output, mode="nearest", **rounding)

    def unit_length(self, path: str, module: UnitLength, x: str, output: str) -> None:
        length = self.node("ReduceL2", [x], f"{output}.length", axes=[1])
        margin = self.weight(f"{path}.margin", torch.tensor(module.MARGIN))
        unit = self.node(
            "Div", [x, self.node("Add", [length, margin], f"{output}.divisor")], f"{output}.unit"
        )
        self.node("Mul", [unit, self.weight(f"{path}.gain", module.gain)], output)

    def layer(self, path: str, module: nn.Module, inputs: list[str], output: str) -> None:
        match module:
            case NormalisedConv(kernel=kernel, stride=stride):
                self.conv(path, inputs[0], output, *module.folded(), **window(kernel, stride, kernel // 2))
            case nn.Conv2d(kernel_size=(kernel, _), stride=(stride, _), padding=(int(padding), _)):
                form = window(kernel, stride, padding) | {"dilations": list(module.dilation)}
                self.conv(path, inputs[0], output, module.weight, module.bias, group=module.groups, **form)
            case nn.BatchNorm2d():
                fields = ("weight", "bias", "running_mean", "running_var")
                tensors = [self.weight(f"{path}.{field}", getattr(module, field)) for field in fields]
                self.node("BatchNormalization", inputs + tensors, output, epsilon=module.eps)
            case nn.ReLU():
                self.node("Relu", inputs, output)
            case nn.MaxPool2d(kernel_size=int(kernel), stride=int(stride), padding=int(padding)):
                form = window(kernel, stride, padding)
                self.node("MaxPool", inputs, output, ceil_mode=int(module.ceil_mode), **form)
            case Enlarge():
                self.enlarge(inputs[0], inputs[1], output)
            case UnitLength():
                self.unit_length(path, module, inputs[0], output)
            case _:
                raise ValueError(f"cannot export {path}: no ONNX form for {module}")

    def module(self, root: nn.Module, inputs: list[str], prefix: str = "") -> Any:
        """Adds `root` applied to the named values. Returns what it returns, with names for tensors."""
        *steps, result = LayerTracer().trace(root).nodes
        names = dict(zip(steps, inputs, strict=False))
        for step in steps[len(inputs) :]:
            arguments, names[step] = [names[argument] for argument in step.args], prefix + step.name
            if step.op == "call_module":
                self.layer(prefix + step.target, root.get_submodule(step.target), arguments, names[step])
            else:
                self.node(FUNCTIONS[step.target], arguments, names[step])
        return fx.map_arg(result.args[0], names.__getitem__)
