"""Single nodes with seeded attributes, against ONNX Runtime. OFFRAMP_NODES sets how many of each kind."""

import os
import re

import numpy as np
import onnx
import pytest
from drivers import RefusedError, run_graph, run_reference
from onnxruntime.capi import onnxruntime_pybind11_state as errors
from random_nodes import MAKERS, random_node

COUNT = int(os.environ.get("OFFRAMP_NODES", "25"))
NOT_VALID = (
    errors.Fail,
    errors.InvalidArgument,
    errors.InvalidGraph,
    errors.NotImplemented,
    errors.RuntimeException,
)

# What docs/models.md says that Offramp refuses.
KNOWN_REFUSALS = re.compile("empty|smaller than the kernel|automatic padding along one axis")


def check(model, x):
    """Whether there was a result to compare."""
    try:
        expected = run_reference(model, [x])
    except NOT_VALID:
        return False
    # The largest or the mean of no numbers is undefined.
    if any(wanted.size and wanted.min() == np.finfo(np.float32).min for wanted in expected) or (
        x.size == 0 and model.graph.node[0].op_type == "ReduceMean"
    ):
        return False
    try:
        outputs = run_graph(model, [x])
    except RefusedError as error:
        if KNOWN_REFUSALS.search(str(error)):
            return False
        raise
    for got, wanted in zip(outputs, expected, strict=True):
        assert got.shape == wanted.shape
        np.testing.assert_allclose(got, wanted.astype(got.dtype), 1e-4, 1e-5)
    return True


@pytest.mark.parametrize("maker", MAKERS, ids=lambda maker: maker.__name__)
def test_a_node_gives_what_onnx_runtime_gives(maker):
    compared = 0
    for seed in range(COUNT):
        model, x = random_node(maker, seed)
        try:
            compared += check(model, x)
        except (AssertionError, RefusedError) as error:
            error.add_note(f"seed {seed}\n{onnx.printer.to_text(model)}")
            raise
    assert compared > COUNT / 5
