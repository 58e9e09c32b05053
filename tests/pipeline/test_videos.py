"""The commands that take videos, against what FFmpeg's program makes of the same files."""

import json
import shutil
import struct
import subprocess

import numpy as np
import pytest
import squares
from PIL import Image
from programs import BUILD, offramp, refusal, replies, report
from videos import HEVC, boxes_in, boxes_of, film, first_frame, zoomed

BEST = "exit2-128-fp32"
SCENES = [squares.scene(seed) for seed in range(12)]
PATCH = 32
COLOURS = np.array(
    [[(200, 30, 40), (30, 190, 60), (40, 50, 210)], [(20, 20, 20), (235, 235, 235), (220, 200, 30)]]
)
PATCHES = Image.fromarray(COLOURS.repeat(PATCH, 0).repeat(PATCH, 1).astype(np.uint8))


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "yard: east.mp4"
    return film(path, [zoomed(scene) for scene in SCENES], "-pix_fmt yuv420p -crf 12 -movflags faststart")


def patches_of(picture):
    return np.asarray(picture.convert("RGB"), int)[PATCH // 2 :: PATCH, PATCH // 2 :: PATCH]


def drawn(detector, video):
    offramp("detect", video, "--model", detector, "--min-score", 1, "--draw", video.parent / "drawn")
    return Image.open(video.parent / "drawn" / f"{video.stem}-000001.jpg")


@pytest.mark.parametrize("options", [[], ["--every-frame", "--threads", 1]])
def test_every_frame_gets_its_line_in_order(detector, clip, options):
    lines = replies("detect", clip, "--model", detector, *options)
    assert [boxes_in(line) for line in lines] == [boxes_of(scene) for scene in SCENES]
    assert [(line["id"], line["frame_id"]) for line in lines] == [(n, f"{clip}#{n}") for n in range(1, 13)]
    assert (lines[0]["width"], lines[0]["height"]) == (256, 192)


def test_videos_and_images_mix_and_a_video_needs_no_extension(detector, clip, tmp_path):
    SCENES[5].picture.save(tmp_path / "a.png")
    shutil.copy(clip, tmp_path / "download")
    lines = replies(
        "detect", tmp_path / "a.png", tmp_path / "download", tmp_path / "a.png", "--model", detector
    )
    assert [line["id"] for line in lines] == list(range(1, 15))
    assert boxes_in(lines[0]) == boxes_in(lines[-1]) == boxes_of(SCENES[5], 1)
    assert len(replies("detect", clip.parent, "--model", detector)) == len(SCENES)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("untagged.mp4", "-pix_fmt yuv420p"),
        ("709.mp4", "-vf scale=out_color_matrix=bt709 -colorspace bt709 -pix_fmt yuv420p"),
        ("709-full.mkv", "-vf scale=out_color_matrix=bt709:out_range=pc -colorspace bt709 -pix_fmt yuvj420p"),
        ("2020-deep.mkv", "-vf scale=out_color_matrix=bt2020 -colorspace bt2020nc -pix_fmt yuv420p10le"),
        ("deep-full.mkv", "-vf scale=out_range=pc -color_range pc -pix_fmt yuv420p10le"),
        ("full.webm", "-vf scale=out_range=pc -color_range pc -pix_fmt yuv420p -deadline realtime -crf 4"),
        ("full.y4m", "-pix_fmt yuvj420p"),
        ("interleaved.avi", "-c:v rawvideo -pix_fmt nv12"),
        ("422.avi", "-c:v mjpeg -q:v 2 -pix_fmt yuvj422p"),
        ("rgb.mov", "-c:v png"),
        ("packed.avi", "-c:v rawvideo -pix_fmt yuyv422"),
        ("bare.mjpeg", "-q:v 2"),
        ("bare.h264", "-pix_fmt yuv444p"),
        ("broadcast.ts", "-c:v mpeg2video -q:v 2"),
    ],
)
def test_colours_come_back(detector, tmp_path, name, options):
    video = film(tmp_path / name, [PATCHES] * 25, options)
    assert np.abs(patches_of(drawn(detector, video)) - COLOURS).max() <= 5


def test_grey_keeps_its_range(detector, tmp_path):
    video = film(tmp_path / "grey.mkv", [PATCHES], "-c:v ffv1 -pix_fmt gray")
    assert np.abs(patches_of(drawn(detector, video)) - patches_of(PATCHES.convert("L"))).max() <= 3


@pytest.mark.parametrize(
    "turn",
    [
        (0, 1, -1, 0),
        (-1, 0, 0, -1),
        (0, -1, 1, 0),
        (-1, 0, 0, 1),
        (1, 0, 0, -1),
        (0, 1, 1, 0),
        (0, -1, -1, 0),
    ],
)
def test_a_turned_video_is_upright_as_ffmpeg_shows_it(detector, tmp_path, turn):
    def matrix(a, b, c, d):
        return struct.pack(">9i", a << 16, b << 16, 0, c << 16, d << 16, 0, 0, 0, 1 << 30)

    video = film(tmp_path / "phone.mp4", [zoomed(SCENES[1])])
    before, _, after = video.read_bytes().rpartition(matrix(1, 0, 0, 1))
    video.write_bytes(before + matrix(*turn) + after)
    first_frame(video).save(tmp_path / "shown.png")
    ours, theirs = replies("detect", video, tmp_path / "shown.png", "--model", detector)
    assert (ours["width"], ours["height"]) == (theirs["width"], theirs["height"])
    assert boxes_in(ours) == boxes_in(theirs) != boxes_of(SCENES[1])
    assert len(boxes_in(ours)) == 3


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("wide-pixels.mp4", "-vf setsar=2 -crf 12"),
        ("interlaced.ts", "-flags +ildct+ilme -crf 12"),
        ("uneven-times.mkv", "-vf setpts=N*N*N -fps_mode vfr -crf 12"),
        (
            "deep.mp4",
            f"{HEVC} -pix_fmt yuv420p10le",
        ),
    ],
)
def test_each_stored_frame_gives_boxes_in_its_stored_pixels(detector, tmp_path, name, options):
    video = film(tmp_path / name, [zoomed(scene) for scene in SCENES], options)
    lines = replies("detect", video, "--model", detector)
    assert [boxes_in(line) for line in lines] == [boxes_of(scene) for scene in SCENES]


@pytest.mark.parametrize("pixels", ["yuv420p", "yuv420p10le", "yuv410p", "bgr0"])
def test_sides_may_be_odd(detector, tmp_path, pixels):
    video = film(tmp_path / "odd.mkv", [PATCHES.crop((0, 0, 87, 55))] * 2, f"-c:v ffv1 -pix_fmt {pixels}")
    picture = drawn(detector, video)
    assert picture.size == (87, 55)
    assert np.abs(patches_of(picture) - COLOURS).max() <= 5


def test_size_and_depth_may_change_within_a_video(detector, tmp_path):
    changes = [(1, "yuv420p"), (3, "yuv420p10le"), (2, "yuv444p10le"), (2, "yuv420p")]
    with (tmp_path / "all.h264").open("wb") as video:
        for scene, (zoom, pixels) in zip(SCENES, changes, strict=False):
            video.write(
                film(tmp_path / "a.h264", [zoomed(scene, zoom)] * 3, f"-pix_fmt {pixels}").read_bytes()
            )
    lines = replies("detect", tmp_path / "all.h264", "--model", detector)
    assert [boxes_in(line) for line in lines] == [
        boxes_of(scene, zoom) for scene, (zoom, _) in zip(SCENES, changes, strict=False) for _ in range(3)
    ]


def test_a_video_that_is_cut_off_gives_its_frames_and_says_so(detector, clip, tmp_path):
    (tmp_path / "cut.mp4").write_bytes(clip.read_bytes()[:-400])
    done = offramp("detect", tmp_path / "cut.mp4", "--model", detector, "--json", status=1)
    assert boxes_in(json.loads(done.stdout.splitlines()[0])) == boxes_of(SCENES[0])
    assert "cut.mp4: the video is" in done.stderr


def test_a_recording_may_begin_between_key_frames(detector, tmp_path):
    whole = film(
        tmp_path / "a.ts", [zoomed(scene) for scene in SCENES], "-g 6 -sc_threshold 0 -bf 0"
    ).read_bytes()
    third_frame = [at for at in range(0, len(whole), 188) if whole[at + 1 : at + 3] == b"\x41\0"][2]
    (tmp_path / "a.ts").write_bytes(whole[third_frame:])
    done = offramp("eval", "--data", tmp_path / "a.ts", "--model", detector)
    assert "6 images" in done.stdout
    assert "leaving out" not in done.stderr


def test_what_is_no_video_is_refused(detector, clip, tmp_path):
    shutil.copy(clip, tmp_path / "other.mp4")
    for text in ["", "hello", "ffconcat version 1.0\nfile other.mp4\n"]:
        (tmp_path / "list.mp4").write_text(text)
        assert "not a video that Offramp reads" in refusal(
            "detect", tmp_path / "list.mp4", "--model", detector
        )
    assert "No such file" in refusal("detect", tmp_path / "gone.mp4", "--model", detector)


def test_a_video_profiles_and_evaluates_as_its_frames_do(detector, clip, tmp_path):
    for scene in SCENES:
        zoomed(scene).save(tmp_path / f"{scene.name}.png")
    cheap = ["--model", detector, "--path", "exit1-128-fp32"]
    of_video, of_frames = (report("eval", "--data", data, *cheap) for data in (clip, tmp_path))
    assert (of_video["images"], of_video["data"]) == (12, "yard: east.mp4, 12 images")
    assert 0 < of_video["accuracy"] == pytest.approx(of_frames["accuracy"], abs=0.1)
    assert report("eval", "--data", clip.parent, "--limit", 5, *cheap)["images"] == 5

    offramp("profile", "--model", detector, "--data", clip, "--output", tmp_path / "profiled.onnx")
    lines = replies("detect", clip, "--model", tmp_path / "profiled.onnx", "--path", "exit2-128-int8")
    assert [boxes_in(line) for line in lines] == [boxes_of(scene) for scene in SCENES]
    assert lines[0]["profiled_accuracy"] > 0.95


def test_a_path_that_z_lacks_runs_with_no_stated_accuracy(detector, clip, tmp_path):
    model = tmp_path / "int8.onnx"
    offramp("profile", "--model", detector, "--data", clip, "--precisions", "int8", "--output", model)
    line = replies("detect", clip, "--model", model, "--path", BEST)[0]
    assert (line["path"], boxes_in(line)) == (BEST, boxes_of(SCENES[0]))
    assert "profiled_accuracy" not in line
    measured = report("eval", "--data", clip, "--model", model, "--path", BEST)
    assert (measured["path"], measured["metric"]) == (BEST, "agreement with exit2-128-int8")
    assert "its paths are" in refusal("detect", clip, "--model", model, "--path", "exit3-128-fp32")


def test_the_module_is_found_when_installed_and_needed_only_for_videos(detector, clip, tmp_path):
    for part in ("cli", "video"):
        subprocess.run(["cmake", "--install", BUILD / part, "--prefix", tmp_path], check=True)
    SCENES[0].picture.save(tmp_path / "a.png")

    def detect(file):
        command = [tmp_path / "bin/offramp", "detect", file, "--model", detector]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    assert len(detect(clip).stdout.splitlines()) == len(SCENES)
    next(tmp_path.rglob("video-*.so")).unlink()
    assert "videos need Offramp's video module" in detect(clip).stderr
    assert detect(tmp_path / "a.png").returncode == 0
