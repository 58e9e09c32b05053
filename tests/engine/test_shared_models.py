"""Other people's trained detectors on real photos, against ONNX Runtime and each family's own recipe."""

import runpy

import numpy as np
import onnx
import pytest
from drivers import ROOT, run_model, run_reference
from expected_boxes import assert_same_detections, letterbox, planes, suppress
from PIL import Image

SHARED = ROOT.parent / "shared"
STRIDES = (8, 16, 32)

pytestmark = pytest.mark.skipif(not (SHARED / "data/models").is_dir(), reason="../shared/data is absent")


def corners(centers, sides):
    return np.hstack([centers - sides / 2, centers + sides / 2])


def cells(height, width):
    """Each cell's column and row, and its stride."""
    grids = [np.indices((height // stride, width // stride))[::-1].reshape(2, -1).T for stride in STRIDES]
    return np.vstack(grids), np.repeat(STRIDES, [len(grid) for grid in grids])[:, None]


def yolov8(model, image, height, width):
    canvas, corner = letterbox(image, height, width, 114, is_centered=True)
    rows = run_reference(model, [planes(canvas)])[0][0].T
    return suppress(corners(rows[:, :2], rows[:, 2:4]), rows[:, 4:], 0.5, image, corner)


def yolov5(model, image, height, width):
    canvas, corner = letterbox(image, height, width, 114, is_centered=True)
    rows = run_reference(model, [planes(canvas)])[0][0]
    return suppress(corners(rows[:, :2], rows[:, 2:4]), rows[:, 4:5] * rows[:, 5:], 0.45, image, corner)


def yolox(model, image, height, width):
    canvas, _ = letterbox(image, height, width, 114, is_centered=False)
    rows = run_reference(model, [planes(canvas, std=1, is_bgr=True)])[0][0]
    positions, strides = cells(height, width)
    boxes = corners(rows[:, :2] + positions, np.exp(rows[:, 2:4])) * strides
    return suppress(boxes, rows[:, 4:5] * rows[:, 5:], 0.45, image)


def nanodet(model, image, height, width):
    canvas, corner = letterbox(image, height, width, 0, is_centered=True)
    x = planes(canvas, (103.53, 116.28, 123.675), (57.375, 57.12, 58.395), is_bgr=True)
    outputs = [output[0] for output in run_reference(model, [x])]
    weights = np.exp(np.vstack(outputs[3:]).reshape(-1, 4, 8))
    distances = weights @ np.arange(8) / weights.sum(axis=2)
    positions, strides = cells(height, width)
    boxes = (np.tile(positions + 0.5, 2) + distances * [-1, -1, 1, 1]) * strides
    return suppress(boxes, np.vstack(outputs[:3]), 0.6, image, corner)


def float_twin(model):
    return runpy.run_path(SHARED / "tools/float_twin.py")["float_twin"](model)


def widened(model):
    """Offramp computes in float whatever the file says, so the reference must too."""
    for node in model.graph.node:
        for attribute in node.attribute:
            if node.op_type == "Cast" and attribute.i == onnx.TensorProto.FLOAT16:
                attribute.i = onnx.TensorProto.FLOAT
    for tensor in tensors_of(model):
        if tensor.data_type == onnx.TensorProto.FLOAT16:
            replace(tensor, onnx.numpy_helper.to_array(tensor).astype(np.float32))
    for port in [*model.graph.input, *model.graph.output]:
        if port.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16:
            port.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    return model


def tensors_of(model):
    attributes = [attribute for node in model.graph.node for attribute in node.attribute]
    return [*model.graph.initializer, *[attribute.t for attribute in attributes if attribute.HasField("t")]]


def replace(tensor, array):
    tensor.CopyFrom(onnx.numpy_helper.from_array(array, tensor.name))


def resized_constant(array, side, height, width):
    """What the exporter would have written for another input."""
    positions, strides = cells(height, width)
    all_cells = len(cells(side, side)[0])
    if array.shape[-1:] == (all_cells,):
        return (positions.T[None] + 0.5 if array.ndim == 3 else strides.T).astype(array.dtype)
    for stride in STRIDES:
        was, rows, columns = side // stride, height // stride, width // stride
        if array.shape == (1, 3, was, was, 2):
            is_grid = array[0, 0, 0, 0, 0] != array[0, 0, 0, 1, 0]
            grid = np.indices((rows, columns))[::-1].transpose(1, 2, 0) * is_grid
            return (array[:, :, :1, :1] + grid).astype(array.dtype)
        if array.dtype == np.int64 and array.ndim == 1 and len(array) > 2:
            if array[-2:].tolist() == [was, was]:
                return np.array([*array[:-2], rows, columns])
            array = np.where(array == was * was, rows * columns, array)
    return np.where(array == all_cells, len(positions), array) if array.dtype == np.int64 else array


def reexported(model, side, height, width):
    for tensor in tensors_of(model):
        replace(tensor, resized_constant(onnx.numpy_helper.to_array(tensor), side, height, width))
    dims = model.graph.input[0].type.tensor_type.shape.dim
    dims[2].dim_value, dims[3].dim_value = height, width
    model.graph.ClearField("value_info")
    for port in model.graph.output:
        port.type.tensor_type.ClearField("shape")
    return model


MODELS = {
    "yolo11n_int8": (320, float_twin, yolov8),
    "yolov8n_int8": (640, float_twin, yolov8),
    "yolov5n_fp16": (640, widened, yolov5),
    "yolox_nano_416x416": (416, lambda model: model, yolox),
    "nanodet_m_320": (320, lambda model: model, nanodet),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("photo", "size"), [(0, None), (1, 256), (2, 448)])
def test_boxes_with_no_option(name, photo, size):
    side, in_float, recipe = MODELS[name]
    path = SHARED / f"data/models/{name}.onnx"
    with Image.open(sorted((SHARED / "data/voc07-test-200/JPEGImages").iterdir())[photo]) as original:
        scale = (size or side) / max(original.size)
        image = np.array(original.resize([round(length * scale) for length in original.size]))
    height, width = (-(-length // 32) * 32 for length in image.shape[:2])
    expected = recipe(reexported(in_float(onnx.load(path)), side, height, width), image, height, width)
    report = run_model(path, image, f"begin=0,{size or 0}", "run=0,0.25")
    assert_same_detections(report["run"][0], expected)
    assert (len(report["label"]), report["label"][0]) == (80, "person")
