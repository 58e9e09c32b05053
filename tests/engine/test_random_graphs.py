"""Random networks against ONNX Runtime. OFFRAMP_GRAPHS sets how many."""

import os

import numpy as np
import pytest
from drivers import RefusedError, relative_error, run_graph, run_reference, tiers
from nets import Net
from random_graphs import layer_norm, random_graph


class Case:
    def __init__(self, seed):
        self.model, pixels = random_graph(seed)
        normalized = (pixels - 128) / 64
        self.expected = run_reference(self.model, [normalized])
        # Every way in and out gets its share of the seeds.
        self.input = pixels if seed % 2 else normalized
        self.options = ["-i"] * (seed % 2) + ["-m"] * (seed % 4 < 2)

    def run(self, *options, tier=None):
        return run_graph(self.model, [self.input], *self.options, *options, tier=tier)

    def error(self, outputs):
        return max(relative_error(got, wanted) for got, wanted in zip(outputs, self.expected, strict=True))


@pytest.fixture(scope="module", params=range(int(os.environ.get("OFFRAMP_GRAPHS", "40"))))
def case(request):
    return Case(request.param)


def test_threads_share_plain_operators():
    net = Net([1, 3, 90, 70])
    rows = net.Add(net.Reshape("x", [1, 270, 70]), net.weights(1, 70))
    rows = net.Tanh(layer_norm(net, net.Mul(rows, net.weights(270, 1)), 70))
    heads = net.Reshape(net.Relu(rows), [1, 3, 90, 70])
    scores = net.Softmax(net.MatMul(heads, net.Transpose("x", perm=[0, 1, 3, 2])))
    model = net.model([net.MatMul(scores, net.weights(1, 1, 90, 64)), net.Softmax(heads, axis=2)])
    x = net.random.normal(0, 1, (1, 3, 90, 70)).astype(np.float32)
    shared = run_graph(model, [x], "-t", 3)
    assert_same(shared, run_graph(model, [x]))
    for got, expected in zip(shared, run_reference(model, [x]), strict=True):
        assert relative_error(got, expected) < 1e-5


def assert_same(outputs, expected):
    for got, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_array_equal(got, wanted)


def test_fp32_matches_onnx_runtime_on_every_tier(case):
    for tier in tiers():
        for threads in (1, 2):
            assert case.error(case.run("-t", threads, tier=tier)) < 1e-4, (tier, threads)


def test_bf16_is_close(case):
    try:
        outputs = case.run("-p", "bf16")
    except RefusedError as error:
        if "bf16" not in str(error):
            raise
        pytest.skip("this CPU has no bf16")
    assert case.error(outputs) < 0.05


def test_int8_is_close_and_equal_on_every_tier(case, tmp_path):
    options = ["-p", "int8", "-k", tmp_path / "calibration"]
    portable = case.run(*options, tier="portable")
    assert case.error(portable) < 0.2
    for tier in tiers()[1:]:
        assert_same(case.run(*options, "-t", 2, tier=tier), portable)


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_exits_stop_and_resume_in_any_order(case, precision):
    in_order = case.run("-p", precision, "-e", "012")
    assert case.error(in_order) < (1e-4 if precision == "fp32" else 0.2)
    for order, cancel_every in [("201", 0), ("1021", 1), ("120", 3)]:
        assert_same(case.run("-p", precision, "-e", order, "-c", cancel_every), in_order)
