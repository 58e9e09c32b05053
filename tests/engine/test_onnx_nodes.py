"""The ONNX project's own node tests, for each operator that docs/models.md claims."""

import functools
import re
import warnings

import numpy as np
import onnx
import pytest
from drivers import ROOT, RefusedError, run_graph
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

# The operators' table is the claim, so the documentation cannot promise what is not tested.
TABLE = (ROOT / "docs/models.md").read_text().split("## Operators")[1].split("\n## ")[0]
CLAIMED = sorted(set(re.findall(r"`([A-Z]\w+)`", "".join(re.findall(r"^\|.*", TABLE, re.M)))))

# Cases of claimed operators that are not claimed. Each must be refused, never answered wrongly.
NOT_CLAIMED = re.compile(
    "|".join(
        [
            r"pool_(1d|3d|2d_uint8|with_argmax)",
            r"training|dropout_default_mask",
            r"quantizelinear_blocked",
            r"gemm_(linear_empty|high_rank)",
            r"resize_.*(cubic|antialias|tf_crop)",
            r"scatternd_.*(add|mean|multiply|max|min)",
        ]
    )
)


@functools.cache
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [case for case in collect_testcases() if len(case.model.graph.node) == 1]


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def prepare(case):
    """Makes inputs that are weights or shapes in real models into initializers."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    graph, node = model.graph, model.graph.node[0]
    # A case bears the opset in which its operator last changed.
    model.opset_import[0].version = max(model.opset_import[0].version, 9)
    inputs, expected = ([as_array(value) for value in values] for values in case.data_sets[0])
    kept = 0 if node.op_type in ("Range", "ConstantOfShape") else 1
    if node.op_type in ("Add", "Sub", "Mul", "Div", "MatMul", "Concat", "Gather", "Where"):
        kept = len(inputs)
    for port, array in zip(graph.input[kept:], inputs[kept:], strict=True):
        graph.initializer.append(numpy_helper.from_array(array, port.name))
    if node.op_type == "LayerNormalization":
        del graph.output[1:], expected[1:]
    return model, inputs[:kept], expected


def check(case):
    model, inputs, expected = prepare(case)
    outputs = run_graph(model, inputs)
    for got, wanted in zip(outputs, expected, strict=True):
        is_half = any("float16" in array.dtype.name for array in [wanted, *inputs])
        assert got.shape == wanted.shape, case.name
        tolerance = 1e-2 if is_half else case.rtol
        np.testing.assert_allclose(
            got, wanted.astype(got.dtype), tolerance, max(case.atol, 1e-6), err_msg=case.name
        )


def has_plain_tensors(case):
    """Not strings, sequences, or numbers narrower than a byte or than float16."""
    types = [port.type.tensor_type.elem_type for port in [*case.model.graph.input, *case.model.graph.output]]
    return all(1 <= number <= 16 and number not in (8, 14, 15) for number in types)


@pytest.mark.parametrize("op_type", CLAIMED)
def test_operator(op_type):
    checked = 0
    for case in cases():
        if case.model.graph.node[0].op_type != op_type or not has_plain_tensors(case):
            continue
        if NOT_CLAIMED.search(case.name):
            with pytest.raises(RefusedError):
                check(case)
        else:
            check(case)
            checked += 1
    assert checked > 0
