"""Videos that FFmpeg's own program writes and reads."""

import io
import subprocess

import numpy as np
import squares
from cameras.simulated import FFMPEG
from PIL import Image

ZOOM = 2
HEVC = "-c:v libx265 -preset ultrafast -x265-params log-level=none:pools=none"


def film(path, pictures, options="-pix_fmt yuv420p -crf 12", fps=25):
    width, height = pictures[0].size
    raw = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{width}x{height}", "-r", str(fps), "-i", "-"]
    pixels = b"".join(picture.tobytes() for picture in pictures)
    subprocess.run(
        [*FFMPEG, *raw, "-threads", "1", *options.split(), f"file:{path}"], input=pixels, check=True
    )
    return path


def first_frame(path):
    done = subprocess.run(
        [*FFMPEG, "-i", path, "-frames:v", "1", "-pix_fmt", "rgb24", "-c:v", "bmp", "-f", "image2pipe", "-"],
        capture_output=True,
        check=True,
    )
    return Image.open(io.BytesIO(done.stdout))


def zoomed(scene, zoom=ZOOM):
    return scene.picture.resize((squares.WIDTH * zoom, squares.HEIGHT * zoom), Image.NEAREST)


def boxes_in(reply):
    sides = ["x_min", "y_min", "x_max", "y_max"]
    return {
        found["label"]: tuple(round(found["box"][side]) for side in sides) for found in reply["detections"]
    }


def boxes_of(scene, zoom=ZOOM):
    return {square.label: tuple(np.multiply(square.box, zoom).tolist()) for square in scene.squares}


def all_boxes_in(reply):
    return sorted((found["label"], *map(round, found["box"].values())) for found in reply["detections"])
