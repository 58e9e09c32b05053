"""Graphs that look like what the passes rewrite, but for one condition, against ONNX Runtime."""

import numpy as np
import pytest
from drivers import RefusedError, detect, relative_error, run_graph, run_reference
from expected_boxes import noise, planes
from nets import Net
from onnx import TensorProto
from test_file_forms import statically
from test_heads import assert_classes, classifier

SHAPE = [1, 4, 6, 6]
X = np.random.default_rng(0).normal(0, 1, SHAPE).astype(np.float32)


def through_levels(net, x, scale, zero=None, back=None, **attributes):
    parameters = [scale] if zero is None else [scale, zero]
    return net.DequantizeLinear(net.QuantizeLinear(x, *parameters, **attributes), *(back or parameters))


def focus(net, x, images):
    parts = [net.Slice(x, [n, *phase], [n + 1, 6, 6], [0, 2, 3], [1, 2, 2]) for n, phase in images]
    return net.conv(net.Concat(*parts, axis=1), 16, 4, 3)


def signed_zero(net):
    return net.Cast(np.array(0, np.int64), to=TensorProto.INT8)


STEP = 2.0**-12
LOOK_ALIKES = {
    "signed levels by output_dtype": lambda net: through_levels(
        net, net.conv("x", 4, 4), STEP, output_dtype=TensorProto.INT16
    ),
    "a zero point behind a cast": lambda net: through_levels(
        net, net.conv("x", 4, 4), 0.05, signed_zero(net)
    ),
    "a scale behind a product": lambda net: through_levels(net, net.conv("x", 4, 4), net.Mul(0.5, 0.05)),
    "levels read with another scale": lambda net: through_levels(net, "x", 0.03, np.int8(0), [0.06]),
    "levels read with another zero": lambda net: through_levels(
        net, "x", 0.03, np.int8(0), [0.03, np.int8(50)]
    ),
    "a rectifier hidden for each channel": lambda net: through_levels(net, net.conv("x", 4, 4), [0.03] * 4),
}


@pytest.mark.parametrize("name", LOOK_ALIKES)
def test_quantised_look_alikes(name):
    net = Net(SHAPE, opset=21)
    model = net.model([LOOK_ALIKES[name](net)])
    assert relative_error(run_graph(model, [X])[0], run_reference(model, [X])[0]) < 0.02


BEFORE_A_RECTIFIER = {
    "MaxPool": lambda net, x: net.MaxPool(x, kernel_shape=[2, 1]),
    "AveragePool": lambda net, x: net.AveragePool(x, kernel_shape=[2, 1]),
    "GlobalAveragePool": lambda net, x: net.GlobalAveragePool(x),
    "Concat": lambda net, x: net.Concat(x, net.conv("x", 4, 4), axis=2),
    "Mul": lambda net, x: net.Mul(x, net.conv("x", 4, 4)),
    "Sub": lambda net, x: net.Sub(x, net.conv("x", 4, 4)),
    "Sum": lambda net, x: net.Sum(x, net.conv("x", 4, 4)),
    "InstanceNormalization": lambda net, x: net.InstanceNormalization(x, np.ones(4), np.zeros(4)),
    "LayerNormalization": lambda net, x: net.LayerNormalization(x, np.ones(6), np.zeros(6)),
    "Resize": lambda net, x: net.Resize(x, "", [1.0, 1, 2, 2]),
    "Transpose": lambda net, x: net.Transpose(x, perm=[0, 1, 3, 2]),
}


@pytest.mark.parametrize("op_type", BEFORE_A_RECTIFIER)
def test_a_rectifier_that_the_quantiser_deletes(op_type, tmp_path):
    net = Net(SHAPE)
    rectified = net.Relu(BEFORE_A_RECTIFIER[op_type](net, net.conv("x", 4, 4)))
    model = statically(net.model([net.conv(rectified, 4, 4)]), X, tmp_path / "model.onnx")
    assert relative_error(run_graph(model, [X])[0], run_reference(model, [X])[0]) < 0.05


EXACT = {
    "SiLU times nearly 1": lambda net: net.Mul(net.silu("x"), 1.0009),
    "hard swish with nearly 3": lambda net: net.Div(
        net.Mul("x", net.Clip(net.Add("x", 3.002), 0.0, 6.0)), 6.0
    ),
    "a layer over zero": lambda net: net.Div(net.conv("x", 4, 4), 0.0),
    "focus on one image of two": lambda net: focus(
        net, net.Concat("x", net.Neg("x"), axis=0), [(1, phase) for phase in np.ndindex(2, 2)]
    ),
    "a sum with a constant map": lambda net: net.Add(net.conv("x", 4, 4), net.weights(*SHAPE)),
    "a layer of a constant": lambda net: net.Add("x", net.conv(net.constant(net.weights(*SHAPE)), 4, 4, 3)),
    "dropout that is switched off": lambda net: net.Relu(net.Dropout("x", 0.5, False)),
}


@pytest.mark.parametrize("name", EXACT)
def test_look_alikes(name):
    net = Net(SHAPE)
    model = net.model([EXACT[name](net)])
    np.testing.assert_allclose(run_graph(model, [X])[0], run_reference(model, [X])[0], 1e-4, 1e-5)


def normalized_over_cells(shape):
    net = Net(shape)
    centred = net.Sub("x", net.ReduceMean("x", axes=[2, 3]))
    deviation = net.Sqrt(net.Add(net.ReduceMean(net.Pow(centred, 2.0), axes=[2, 3]), 0.1))
    return net.model([net.Add(net.Mul(net.Div(centred, deviation), np.ones(6)), np.ones(6))])


def resized_by_axes(shape):
    net = Net(shape, opset=18)
    return net.model([net.Resize("x", "", "", [2 * shape[3], 2 * shape[2], 4, 1], axes=[3, 2, 1, 0])])


def in_rows_of_four(shape):
    net = Net(shape)
    return net.model([net.Softmax(net.Reshape(net.Reshape("x", [-1]), [-1, 4]))])


@pytest.mark.parametrize("network", [normalized_over_cells, resized_by_axes, in_rows_of_four])
def test_what_holds_only_at_the_exported_size(network):
    got, expected = run_graph(network([1, 4, 1, 6]), [X])[0], run_reference(network(SHAPE), [X])[0]
    assert relative_error(got, expected) < 1e-5


def batch_statistics(net):
    net.opset = 9
    return net.Add("x", net.BatchNormalization(net.weights(2, 4, 6, 6), *np.ones((4, 4)), outputs=5)[0])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda net: net.Relu(net.Dropout("x", 0.5, True)), "training mode"),
        (lambda net: net.Flatten("x", outputs=2)[1], "the operator has no output 2"),
        (lambda net: net.Add("x", net.Neg(1.0, outputs=2)[1]), "the operator has no output 2"),
        (batch_statistics, "training mode"),
        (lambda net: net.Gather("x", [0, 6], axis=2), "index 6 is outside an axis of 6"),
        (lambda net: net.GatherElements("x", [[[[-7]]]], axis=3), "index -7 is outside an axis of 6"),
        (lambda net: net.ScatterND("x", [[0, 4]], np.zeros((1, 6, 6))), "index 4 is outside an axis of 4"),
    ],
)
def test_what_has_no_right_answer_is_refused(build, message):
    net = Net(SHAPE)
    with pytest.raises(RefusedError, match=message):
        run_graph(net.model([build(net)]), [X])


def test_zeros_that_a_proto3_writer_leaves_out():
    net = Net(SHAPE)
    model = net.model(
        [net.ReduceSum(net.LeakyRelu(net.Concat("x", "x", axis=0), alpha=0.0), [2], keepdims=0)]
    )
    expected = run_reference(model, [X])[0]
    for node in model.graph.node:
        node.attribute[0].ClearField("i")
        node.attribute[0].ClearField("f")
    assert relative_error(run_graph(model, [X])[0], expected) < 1e-6


@pytest.mark.parametrize(
    "front",
    [
        lambda net: net.Pad("x", [0, 0, 40, 0, 0, 0, -40, 0]),
        lambda net: net.Cast(net.Cast("x", to=TensorProto.INT32), to=TensorProto.FLOAT),
    ],
    ids=["shifted", "truncated"],
)
def test_an_input_stage_that_changes_the_picture_is_kept(front):
    model, image = classifier([1, 3, 56, 56], "Softmax", front), noise(64, 64)
    x = planes(image[4:60, 4:60], (123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
    assert_classes(detect(model, image, min_score=0), run_reference(model, [x])[0][0], image)
