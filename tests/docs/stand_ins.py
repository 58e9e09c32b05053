"""Small files in the place of those that a reader brings."""

import json
import shutil

import families
import layouts
import onnx
import squares
import videos
from cascaded import HARD_EVERY
from PIL import Image
from programs import ROOT, SAMPLE

FRAMES_FOR_GATES = 120


def write_yolo(path):
    export = families.yolov8(320, 320, classes=len(squares.LABELS))
    export.metadata["names"] = str(dict(enumerate(squares.LABELS)))
    onnx.save(export.model(), path)


def write_squares_detector(path):
    model = squares.detector()
    settings = json.loads(model.metadata_props[-1].value)
    settings["input"]["size"] = 640
    settings["sizes"] = [640]
    model.metadata_props[-1].value = json.dumps(settings)
    onnx.save(model, path)


def write_yard(path):
    """Most frames are empty, so that a cascade pays."""
    empty = Image.new("RGB", (5 * squares.WIDTH, 5 * squares.HEIGHT))
    frames = [
        empty if number % HARD_EVERY else videos.zoomed(squares.scene(number), 5)
        for number in range(FRAMES_FOR_GATES)
    ]
    videos.film(path, frames, "-pix_fmt yuv420p -preset ultrafast -g 10")


def write_stand_ins(folder):
    scenes = [squares.scene(seed) for seed in range(4)]
    for name in ("photo.jpg", "car.jpg"):
        shutil.copy(SAMPLE, folder / name)
    for name in ("yolo11n.onnx", "profiled.onnx"):
        write_yolo(folder / name)
    write_squares_detector(folder / "yolov8n.onnx")
    shutil.copy(ROOT / "models/tiny.onnx", folder / "plates.onnx")
    write_yard(folder / "yard.mp4")
    layouts.write_images(folder / "frames", scenes)
    for root in ("VOC2007", "VOCdevkit/VOC2007"):
        layouts.write_voc(folder / root, trainval=scenes[:2], test=scenes[2:])
