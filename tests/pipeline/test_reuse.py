"""Reuse between a video's frames, and tiles, on scenes whose every answer is known."""

import subprocess

import numpy as np
import onnx
import pytest
import squares
from cameras.simulated import FFMPEG
from PIL import Image
from programs import ROOT, offramp, refusal, replies, report
from reuse.scoring import found_share
from squares import LABELS, SIDE, STRIDE
from videos import all_boxes_in, film

WIDTH, HEIGHT = 384, 256
PATH = f"exit2-{WIDTH}-fp32"
LOSSLESS = "-pix_fmt yuv420p -qp 0 -preset ultrafast"
DATA = ROOT.parent / "shared/data"


def picture(placed, level=255, zoom=1, size=(WIDTH, HEIGHT)):
    """`placed` has a colour's index, a left and a top for each square."""
    pixels = np.zeros((size[1], size[0], 3), np.uint8)
    for colour, left, top in placed:
        pixels[top : top + SIDE, left : left + SIDE, colour] = level
    return Image.fromarray(pixels.repeat(zoom, 0).repeat(zoom, 1))


def boxes_of(placed, zoom=1):
    return sorted(
        (LABELS[colour], *(zoom * side for side in (left, top, left + SIDE, top + SIDE)))
        for colour, left, top in placed
    )


def looks(lines):
    return "".join(line["reuse"]["looked_at"][0] for line in lines)


def wanderers(seed, frames=70):
    """A square of each colour comes, walks, stops and goes in its own lane, beside one that never moves."""
    random = np.random.default_rng(seed)
    lefts, steps, is_there = STRIDE * random.integers(0, 40, 3), np.zeros(3, int), np.zeros(3, bool)
    for _ in range(frames):
        is_there ^= random.random(3) < np.where(is_there, 0.04, 0.15)
        steps = np.where(random.random(3) < 0.2, random.integers(-1, 2, 3), steps)
        lefts = (lefts + STRIDE * steps).clip(0, WIDTH - SIDE)
        yield [(0, 200, 232), *((i, int(lefts[i]), 40 * i * i) for i in np.flatnonzero(is_there))]


@pytest.fixture
def watch(detector, tmp_path):
    def run(pictures, *options, coding=LOSSLESS):
        video = film(tmp_path / f"{len(list(tmp_path.iterdir()))}.mp4", pictures, coding)
        return replies("detect", video, "--model", detector, "--path", PATH, "--threads", 1, *options)

    return run


def test_a_still_scene_is_looked_at_once_in_each_interval(watch):
    placed = [(0, 16, 16), (2, 200, 120)]
    lines = watch([picture(placed)] * 9, "--refresh-frames", 4)
    assert looks(lines) == "fnnnfnnnf"
    assert [line["reuse"]["frames_since_whole"] for line in lines] == [0, 1, 2, 3, 0, 1, 2, 3, 0]
    for line in lines:
        is_whole = line["reuse"]["looked_at"] == "frame"
        assert all_boxes_in(line) == boxes_of(placed)
        assert [found.get("reused", False) for found in line["detections"]] == [not is_whole] * 2
        assert (line["cost"]["gmacs"] > 0) == is_whole
    assert looks(watch([picture(placed)] * 52)) == "f" + "n" * 49 + "fn"


def test_every_frame_and_photos_reuse_nothing(watch, detector, tmp_path):
    picture([(1, 8, 8)]).save(tmp_path / "a.png")
    photos = replies("detect", tmp_path / "a.png", tmp_path / "a.png", "--model", detector, "--path", PATH)
    for line in [*watch([picture([(1, 8, 8)])] * 3, "--every-frame"), *photos]:
        assert "reuse" not in line
        assert "reused" not in line["detections"][0]
        assert line["cost"]["gmacs"] == photos[0]["cost"]["gmacs"] > 0


@pytest.mark.parametrize(("seed", "zoom"), [(0, 1), (1, 1), (2, 2), (3, 3)])
def test_objects_that_come_walk_stop_and_go_are_right_in_every_frame(watch, seed, zoom):
    scenes = list(wanderers(seed))
    lines = watch([picture(placed, zoom=zoom) for placed in scenes])
    assert [all_boxes_in(line) for line in lines] == [boxes_of(placed, zoom) for placed in scenes]
    assert sum(line["cost"]["gmacs"] for line in lines) < 0.5 * len(lines) * lines[0]["cost"]["gmacs"]
    for line in lines:
        fresh = [found["box"] for found in line["detections"] if "reused" not in found]
        for box in fresh if line["reuse"]["looked_at"] != "frame" else []:
            assert any(
                region["x_min"] <= box["x_min"] < box["x_max"] <= region["x_max"]
                and region["y_min"] <= box["y_min"] < box["y_max"] <= region["y_max"]
                for region in line["reuse"]["regions"]
            )


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_turned_video_is_looked_at_in_the_right_places(detector, tmp_path, degrees):
    stored = film(tmp_path / "stored.mp4", [picture(placed) for placed in wanderers(4, 30)], LOSSLESS)
    turning = ["-c", "copy", "-metadata:s:v", f"rotate={degrees}"]
    subprocess.run([*FFMPEG, "-i", stored, *turning, tmp_path / "turned.mp4"], check=True)
    command = ["detect", tmp_path / "turned.mp4", "--model", detector, "--path", PATH]
    lines, wholes = replies(*command), replies(*command, "--every-frame")
    assert lines[0]["width"] == (WIDTH if degrees == 180 else HEIGHT)
    assert list(map(all_boxes_in, lines)) == list(map(all_boxes_in, wholes))
    assert looks(lines).count("r") > 10


def test_a_change_too_slow_to_see_between_two_frames_adds_up(watch):
    pictures = [picture([(2, 96, 96)], level) for level in [*range(130, 256), *range(255, 130, -1)]]
    lines, wholes = watch(pictures, "--refresh-frames", 1000), watch(pictures, "--every-frame")
    assert not lines[0]["detections"]
    assert not lines[-1]["detections"]
    assert found_share(wholes, lines) == found_share(lines, wholes) == 1
    assert looks(lines).count("n") > len(lines) / 2


@pytest.mark.parametrize("colour", range(3))
def test_a_dim_newcomer_is_found_at_once(watch, colour):
    """The options make the model take a level of 16 for full colour."""
    placed = [(colour, 96, 96)]
    lines = watch([picture([])] * 5 + [picture(placed, 16)] * 3 + [picture([])], "--std", 14)
    assert [all_boxes_in(line) for line in lines] == [[]] * 5 + [boxes_of(placed)] * 3 + [[]]


def test_noise_is_no_change_and_hides_no_newcomer(watch):
    random = np.random.default_rng(0)
    scenes = [[(0, 16, 16)]] * 20 + [[(0, 16, 16), (1, 304, 200)]] * 5
    grains = (random.integers(0, 24, (HEIGHT, WIDTH, 1), np.uint8) for _ in scenes)
    lines = watch([Image.fromarray(np.asarray(picture(placed, 230)) + next(grains)) for placed in scenes])
    assert [all_boxes_in(line) for line in lines] == list(map(boxes_of, scenes))
    assert looks(lines).count("n") >= 21


def test_a_change_of_light_and_a_moving_camera_get_whole_frames(watch):
    wall = np.random.default_rng(0).integers(0, 40, (HEIGHT // STRIDE, 3 * WIDTH // STRIDE, 1), np.uint8)
    world = np.asarray(picture([(0, 320, 40), (2, 360, 160)], 215, size=(3 * WIDTH, HEIGHT)))
    world = world + wall.repeat(STRIDE, 0).repeat(STRIDE, 1)
    views = [world[:, left : left + WIDTH] for left in range(0, 30 * STRIDE, STRIDE)]
    pictures = [Image.fromarray(view) for view in [views[0] // 4] * 2 + views + [views[-1]] * 12]
    lines = watch(pictures)
    assert list(map(all_boxes_in, lines)) == list(map(all_boxes_in, watch(pictures, "--every-frame")))
    assert [len(line["detections"]) for line in lines] == [0] * 2 + [2] * 42
    assert looks(lines).startswith("fn" + "f" * 30)
    assert looks(lines).endswith("n" * 6)


def test_a_box_that_a_limit_left_out_moves_up_when_a_better_one_goes(watch):
    weak, strong = np.asarray(picture([(0, 16, 16)], 225)), np.asarray(picture([(1, 304, 200)]))
    pictures = [Image.fromarray(pixels) for pixels in [weak + strong] * 2 + [weak] * 2]
    labels = [[box[0] for box in all_boxes_in(line)] for line in watch(pictures, "--max-detections", 1)]
    assert labels == [["couch"]] * 2 + [["airplane"]] * 2
    assert [len(line["detections"]) for line in watch(pictures, "--min-score", 0.85)] == [1, 1, 0, 0]


def test_a_classifier_keeps_its_answer_or_looks_at_the_whole_frame(tmp_path):
    onnx.save(squares.classifier(), tmp_path / "classifier.onnx")
    video = film(
        tmp_path / "a.mp4",
        [Image.new("RGB", (64, 48), colour) for colour in ("red", "red", "blue", "blue")],
        LOSSLESS,
    )
    lines = replies("detect", video, "--model", tmp_path / "classifier.onnx")
    assert looks(lines) == "fnfn"
    assert [line["detections"][0]["class_id"] for line in lines] == [0, 0, 2, 2]


@pytest.mark.parametrize("size", [(2, 2), (600, 2), (14, 10), (130, 34)])
def test_tiny_and_thin_videos_give_what_every_frame_gives(watch, size):
    pictures = [Image.new("RGB", size, colour) for colour in ("black", "black", "red", "red", "blue")]
    assert list(map(all_boxes_in, watch(pictures))) == list(
        map(all_boxes_in, watch(pictures, "--every-frame"))
    )


def scattered(seed, size):
    random = np.random.default_rng(seed)
    return [
        (
            int(random.integers(3)),
            left + STRIDE * int(random.integers(4)),
            top + STRIDE * int(random.integers(4)),
        )
        for left in range(0, size[0] - 2 * SIDE + 1, 72)
        for top in range(0, size[1] - 2 * SIDE + 1, 72)
    ]


def is_near(reply, placed):
    """A tile may lie between the model's cells."""
    found = all_boxes_in(reply)
    return len(found) == len(placed) and all(
        any(one[0] == box[0] and np.abs(np.subtract(one[1:], box[1:])).max() <= STRIDE / 2 for one in found)
        for box in boxes_of(placed)
    )


@pytest.mark.parametrize(
    ("size", "name"), [((768, 480), "a.png"), ((200, 840), "a.bmp"), ((696, 408), "a.jpg")]
)
def test_tiles_find_each_small_object_once_wherever_the_seams_fall(detector, tmp_path, size, name):
    placed = scattered(size[0], size)
    picture(placed, size=size).save(tmp_path / name, quality=98, subsampling=0)
    command = ["detect", tmp_path / name, "--model", detector, "--min-score", 0.1]
    whole, tiled = report(*command), report(*command, "--min-object-px", 16)
    assert (whole["detections"], "tiles" in whole) == ([], False)
    assert is_near(tiled, placed)
    assert (tiled["reason"], tiled["width"]) == ("min_object_px", size[0])
    assert tiled["cost"]["gmacs"] > whole["cost"]["gmacs"] * (max(size) / 128) ** 2 * 0.9
    assert f"{tiled['tiles']} tiles" in offramp(*command, "--min-object-px", 16).stdout
    assert "tiles" not in report(*command, "--min-object-px", max(size) / 8)


def test_too_many_tiles_are_refused_with_a_height_that_works(detector, tmp_path):
    picture([], size=(2000, 1500)).save(tmp_path / "a.png")
    command = ["detect", tmp_path / "a.png", "--model", detector, "--min-object-px"]
    least = int(refusal(*command, 16).split("objects under ")[1].split()[0])
    assert 50 < report(*command, least)["tiles"] <= 100
    assert "even in tiles" in refusal(*command, least - 1)


def test_a_tiled_video_reuses_too(detector, tmp_path):
    scenes = list(wanderers(5, 30))
    video = film(tmp_path / "a.mp4", [picture(placed) for placed in scenes], LOSSLESS)
    lines = replies("detect", video, "--model", detector, "--min-object-px", 16, "--min-score", 0.1)
    assert all(map(is_near, lines, scenes))
    assert lines[0]["tiles"] > 6
    assert looks(lines).count("r") > 10


@pytest.mark.skipif(not DATA.exists(), reason="../shared/data is absent")
def test_a_real_detector_on_real_footage_agrees_with_itself(tmp_path):
    cutting = ["-frames:v", "60", "-c", "copy", tmp_path / "pets.mp4"]
    subprocess.run([*FFMPEG, "-i", DATA / "pets09-s2l1/video.mp4", *cutting], check=True)
    command = ["detect", tmp_path / "pets.mp4", "--model", DATA / "models/yolo11n_int8.onnx", "--threads", 1]
    command += ["--path", "exit1-640-fp32"]
    lines, wholes = replies(*command), replies(*command, "--every-frame")
    assert min(found_share(wholes, lines), found_share(lines, wholes)) >= 0.98
    assert sum(line["cost"]["gmacs"] for line in lines) < sum(line["cost"]["gmacs"] for line in wholes) * 0.7
