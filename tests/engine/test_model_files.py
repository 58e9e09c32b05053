"""Labels and options, external data, saving, and files that are damaged."""

import json

import families
import numpy as np
import onnx
import pytest
from drivers import (
    INT8,
    LINKED,
    PACKED,
    PACKED_8,
    RefusedError,
    detect,
    relative_error,
    run_graph,
    run_model,
    run_reference,
)
from expected_boxes import assert_same_detections, expected_detections, noise, planes
from nets import Net
from onnx import TensorProto, helper

IMAGE = noise(64, 64)


@pytest.fixture
def model():
    return families.yolov8(64, 64).model()


@pytest.fixture
def linked(tmp_path):
    """The same model, with its weights in a second file."""
    path = tmp_path / "my models" / "é.onnx"
    path.parent.mkdir()
    onnx.save(families.yolov8(64, 64).model(), path, save_as_external_data=True, location="weights.bin")
    return path


def labelled(*labels):
    return [word for label in labels for word in ("-l", label)]


def test_eighty_unnamed_classes_are_cocos():
    report = run_model(families.yolov8(64, 64, classes=80).model())
    assert [report["label"][i] for i in (0, 11, 62, 79)] == ["person", "stop sign", "tv", "toothbrush"]
    assert "COCO" in report["assumptions"][0]


def test_other_unnamed_classes_go_by_number(model):
    report = run_model(model)
    assert report["label"] == list("01234")
    assert "--labels" in report["assumptions"][0]


@pytest.mark.parametrize(
    "spell",
    [
        repr,
        json.dumps,
        lambda names: json.dumps(list(names.values())),
        lambda names: json.dumps(dict(reversed(names.items()))),
    ],
)
def test_ultralytics_names(model, spell):
    names = ["men's hat", 'a "b"', "both ' and \"", "vélo, 2: x", "back\\slash"]
    helper.set_model_props(model, {"names": spell(dict(enumerate(names)))})
    assert run_model(model)["label"] == names


def test_an_ssds_labels_may_start_with_the_background():
    assert run_model(families.ssd(64, 64).model(), options=labelled(*"_abcde"))["label"] == list("abcde")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (labelled("a", "b"), "5 classes, but 2 labels"),
        (labelled("a", "b", "c", "d", "\udce9"), "label 5 is not UTF-8"),
        (["-c", "grb"], "rgb or bgr"),
        (["-s", "1,0,1"], "std must not be 0"),
        (["-m", "1,nan,1"], "finite"),
        (["-n", "45"], "at most 1"),
        (["-n", "nan"], "at most 1"),
    ],
)
def test_wrong_options(model, options, message):
    with pytest.raises(RefusedError, match=message):
        run_model(model, options=options)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (["run=0"], "no frame"),
        (["begin=0", "run=1"], "no exit 1"),
        ([f"begin={INT8}"], "needs a calibration"),
        (["begin=0,5000"], "from 1 to 4096"),
    ],
)
def test_wrong_calls(model, steps, message):
    with pytest.raises(RefusedError, match=message):
        run_model(model, IMAGE, *steps)


@pytest.mark.parametrize("shape", [(1, 1), (1, 3000), (3000, 2)])
def test_extreme_frames(model, shape):
    boxes = detect(model, noise(*shape), min_score=0)[:, :4]
    assert len(boxes) > 0
    assert (boxes >= 0).all()
    assert (boxes <= shape[::-1] * 2).all()


def test_the_overlap_option_is_used_and_saved(tmp_path):
    export = families.yolov8(64, 64)
    run_model(export.model(), None, f"save={LINKED},{tmp_path}/out.onnx", options=["-n", 0.875])
    export.iou = 0.875
    got = detect(tmp_path / "out.onnx", IMAGE)
    assert_same_detections(got, expected_detections(export, IMAGE, 64, 64))
    assert len(got) > len(detect(export.model(), IMAGE))


def test_saving_keeps_options_calibration_and_unread_fields(model, tmp_path):
    model.doc_string = model.graph.node[0].doc_string = "kept"
    options = [*labelled(*"vwxyz"), "-c", "bgr", "-m", "0.1,2,3", "-s", "200,210,220"]
    steps = [f"begin={INT8}", "run=0,0.1"]
    before = run_model(
        model, IMAGE, "calibrate=0", *steps, f"save={LINKED},{tmp_path}/out.onnx", options=options
    )
    after = run_model(tmp_path / "out.onnx", IMAGE, *steps)
    assert (after["label"], after["assumptions"]) == (list("vwxyz"), [""])
    assert_same_detections(after["run"][0], before["run"][0], 0, 0)
    saved = onnx.load(tmp_path / "out.onnx")
    assert (saved.graph, saved.doc_string) == (model.graph, "kept")


@pytest.mark.parametrize(
    ("mode", "folder", "stays_linked"),
    [(LINKED, "my models", True), (LINKED, ".", False), (PACKED, "my models", False)],
)
def test_external_data(model, linked, tmp_path, mode, folder, stays_linked):
    out = tmp_path / folder / "out.onnx"
    run_model(linked, None, f"save={mode},{out}")
    assert (
        any(tensor.external_data for tensor in onnx.load(out, load_external_data=False).graph.initializer)
        == stays_linked
    )
    for path in (linked, out):
        assert_same_detections(detect(path, IMAGE), detect(model, IMAGE), 0, 0)


@pytest.mark.parametrize("opset", [11, 17])
@pytest.mark.parametrize(
    ("real", "stored"), [("float32", "float32"), ("float16", "float16"), ("float32", "float16")]
)
def test_eight_bit_weights_stay_plain_onnx(tmp_path, opset, real, stored):
    net = Net([1, 3, 16, 16], opset=opset, element_type=helper.np_dtype_to_tensor_dtype(np.dtype(real)))
    weights = net.weights(64, 64, 3, 3).astype(stored)
    hidden = net.Relu(net.Conv("x", net.weights(64, 3, 3, 3).astype(real)))
    model = net.model(
        [net.Conv(hidden, weights if real == stored else net.Cast(weights, to=TensorProto.FLOAT))]
    )
    if opset == 11:
        model.ir_version = 3
        for tensor in model.graph.initializer:
            model.graph.input.append(
                helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
            )
    out, x = tmp_path / "out.onnx", planes(noise(16, 16)).astype(real)
    run_model(model, None, f"save={PACKED_8},{out}", options=["-u"])
    assert out.stat().st_size < 1.2 * weights.size
    rounded = run_reference(out, [x])[0]
    assert 0 < relative_error(rounded, run_reference(model, [x])[0]) < 0.02
    assert relative_error(run_graph(out, [x])[0], rounded) < 2e-3


@pytest.mark.parametrize(
    ("name", "message"),
    [("missing/out.onnx", "cannot write"), (".", "cannot write"), ("weights.bin", "own weights")],
)
def test_a_failed_save_changes_nothing(linked, name, message):
    before = {path: path.read_bytes() for path in linked.parent.iterdir()}
    with pytest.raises(RefusedError, match=message):
        run_model(linked, None, f"save={LINKED},{linked.parent}/{name}")
    assert {path: path.read_bytes() for path in linked.parent.iterdir()} == before


def test_external_data_that_is_short_or_missing(linked):
    weights = linked.parent / "weights.bin"
    weights.write_bytes(weights.read_bytes()[:-1])
    with pytest.raises(RefusedError, match=r"weights\.bin is too short"):
        run_model(linked)
    weights.unlink()
    with pytest.raises(RefusedError, match=r"my models/weights\.bin, which cannot be read: No such file"):
        run_model(linked)


@pytest.mark.parametrize("location", ["../weights.bin", "{folder}/weights.bin", "link.bin"])
def test_external_data_must_lie_in_the_models_folder(linked, tmp_path, location):
    (linked.parent / "link.bin").symlink_to((linked.parent / "weights.bin").rename(tmp_path / "weights.bin"))
    model = onnx.load(linked, load_external_data=False)
    for tensor in model.graph.initializer:
        for entry in tensor.external_data:
            entry.value = location.format(folder=tmp_path) if entry.key == "location" else entry.value
    linked.write_bytes(model.SerializeToString())
    with pytest.raises(RefusedError, match="model's folder"):
        run_model(linked)


def test_nodes_out_of_order_and_typed_lists(model):
    expected = detect(model, IMAGE)
    model.graph.node.reverse()
    for tensor in model.graph.initializer:
        array = onnx.numpy_helper.to_array(tensor)
        tensor.CopyFrom(helper.make_tensor(tensor.name, tensor.data_type, array.shape, array.ravel()))
    assert_same_detections(detect(model, IMAGE), expected, 0, 0)


def nest(model):
    node = helper.make_node("Identity", ["x"], ["y"])
    for _ in range(20):
        node = helper.make_node("If", ["x"], ["y"], then_branch=helper.make_graph([node], "branch", [], []))
    model.graph.node.append(node)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda model: model.graph.node.append(model.graph.node[0]), "twice"),
        (lambda model: model.graph.node.pop(0), "nothing defines"),
        (lambda model: model.graph.node[1].input.append(model.graph.node[2].output[0]), "cycle"),
        (lambda model: model.graph.initializer[0].dims.append(2), "does not hold"),
        (lambda model: model.graph.initializer[0].dims.append(2**62), "too large"),
        (lambda model: model.graph.input.add(name="y", type=model.graph.input[0].type), "2 inputs"),
        (lambda model: model.ClearField("opset_import"), "no opset"),
        (lambda model: helper.set_model_props(model, {"offramp.format": "2"}), "format 2.*upgrade"),
        (lambda model: helper.set_model_props(model, {"offramp.model": "{"}), "damaged"),
        (
            lambda model: helper.set_model_props(model, {"offramp.model": '{"head": "new"}'}),
            "unknown to this version",
        ),
        (lambda model: helper.set_model_props(model, {"offramp.calibration": "?"}), "calibration"),
        (nest, "nest more than 8"),
    ],
)
def test_damaged_graphs(model, damage, message):
    damage(model)
    with pytest.raises(RefusedError, match=message):
        run_model(model)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"<!DOCTYPE html>", "not an ONNX file"),
        (b"PK\3\4", "export it to ONNX"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\x72\x00" * 8_000_000, "far more memory"),
    ],
    ids=["empty", "page", "checkpoint", "pointer", "millions of empty entries"],
)
def test_files_that_are_no_model(content, message):
    with pytest.raises(RefusedError, match=message):
        run_model(content)


def test_a_file_cut_short_anywhere(model):
    whole = model.SerializeToString()
    for length in [
        *range(1, 10),
        *range(10, len(whole), len(whole) // 20),
        *range(len(whole) - 8, len(whole)),
    ]:
        with pytest.raises(RefusedError, match="cut short"):
            run_model(whole[:length])


def test_paths_that_are_no_model(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(2**31)
    for name, message in [("huge", "2 GiB"), ("absent", "absent: No such file"), (".", "not a regular file")]:
        with pytest.raises(RefusedError, match=message):
            run_model(tmp_path / name)


@pytest.mark.parametrize(
    "family", [families.yolov8, families.yolov5, families.nanodet, families.ssd, families.own]
)
def test_changed_bytes_give_an_error_or_boxes_but_never_a_crash(family):
    model, random = family(64, 64).model(), np.random.default_rng(0)
    whole = model.SerializeToString()
    is_weight = np.zeros(len(whole), bool)
    for tensor in model.graph.initializer:
        if tensor.data_type == TensorProto.FLOAT:
            is_weight[whole.find(tensor.raw_data) :][: len(tensor.raw_data)] = True
    refused = 0
    for position in random.choice(np.flatnonzero(~is_weight), 60):
        changed = bytearray(whole)
        changed[position] ^= 1 << random.integers(8)
        try:
            detect(bytes(changed), IMAGE)
        except RefusedError:
            refused += 1
    assert 0 < refused < 60
