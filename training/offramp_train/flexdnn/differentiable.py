"""An ONNX classifier as a PyTorch module whose weights can be trained and written back."""

from collections.abc import Callable, Sequence
from typing import Any

import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn
from torch.nn import functional

from .graph import ancestors, image_input

# The inputs of each operator that are trained, if they are constants.
TRAINED_INPUTS = {"Conv": (1, 2), "Gemm": (1, 2), "MatMul": (1,), "BatchNormalization": (1, 2)}


def padded(x: Tensor, form: dict[str, Any], value: float = 0) -> Tensor:
    top, left, bottom, right = form.get("pads", (0,) * 4)
    return functional.pad(x, (left, right, top, bottom), value=value)


def conv(x: Tensor, weight: Tensor, bias: Tensor | None = None, **form: Any) -> Tensor:
    strides, dilations = form.get("strides", 1), form.get("dilations", 1)
    return functional.conv2d(padded(x, form), weight, bias, strides, 0, dilations, form.get("group", 1))


def max_pool(x: Tensor, **form: Any) -> Tensor:
    window = form["kernel_shape"], form.get("strides", 1), 0, form.get("dilations", 1)
    return torch.max_pool2d(padded(x, form, -torch.inf), *window, bool(form.get("ceil_mode")))


def average_pool(x: Tensor, **form: Any) -> Tensor:
    counted = padded(torch.ones_like(x[:1, :1]), form, form.get("count_include_pad", 0))
    window = form["kernel_shape"], form.get("strides", 1), 0, bool(form.get("ceil_mode"))
    return functional.avg_pool2d(padded(x, form), *window) / functional.avg_pool2d(counted, *window)


def gemm(x: Tensor, weight: Tensor, bias: Tensor | float = 0, **form: Any) -> Tensor:
    product: Tensor = form.get("alpha", 1) * x @ (weight.T if form.get("transB") else weight)
    return product + bias * float(form.get("beta", 1))


def resize(x: Tensor, _: Any, scales: Tensor | None, sizes: Tensor | None = None, **form: Any) -> Tensor:
    sides = sizes[2:] if sizes is not None else torch.tensor(x.shape[2:]) * torch.as_tensor(scales)[2:]
    mode = "bilinear" if form.get("mode") == b"linear" else "nearest"
    return torch.as_tensor(functional.interpolate(x, sides.long().tolist(), mode=mode))


# A file's batch is often fixed at 1, so Reshape keeps the batch that it is given.
OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Add": torch.add,
    "AveragePool": average_pool,
    "BatchNormalization": lambda x, scale, shift, mean, variance, epsilon=1e-5, **_: functional.batch_norm(
        x, mean, variance, scale, shift, eps=epsilon
    ),
    "Clip": torch.clamp,
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Constant": lambda value: torch.tensor(numpy_helper.to_array(value)),
    "Conv": conv,
    "Div": torch.div,
    "Dropout": lambda x, *_, **__: x,
    "Flatten": lambda x, **_: x.flatten(1),
    "Gemm": gemm,
    "GlobalAveragePool": lambda x: x.mean((2, 3), keepdim=True),
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: (alpha * x + beta).clamp(0, 1),
    "HardSwish": functional.hardswish,
    "Identity": lambda x: x,
    "LeakyRelu": lambda x, alpha=0.01: functional.leaky_relu(x, alpha),
    "MatMul": torch.matmul,
    "MaxPool": max_pool,
    "Mul": torch.mul,
    "ReduceMean": lambda x, axes, keepdims=1, **_: x.mean(
        [int(axis) for axis in axes], keepdim=bool(keepdims)
    ),
    "Relu": torch.relu,
    "Reshape": lambda x, shape, **_: x.reshape(len(x), *shape[1:].tolist()),
    "Resize": resize,
    "Sigmoid": torch.sigmoid,
    "Sub": torch.sub,
}


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


class Differentiable(nn.Module):
    def __init__(self, graph: onnx.GraphProto, outputs: Sequence[str]) -> None:
        super().__init__()
        self.graph, self.outputs, self.nodes = graph, outputs, ancestors(graph.node, outputs)
        lacking = {node.op_type for node in self.nodes} - set(OPERATORS)
        if any(attributes(node).get("auto_pad", b"").startswith(b"SAME") for node in self.nodes):
            lacking.add("auto_pad")
        if image_input(graph).type.tensor_type.elem_type != onnx.TensorProto.FLOAT:
            lacking.add("types other than fp32")
        if lacking:
            raise ValueError(f"the base cannot be tuned, since it uses {', '.join(sorted(lacking))}")
        trained = {
            name
            for node in self.nodes
            for place, name in enumerate(node.input)
            if place in TRAINED_INPUTS.get(node.op_type, ())
        }
        self.constants = {
            tensor.name: nn.Parameter(torch.tensor(numpy_helper.to_array(tensor)), tensor.name in trained)
            for tensor in graph.initializer
        }
        self.trained = nn.ParameterList(value for value in self.constants.values() if value.requires_grad)

    def forward(self, images: Tensor) -> list[Tensor]:
        values: dict[str, Tensor] = {image_input(self.graph).name: images, **self.constants}
        for node in self.nodes:
            values[node.output[0]] = OPERATORS[node.op_type](*map(values.get, node.input), **attributes(node))
        return [values[name] for name in self.outputs]

    def write_back(self) -> None:
        for tensor in self.graph.initializer:
            if self.constants[tensor.name].requires_grad:
                tensor.CopyFrom(
                    numpy_helper.from_array(self.constants[tensor.name].detach().numpy(), tensor.name)
                )
