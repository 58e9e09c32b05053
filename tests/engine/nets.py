"""Builds small ONNX graphs with seeded weights."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper


class Net:
    """`net.Add(x, 1.0)` adds a node and gives its output's name. Other arguments become constants."""

    def __init__(self, shape, seed=0, opset=17, element_type=TensorProto.FLOAT):
        self.random = np.random.default_rng(seed)
        self.opset = opset
        self.input = helper.make_tensor_value_info("x", element_type, shape)
        self.nodes, self.constants = [], []

    def constant(self, value):
        if not isinstance(value, np.ndarray):
            value = np.array(value)
        name = f"c{len(self.constants)}"
        value = value.astype(np.float32) if value.dtype == np.float64 else value
        self.constants.append(numpy_helper.from_array(value, name))
        return name

    def __getattr__(self, op_type):
        def add(*inputs, outputs=1, **attributes):
            names = [f"v{len(self.nodes)}.{i}" for i in range(outputs)]
            inputs = [x if isinstance(x, str) else self.constant(x) for x in inputs]
            self.nodes.append(helper.make_node(op_type, inputs, names, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def weights(self, *shape, gain=1.0):
        return self.random.normal(0, gain / np.sqrt(np.prod(shape[1:])), shape)

    def conv(self, x, inputs, outputs, kernel=1, stride=1, groups=1, dilation=1, gain=1.4, bias=0.0):
        height, width = (kernel, kernel) if isinstance(kernel, int) else kernel
        return self.Conv(
            x,
            self.weights(outputs, inputs // groups, height, width, gain=gain),
            self.random.normal(bias, 0.2, outputs),
            strides=[stride] * 2,
            group=groups,
            dilations=[dilation] * 2,
            pads=[dilation * (height - 1) // 2, dilation * (width - 1) // 2] * 2,
        )

    def silu(self, x):
        return self.Mul(x, self.Sigmoid(x))

    def model(self, outputs, metadata=None):
        ports = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "net", [self.input], ports, self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10)
        helper.set_model_props(model, metadata or {})
        return model
