"""One network, as the tools that people use rewrite it: other opsets, fp16, QDQ and ConvInteger."""

import families
import numpy as np
import onnx
import pytest
from drivers import detect, relative_error, run_graph, run_model, run_reference
from expected_boxes import assert_same_detections, expected_detections, noise, planes
from nets import Net
from onnx import TensorProto, version_converter
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16

# Dark, so that random weights do not blow up the rounding.
IMAGE = noise(96, 96) // 4
FAMILIES = [families.yolov8, families.yolov5, families.yolox, families.nanodet, families.ssd]


def typed(model):
    """The tools want to know the outputs' types."""
    for port in model.graph.output:
        port.type.tensor_type.elem_type = TensorProto.FLOAT
    return onnx.shape_inference.infer_shapes(model)


def opset_9_classifier():
    """Has each common operator whose spelling has changed since."""
    net = Net([1, 3, 24, 24], opset=9)
    x = net.Clip(net.conv(net.Pad("x", pads=[0, 0, 1, 0, 0, 0, 1, 2]), 3, 16, 3, 2), min=0.0, max=6.0)
    left, right = net.Split(x, axis=1, split=[6, 10], outputs=2)
    right = net.Slice(net.Relu(net.conv(right, 10, 12, 3)), starts=[2], ends=[-2], axes=[1])
    x = net.Upsample(net.Relu(net.Add(net.conv(left, 6, 8), right)), [1.0, 1, 2, 2])
    means = net.Squeeze(net.ReduceMean(net.conv(x, 8, 12, 3), axes=[2, 3]), axes=[2, 3])
    hidden = net.Relu(net.Gemm(net.Dropout(means), net.weights(20, 12), np.zeros(20), transB=1))
    logits = net.Add(net.MatMul(hidden, net.weights(7, 20).T), net.random.normal(0, 1, 7))
    return typed(net.model([net.Softmax(net.Unsqueeze(logits, axes=[2]))]))


@pytest.mark.parametrize("opset", range(9, 22))
def test_opsets(opset):
    model, x = version_converter.convert_version(opset_9_classifier(), opset), planes(noise(24, 24))
    assert relative_error(run_graph(model, [x])[0], run_reference(model, [x])[0]) < 1e-5
    assert run_model(model)["family"] == ["classifier"]


class OneInput(quantization.CalibrationDataReader):
    def __init__(self, x):
        self.inputs = iter([{"x": x}])

    def get_next(self):
        return next(self.inputs, None)


def statically(model, x, path, **options):
    onnx.save(version_converter.convert_version(typed(model), 21), path)
    quantization.quantize_static(path, path, OneInput(x), **options)
    return onnx.load(path)


def dynamically(model, _, path, **options):
    quantization.quantize_dynamic(typed(model), path, weight_type=quantization.QuantType.QUInt8, **options)
    return onnx.load(path)


def in_fp16(model, _, path):
    return convert_float_to_float16(typed(model), keep_io_types=True)


FORMS = {
    "fp16": (in_fp16, {}, "Cast"),
    "qdq": (statically, {}, "QuantizeLinear"),
    "qdq per channel": (
        statically,
        {"per_channel": True, "activation_type": quantization.QuantType.QUInt8},
        "QuantizeLinear",
    ),
    "qdq on weights too": (statically, {"extra_options": {"AddQDQPairToWeight": True}}, "QuantizeLinear"),
    "dynamic": (dynamically, {}, "ConvInteger"),
    "dynamic per channel": (dynamically, {"per_channel": True}, "ConvInteger"),
}


def rewritten(form, model, x, tmp_path):
    rewrite, options, mark = FORMS[form]
    model = rewrite(model, x, tmp_path / "model.onnx", **options)
    assert mark in {node.op_type for node in model.graph.node}
    return model


@pytest.mark.parametrize("form", FORMS)
def test_a_classifier_keeps_its_scores(form, tmp_path):
    x = planes(noise(24, 24), 128, 32)
    model = rewritten(form, version_converter.convert_version(opset_9_classifier(), 13), x, tmp_path)
    assert relative_error(run_graph(model, [x])[0], run_reference(opset_9_classifier(), [x])[0]) < 0.03


@pytest.mark.parametrize("form", ["fp16", "qdq per channel", "dynamic"])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_detector_keeps_its_boxes(form, family, tmp_path):
    export = family(96, 96)
    model = rewritten(form, export.model(), planes(IMAGE, export.mean, export.std, export.is_bgr), tmp_path)
    # Rounded weights may change which of two rivals wins, so nothing is suppressed here.
    got = run_model(model, IMAGE, "begin=0", "run=0,0.05,8000", options=["-n", 1])["run"][0]
    expected = expected_detections(export, IMAGE, 96, 96, min_score=0.1, limit=10)
    assert len(expected) == 10
    for box in expected:
        pixels = 0.1 * (box[2:4] - box[:2]).max()
        assert (np.abs(got - box) <= [*[pixels] * 4, 0.05, 0]).all(axis=1).any()


def test_free_sides_and_batch():
    export = families.yolox(64, 96)
    model = export.model()
    for index in (0, 2, 3):
        model.graph.input[0].type.tensor_type.shape.dim[index].dim_param = f"free{index}"
    assert "640 px is assumed" in run_model(model)["assumptions"][0]
    image = noise(64, 96)
    assert_same_detections(detect(model, image, 96), expected_detections(export, image, 64, 96))


def banded_attention(height, width):
    """YOLO12's."""
    net = Net([1, 3, height, width])
    cells = net.Transpose(net.Reshape(net.conv("x", 3, 8, 3, 2), [1, 8, -1]), perm=[0, 2, 1])
    bands = net.Reshape(cells, [4, height * width // 16, 8])
    mixed = net.MatMul(net.Softmax(net.MatMul(bands, net.Transpose(bands, perm=[0, 2, 1]))), bands)
    return net.model([net.Transpose(net.Reshape(mixed, [1, height // 2, width // 2, 8]), perm=[0, 3, 1, 2])])


def test_attention_in_bands_at_another_size():
    x = planes(noise(12, 20))
    expected = run_reference(banded_attention(12, 20), [x])[0]
    assert relative_error(run_graph(banded_attention(16, 16), [x])[0], expected) < 1e-5


@pytest.mark.parametrize(("groups", "stride", "dilation"), [(1, 1, 1), (2, 2, 1), (4, 1, 3)])
def test_convolution_along_one_axis(groups, stride, dilation):
    net = Net([2, 4, 19])
    geometry = {"kernel_shape": [3], "pads": [2, 1], "strides": [stride], "dilations": [dilation]}
    model = net.model(
        [net.Conv("x", net.weights(8, 4 // groups, 3), np.arange(8.0), group=groups, **geometry)]
    )
    x = net.random.normal(0, 1, (2, 4, 19)).astype(np.float32)
    assert relative_error(run_graph(model, [x])[0], run_reference(model, [x])[0]) < 1e-5


def test_weights_that_the_graph_standardises():
    net = Net([1, 3, 8, 8])
    parameters = net.random.uniform(1, 2, (4, 6))
    filters = net.BatchNormalization(net.weights(1, 6, 27), *parameters, training_mode=1, outputs=3)[0]
    model, x = net.model([net.Conv("x", net.Reshape(filters, [6, 3, 3, 3]))]), planes(noise(8, 8))
    assert relative_error(run_graph(model, [x])[0], run_reference(model, [x])[0]) < 1e-5
