"""`offramp-train elasticize`, on the miniatures of each family and on a detector with set weights."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnxruntime import quantization
from PIL import Image

from offramp_train import trainer
from offramp_train.cli import main
from offramp_train.data import read_data
from offramp_train.elasticize import fit, graft, library
from offramp_train.elasticize.detector import Detector, Session, Tap
from offramp_train.elasticize.exits import choose_taps, create_exits, taps_of
from offramp_train.elasticize.teacher import label
from offramp_train.frames import Batch
from offramp_train.offramp_cli import offramp

ROOT = Path(__file__).parents[2]
sys.path.append(str(ROOT / "tests/engine"))
import families  # noqa: E402
from expected_boxes import noise, planes  # noqa: E402
from nets import Net  # noqa: E402

SHARED_MODELS = ROOT.parent / "shared/data/models"
SIDE, SQUARE = 96, 24
FAMILIES = {
    "yolov8": families.yolov8,
    "yolov10": lambda *sides: families.yolov8(*sides, ending="topk"),
    "yolov5": families.yolov5,
    "yolox": families.yolox,
    "nanodet": families.nanodet,
    "ssd": families.ssd,
    "ssd torchvision": lambda *sides: families.ssd(*sides, is_torchvision=True),
}


def saved(model, path):
    onnx.save(model, path)
    return path


def square_finder(opset=17):
    """It finds red couches and green cats of 24 px. Its layers after the first block only cost time."""
    net = Net([1, 3, "height", "width"], opset=opset)

    def mean(x, mixing, side, bias=0.0, **form):
        weights = np.multiply.outer(mixing, np.full((side, side), side**-2))
        return net.Conv(x, weights, np.full(len(mixing), float(bias)), **form)

    colours = net.Relu(mean("x", np.vstack([1.5 * np.eye(3) - 0.5, np.zeros((13, 3))]), 8, strides=[8, 8]))
    fine = net.Relu(mean(colours, np.eye(16), 1))
    middle = net.Relu(net.conv(fine, 16, 16, 3, 2))
    coarse = net.Relu(net.conv(middle, 16, 16, 3, 2))
    late = net.Relu(net.conv(coarse, 16, 1024, 3))
    levels = [
        {
            "stride": stride,
            "scores": mean(x, gains, 3, -9, pads=[1] * 4),
            "boxes": mean(x, np.zeros((4, gains.shape[1])), 1, 1.5),
        }
        for stride, x, gains in ((8, fine, 13 * np.eye(2, 16)), (32, late, np.zeros((2, 1024))))
    ]
    settings = {
        "head": "ltrb",
        "labels": ["couch", "cat"],
        "input": {"size": SIDE},
        "sizes": [64, SIDE],
        "nms_iou": 0.3,
    }
    outputs = [level[key] for level in levels for key in ("scores", "boxes")]
    return net.model(outputs, {"offramp.model": json.dumps(settings | {"exits": [{"levels": levels}]})})


def write_squares(folder, seeds):
    folder.mkdir()
    for seed in seeds:
        random, pixels = np.random.default_rng(seed), np.zeros((64, SIDE, 3), np.uint8)
        for channel, half in enumerate(random.permutation(2)):
            left, top = 48 * half + 8 * random.integers(3), 8 * random.integers(5)
            pixels[top : top + SQUARE, left : left + SQUARE, channel] = 255
        Image.fromarray(pixels).save(folder / f"{seed}.png")
    return folder


def add_untrained_exits(model, output):
    torch.manual_seed(0)
    with Detector(model) as detector:
        exits = create_exits(detector, 3).eval()
    graft.write_with_exits(model, exits, output)
    return exits


def own_results(model, frame):
    """At every size, in each float precision that this CPU has."""
    results = {}
    with Detector(model) as detector, Session(detector) as session:
        for size in detector.sizes:
            for precision in {library.FP32, detector.fastest_precision}:
                session.begin(frame, size, precision)
                for exit_index in range(detector.exit_count):
                    results[size, precision] = session.detect(exit_index, 0.001).tolist()
    assert all(results.values())
    return results


@pytest.mark.parametrize("family", FAMILIES)
def test_a_familys_own_results_keep_every_bit(family, tmp_path):
    model, output = saved(FAMILIES[family](96, 128).model(), tmp_path / "in.onnx"), tmp_path / "out.onnx"
    exits = add_untrained_exits(model, output)
    assert own_results(output, noise(90, 120)) == own_results(model, noise(90, 120))
    with Detector(output) as elastic:
        assert elastic.exit_count == len(exits) + 1 > 1


@pytest.mark.skipif(not SHARED_MODELS.is_dir(), reason="../shared/data is absent")
@pytest.mark.parametrize("name", ["yolo11n_int8", "yolov5n_fp16", "yolox_nano_416x416", "nanodet_m_320"])
def test_a_real_detectors_results_keep_every_bit(name, tmp_path):
    model, output = SHARED_MODELS / f"{name}.onnx", tmp_path / "out.onnx"
    add_untrained_exits(model, output)
    photo = np.asarray(Image.open(ROOT / "pipeline/sample.jpg"))
    assert own_results(output, photo) == own_results(model, photo)
    onnxruntime.InferenceSession(output)
    with Detector(output) as elastic:
        costs = [elastic.macs(index) for index in range(4)]
    assert costs == sorted(set(costs))


def test_a_quantised_files_results_keep_every_bit(tmp_path):
    class Frames(quantization.CalibrationDataReader):
        left = iter([{"x": planes(noise(96, 96))}])

        def get_next(self):
            return next(self.left, None)

    plain = onnx.shape_inference.infer_shapes(families.yolov8(96, 96).model())
    quantization.quantize_static(
        saved(plain, tmp_path / "plain.onnx"), tmp_path / "qdq.onnx", Frames(), op_types_to_quantize=["Conv"]
    )
    add_untrained_exits(tmp_path / "qdq.onnx", tmp_path / "out.onnx")
    assert own_results(tmp_path / "out.onnx", noise(64, 96)) == own_results(
        tmp_path / "qdq.onnx", noise(64, 96)
    )


@pytest.mark.parametrize("opset", [9, 10, 11, 13, 21])
def test_onnx_runtime_computes_the_exits_that_were_trained(opset, tmp_path):
    model, frame = saved(square_finder(opset), tmp_path / "in.onnx"), noise(64, SIDE)
    exits = add_untrained_exits(model, tmp_path / "out.onnx")
    batch = Batch(frame[None], np.zeros((1, 1, 4), np.float32), None, None)
    with Detector(model, taps_of(exits)) as detector, Session(detector) as session:
        taps, _ = fit.run_detector(batch, taps_of(exits), session, library.FP32, torch.float32)
    expected = [cells.detach() for head in exits.values() for level in head(taps) for cells in level]
    got = onnxruntime.InferenceSession(tmp_path / "out.onnx").run(None, {"x": planes(frame)})[4:]
    for one, other in zip(got, expected, strict=True):
        # The biases are stored in fp16, and are large beside what untrained filters add.
        one, other = (cells - cells.mean((2, 3), keepdims=True) for cells in (one, other.numpy()))
        np.testing.assert_allclose(one, other, atol=0.02 * np.abs(other).max())


@pytest.mark.parametrize(
    ("family", "expected"),
    [("yolov8", [10, 28, 50, 48]), ("yolox", [10, 20, 50, 40]), ("ssd", [10, 24, 50, 48])],
)
def test_boxes_follow_the_frame_into_the_input(family, expected, tmp_path):
    batch = Batch(noise(80, 128)[None], np.array([[[10, 20, 50, 40]]], np.float32), None, None)
    with (
        Detector(saved(FAMILIES[family](96, 128).model(), tmp_path / "in.onnx")) as detector,
        Session(detector) as session,
    ):
        _, boxes = fit.run_detector(batch, [], session, library.FP32, torch.float32)
    assert boxes.tolist() == [[expected]]


def test_taps_are_the_ends_of_blocks(tmp_path):
    export = families.yolov8(64, 64)
    with Detector(saved(export.model(), tmp_path / "in.onnx")) as detector:
        taps = detector.find_taps()
    # No layer inside a branch of the head is one, and the sum at stride 16 follows the map at 32.
    assert [tap.stride for tap in taps] == [2, 4, 8, 16, 32, 16]
    assert taps[0].macs == 32 * 32 * 27 * families.WIDTH
    assert taps[-1].sources == {tap.stride: tap.name for tap in taps}


def test_exits_are_spread_over_the_ends_of_stages():
    stages = [(4, 10), (8, 20), (16, 30), (16, 34), (32, 47), (16, 52), (8, 59), (16, 65), (32, 90)]
    taps = [Tap(str(macs), 16, stride, macs, {8: "fine"}) for stride, macs in stages]
    assert [tap.macs for tap in choose_taps(taps, 100, 3)] == [34, 47, 65]
    assert [tap.macs for tap in choose_taps(taps, 100, 9)] == [20, 34, 47, 52, 59, 65]
    with pytest.raises(ValueError, match="early enough"):
        choose_taps(taps, 20, 3)


def test_the_model_labels_only_the_classes_that_the_data_lacks(voc_folder, tmp_path, capsys):
    first, second, *_ = sorted(voc_folder.glob("JPEGImages/*"))
    with Image.open(first) as image:
        image.paste("lime", (40, 107, 80, 147))
        image.save(first, quality=100, subsampling=0)
    second.write_bytes(second.read_bytes()[:-400])
    model = saved(square_finder(), tmp_path / "in.onnx")
    with Detector(model) as detector:
        samples = {
            sample.image: sample for sample in label(read_data(voc_folder, "--model", model), detector, 2, 60)
        }
    assert second not in samples
    assert f"left out an image: cannot decode {second}" in capsys.readouterr().err
    assert samples[first].classes.tolist() == [0, 1]
    np.testing.assert_allclose(samples.pop(first).boxes, [[20, 30, 80, 70], [40, 107, 80, 147]], atol=1)
    assert {tuple(sample.classes) for sample in samples.values()} == {(0,)}


def elasticize(model, data, output, *options):
    main(["elasticize", *map(str, [model, "--data", data, "--output", output, "--threads", 2, *options])])


def test_an_exit_learns_from_unlabelled_frames_and_resumes(tmp_path, monkeypatch):
    frames, unseen = (
        write_squares(tmp_path / "frames", range(24)),
        write_squares(tmp_path / "unseen", range(50, 70)),
    )
    model, output = tmp_path / "profiled.onnx", tmp_path / "made/elastic.onnx"
    offramp(
        "profile",
        "--model",
        saved(square_finder(), tmp_path / "in.onnx"),
        "--data",
        frames,
        "--output",
        model,
    )
    monkeypatch.setattr(fit, "RECIPE", replace(fit.RECIPE, steps=200, batches_per_step=1))
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    steps, step = [], trainer.Trainer.step

    def step_until_stopped(self, losses):
        steps.append(self.steps)
        if len(steps) == 4:
            monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 60)
            raise KeyboardInterrupt
        return step(self, losses)

    monkeypatch.setattr(trainer.Trainer, "step", step_until_stopped)
    with pytest.raises(SystemExit, match="resumes"):
        elasticize(model, frames, output, "--exits", 1)
    assert not output.exists()
    elasticize(model, frames, output, "--exits", 1)
    assert steps[:5] == [0, 1, 2, 3, 3]
    assert list(output.parent.iterdir()) == [output]

    # The old calibration and Z knew nothing of the exit, so the file is profiled again.
    assert "offramp.calibration" not in {entry.key for entry in onnx.load(output).metadata_props}
    offramp("profile", "--model", output, "--data", frames, "--output", output)
    result = json.loads(
        offramp("eval", "--model", output, "--data", unseen, "--path", "exit1-64-int8", "--json")
    )
    assert result["accuracy"] > 0.6

    def boxes(path, number):
        lines = offramp(
            "detect", "--model", path, "--path", f"exit{number}-96-int8", "--json", unseen
        ).splitlines()
        return [[one["box"] for one in json.loads(line)["detections"]] for line in lines]

    assert boxes(output, 2) == boxes(model, 1)


def test_a_file_whose_results_would_change_is_not_written(tmp_path, monkeypatch):
    def careless(path, exits, with_exits=graft.with_exits):
        model = with_exits(path, exits)
        weights = model.graph.initializer[0]
        weights.raw_data = (onnx.numpy_helper.to_array(weights) * np.float32(1.0001)).tobytes()
        return model

    monkeypatch.setattr(graft, "with_exits", careless)
    model = saved(families.yolov8(64, 64).model(), tmp_path / "in.onnx")
    before = model.read_bytes()
    with pytest.raises(ValueError, match="would change the results"):
        add_untrained_exits(model, model)
    assert (list(tmp_path.iterdir()), model.read_bytes()) == ([model], before)


def test_what_cannot_be_done_is_refused_with_its_cause(tmp_path):
    dark = tmp_path / "dark"
    dark.mkdir()
    Image.new("RGB", (64, 64)).save(dark / "night.png")
    net = Net([1, 3, 32, 32])
    classifier = net.model([net.Flatten(net.GlobalAveragePool(net.conv("x", 3, 5)))])
    for model, cause in [
        (classifier, "is a classifier"),
        (families.own(64, 64).model(), "has 2 exits already"),
        (families.yolov8(64, 64, offset=0).model(), "not those of a family"),
        (square_finder(), "finds nothing in these 1 images"),
    ]:
        with pytest.raises(SystemExit, match=cause):
            elasticize(saved(model, tmp_path / "in.onnx"), dark, tmp_path / "out.onnx")
    with pytest.raises(SystemExit, match=r"missing\.onnx"):
        elasticize(tmp_path / "missing.onnx", dark, tmp_path / "out.onnx")
    with pytest.raises(SystemExit, match="is a folder"):
        elasticize(tmp_path / "in.onnx", dark, dark)
    assert not (tmp_path / "out.onnx").exists()
