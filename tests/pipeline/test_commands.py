"""Each command from end to end."""

import json
import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
import squares
from layouts import write, write_images, write_voc
from PIL import Image
from programs import ROOT, SAMPLE, offramp, refusal, replies, report
from pycocotools import mask

SCENES = [squares.scene(seed) for seed in range(80)]
SCENE = SCENES[0]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_voc(tmp_path_factory.mktemp("data"), test=SCENES)


@pytest.fixture
def photo(tmp_path):
    return write_images(tmp_path, [SCENE]) / f"{SCENE.name}.png"


@pytest.fixture(scope="module")
def profiled(detector, data):
    output = detector.with_name("profiled.onnx")
    offramp("profile", "--model", detector, "--data", data, "--output", output)
    return output


def boxes(reply):
    return {found["label"]: tuple(found["box"].values()) for found in reply["detections"]}


def expected_boxes(scene, scale=1):
    return {square.label: pytest.approx(np.multiply(square.box, scale), abs=0.1) for square in scene.squares}


def paths_of(model):
    return {path["id"]: path for path in report("inspect", "--model", model)["paths"]}


def test_detect_prints_a_node_s_reply(detector, photo):
    reply = report("detect", "--model", detector, photo)
    assert boxes(reply) == expected_boxes(SCENE)
    assert (reply["width"], reply["height"]) == (128, 96)
    assert reply["path"] in ("exit2-128-fp32", "exit2-128-bf16")
    assert reply["frame_id"] == str(photo)
    scores = [found["score"] for found in reply["detections"]]
    assert scores == sorted(scores, reverse=True)


def test_detect_prints_a_line_and_reads_a_pipe(detector, photo):
    with photo.open("rb") as file:
        line = offramp("detect", "--model", detector, "-", stdin=file).stdout
    assert line.startswith("-: 128x96, exit2-128-")
    assert all(f"[{' '.join(map(str, square.box))}]" in line for square in SCENE.squares)


def test_boxes_are_in_the_upright_full_size_frame(detector, tmp_path):
    large, exif = SCENE.picture.resize((1024, 768), Image.Resampling.NEAREST), Image.Exif()
    exif[0x0112] = 6
    large.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "phone.jpg", exif=exif, subsampling=0)
    assert boxes(report("detect", "--model", detector, tmp_path / "phone.jpg")) == expected_boxes(SCENE, 8)


def test_detect_obeys_its_filters(detector, photo):
    arguments = "detect", "--model", detector, photo
    best, second, third = report(*arguments)["detections"]
    assert report(*arguments, "--max-detections", 1)["detections"] == [best]
    between = (second["score"] + third["score"]) / 2
    assert report(*arguments, "--min-score", between)["detections"] == [best, second]
    faint = *arguments, "--min-score", 0.02
    assert len(report(*faint, "--nms-iou", 1)["detections"]) >= len(report(*faint)["detections"]) + 4
    assert set(boxes(report(*arguments, "--path", "exit1-128-fp32"))) == {"airplane", "couch"}
    assert "exit1-64-fp32" in refusal(*arguments, "--path", "exit9-1-fp32")


def test_a_folder_comes_out_in_order_from_many_threads(detector, data):
    found = replies("detect", "--model", detector, data, "--threads", 4)
    assert [boxes(reply) for reply in found] == [expected_boxes(scene) for scene in SCENES]


def test_a_bad_file_does_not_stop_the_rest(detector, photo):
    write(photo.with_name("broken.JPG"), "<html>")
    done = offramp("detect", "--model", detector, photo.parent, photo.with_name("gone.png"), status=1)
    assert done.stdout.startswith(str(photo))
    assert "broken.JPG: this is an HTML page" in done.stderr
    assert "gone.png: No such file" in done.stderr
    assert "2 of 3 files failed" in done.stderr


@pytest.mark.parametrize("command", [["detect"], ["eval", "--data"]])
def test_photos_in_other_formats_are_not_left_out_silently(detector, photo, command):
    for name in ("phone.HEIC", "scan.tif", "notes.md"):
        write(photo.with_name(name), "")
    warnings = offramp(*command, photo.parent, "--model", detector).stderr
    assert warnings.count(f"left out: 2, such as {photo.with_name('phone.HEIC')}") == 1


def test_drawings_show_the_boxes_and_overwrite_no_input(detector, tmp_path):
    large = SCENE.picture.resize((1024, 768), Image.Resampling.NEAREST)
    for name in ("a.jpg", "a.png"):
        large.save(tmp_path / name)
    original = (tmp_path / "a.jpg").read_bytes()
    offramp("detect", "--model", detector, tmp_path, "--draw", tmp_path)
    assert (tmp_path / "a.jpg").read_bytes() == original
    for name in ("a-2.jpg", "a-3.jpg"):
        change = np.abs(np.asarray(Image.open(tmp_path / name), int) - np.asarray(large)).max(axis=2)
        for left, top, right, bottom in (np.multiply(square.box, 8) for square in SCENE.squares):
            assert change[bottom - 2, left + 8 : right - 8].min() > 50
            assert change[top + 16 : bottom - 16, left + 16 : right - 16].max() < 10


def test_drawings_of_one_name_are_numbered_in_the_order_of_their_inputs(detector, tmp_path):
    names = ["a", "a", "a-3", "a", "a", "a-2"]
    inputs = [tmp_path / f"{number}/{name}.png" for number, name in enumerate(names)]
    for number, path in enumerate(inputs):
        path.parent.mkdir()
        SCENE.picture.resize((100 + number, 96)).save(path)
    offramp("detect", "--model", detector, *inputs, "--draw", tmp_path / "drawn")
    numbers = {path.stem: Image.open(path).width - 100 for path in (tmp_path / "drawn").iterdir()}
    assert numbers == {"a": 0, "a-2": 1, "a-3": 2, "a-4": 3, "a-5": 4, "a-2-2": 5}


def test_inspect_counts_the_cost_of_each_exit(detector):
    info = report("inspect", "--model", detector)
    assert (info["task"], info["labels"]) == ("detector", squares.LABELS)
    shared = 3 * 3 * 8 * 8 + 4 * 3
    macs = [16 * 16 * (shared + own) for own in (3 * 3 * 9, 3 * 3 * 9 + 3 * 3)]
    assert [exit["gmacs"] * 1e9 for exit in info["exits"]] == pytest.approx(macs)
    assert not any("accuracy" in path for path in info["paths"])
    done = offramp("inspect", "--model", detector)
    assert "exit2-128-fp32" in done.stdout
    assert "has no profile" in done.stderr


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_z_holds_what_eval_measures(profiled, data, precision):
    paths = paths_of(profiled)
    for name, accuracy in (("exit2-128", 1), ("exit1-128", 2 / 3), ("exit2-64", 0)):
        path = paths[f"{name}-{precision}"]
        measured = report("eval", "--model", profiled, "--data", data, "--path", path["id"])
        assert path["accuracy"] == pytest.approx(accuracy, abs=0.01)
        assert measured["accuracy"] == pytest.approx(path["accuracy"], abs=1e-5)
        assert measured["mean_gmacs"] == pytest.approx(path["gmacs"], rel=1e-4)


def test_a_profiled_model_runs_in_int8(profiled, photo):
    reply = report("detect", "--model", profiled, photo)
    assert (reply["path"], reply["profiled_accuracy"]) == ("exit2-128-int8", 1)
    assert boxes(reply) == expected_boxes(SCENE)


def test_without_labels_paths_are_judged_and_scaled_by_the_best(detector, data, tmp_path):
    def score_gap(model):
        timid, best = (
            [
                found["score"]
                for reply in replies("detect", "--model", model, data, "--path", path, "--min-score", 0.2)
                for found in reply["detections"]
                if found["label"] == "couch" and found["score"] > 0.2
            ]
            for path in ("exit1-128-fp32", "exit2-128-fp32")
        )
        return np.abs(np.subtract(timid, best)).mean()

    output, limits = tmp_path / "out.onnx", ("--sizes", 128, "--precisions", "fp32")
    offramp("profile", "--model", detector, "--data", data / "JPEGImages", *limits, "--output", output)
    accuracies = {name: path["accuracy"] for name, path in paths_of(output).items()}
    assert accuracies == pytest.approx({"exit1-128-fp32": 2 / 3, "exit2-128-fp32": 1}, abs=0.01)
    assert score_gap(detector) > 0.3
    assert score_gap(output) < 0.08


def test_a_profile_can_replace_its_own_model_and_keep_its_calibration(profiled, data, tmp_path):
    model = shutil.copy(profiled, tmp_path)
    options = "--calibration-frames", 0, "--precisions", "int8", "--sizes", "128, 96", "--limit", 4
    offramp("profile", "--model", model, "--data", data, *options, "--output", model)
    assert set(paths_of(model)) == {f"exit{n}-{size}-int8" for n in (1, 2) for size in (96, 128)}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--precisions", "int4"], '"int4" is not a precision'),
        (["--sizes", "64;128"], "with commas between them"),
        (["--sizes", "0"], "from 1 to 4096"),
        (["--precisions", "int8", "--calibration-frames", 0], "int8 needs a calibration"),
        (["--output", "no/such/folder/out.onnx"], "cannot write"),
        (["--labels", "gone.txt"], "gone.txt: No such file"),
    ],
)
def test_profile_refuses_before_it_works(detector, data, tmp_path, options, cause):
    message = refusal("profile", "--model", detector, "--data", data, "--output", tmp_path / "out", *options)
    assert cause in message
    assert " frames in " not in message
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda z: z.update(version=2), "its version is 2"),
        (lambda z: z["paths"][0].update(exit=3), "no exit 3"),
        (lambda z: z["paths"][0].update(score_slope=-1), "out of range"),
        (lambda z: z["paths"].append(z["paths"][0]), "listed twice"),
    ],
)
def test_a_damaged_profile_is_refused(profiled, tmp_path, change, cause):
    model = onnx.load(profiled)
    (entry,) = (entry for entry in model.metadata_props if entry.key == "offramp.profile")
    change(z := json.loads(entry.value))
    entry.value = json.dumps(z)
    onnx.save(model, tmp_path / "damaged.onnx")
    assert cause in refusal("inspect", "--model", tmp_path / "damaged.onnx")


@pytest.mark.parametrize("options", [[], ["--exact"]])
def test_a_packed_model_stands_alone(profiled, photo, tmp_path, options):
    (parts := tmp_path / "parts").mkdir()
    onnx.save(onnx.load(profiled), parts / "model.onnx", save_as_external_data=True, size_threshold=0)
    packed = tmp_path / "packed.onnx"
    offramp("pack", "--model", parts / "model.onnx", "--output", packed, *options)
    shutil.rmtree(parts)
    assert paths_of(packed) == paths_of(profiled)
    assert boxes(report("detect", "--model", packed, photo)) == expected_boxes(SCENE)
    pixels = {"x": np.asarray(SCENE.picture, np.float32).transpose(2, 0, 1)[None] / 255}
    scores, expected = (
        onnxruntime.InferenceSession(f).run(["scores2"], pixels)[0] for f in (packed, profiled)
    )
    assert np.abs(scores - expected).max() <= (0 if options else 0.2)


def test_a_packed_model_remembers_its_options(detector, photo, tmp_path):
    labels, packed = write(tmp_path / "labels.txt", 'blue\ngrün "2"\nred\n'), tmp_path / "packed.onnx"
    offramp("pack", "--model", detector, "--labels", labels, "--channels", "bgr", "--output", packed)
    expected = dict(zip(["red", 'grün "2"', "blue"], expected_boxes(SCENE).values(), strict=True))
    assert boxes(report("detect", "--model", packed, photo)) == expected


@pytest.mark.skipif(
    not (ROOT / "models/detr-resnet-50.safetensors").exists(),
    reason="scripts/build fetches the default's trunk",
)
def test_the_default_model_finds_the_astronaut():
    best = report("detect", "--model", ROOT / "models/default.onnx", SAMPLE)["detections"][0]
    assert best["label"] == "person"
    left, top, right, bottom = best["box"].values()
    assert mask.iou([[left, top, right - left, bottom - top]], [[20, 15, 345, 369]], [0]).item() > 0.5


def test_bench_reports_what_it_ran(detector, data):
    options = "--precision", "int8", "--runs", 30, "--threads", 2, "--layers", "--keep-shape"
    result = report("bench", "--model", detector, "--images", data, *options)
    assert 0 < result["min_ms"] <= result["median_ms"] <= result["p90_ms"]
    assert (result["runs"], result["photos"], result["exit"], result["calibrated_here"]) == (30, 30, 2, True)
    assert result["detections"] == pytest.approx(3)
    assert 0.9 < sum(layer["gmacs"] for layer in result["layers"]) / result["gmacs"] < 1.001
    assert (
        "exit1-64-fp32"
        in offramp("bench", "--model", detector, "--size", 64, "--exit", 1, "--runs", 1).stdout
    )
    assert "its last is 2" in refusal("bench", "--model", detector, "--exit", 3)


@pytest.mark.parametrize("command", ["detect", "inspect", "profile", "eval", "bench", "pack"])
def test_every_command_explains_itself(command):
    assert command in offramp("--help").stdout
    assert f"Usage: offramp {command}" in offramp(command, "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["detct"], 'no command "detct"'),
        (["detect"], "it needs IMAGE"),
        (["detect", "a.jpg", "--min-score", "25"], "from 0 to 1"),
        (["detect", "a.jpg", "--min-score", "0,5"], 'not "0,5"'),
        (["detect", "a.jpg", "--model"], "--model needs a value"),
        (["eval"], "--data DIR|VIDEO is required"),
        (["bench", "--runs", "1.5"], "whole number"),
        (["inspect", "model.onnx"], "belongs to no option"),
        (["inspect", "--verbose"], "no option --verbose"),
    ],
)
def test_a_wrong_command_line_is_explained(arguments, cause):
    assert cause in offramp(*arguments, status=2).stderr
