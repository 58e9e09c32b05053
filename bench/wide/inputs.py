"""Pictures and videos of any size, made once from the sample photo and kept in the build folder."""

import random
import subprocess
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from cameras.simulated import FFMPEG
from offramp_cli import PROGRAM, ROOT
from peers.cache import cached
from PIL import ExifTags, Image

TILE = (480, 360)
TURNED = Image.Exif()
TURNED[ExifTags.Base.Orientation] = 6
FORMATS: dict[str, tuple[str, dict[str, Any]]] = {
    "JPEG": ("jpg", {"quality": 85}),
    "JPEG, progressive": ("progressive.jpg", {"quality": 85, "progressive": True}),
    "JPEG, with restarts": ("restarts.jpg", {"quality": 85, "restart_marker_rows": 1}),
    "JPEG, turned": ("turned.jpg", {"quality": 85, "exif": TURNED}),
    "PNG": ("png", {"compress_level": 3}),
    "WebP": ("webp", {"method": 0}),
    "WebP, lossless": ("lossless.webp", {"lossless": True, "method": 0, "quality": 0}),
    "BMP": ("bmp", {}),
}
# As FFmpeg's filters, over a picture. Each has sensor noise.
SCENES = {
    "still": "null",
    "walker": "split[a][b];[b]scale=iw/5:-2[c];[a][c]overlay=x=mod(n*W/100\\,W):y=H/2",
    "panning": "scroll=horizontal=0.01",
}


def kept(name: str, make: Callable[[Path], object]) -> Path:
    folder = PROGRAM.parents[1] / "bench/wide"
    folder.mkdir(parents=True, exist_ok=True)
    return cached(folder / name, make)


def height_for(width: int) -> int:
    return width * 9 // 16


def dimensions(width: int) -> str:
    return f"{width}x{height_for(width)}"


@cache
def picture(width: int) -> Image.Image:
    """Tiled with parts of the photo, so that every size has the same detail in each pixel."""
    chance, photo = random.Random(width), Image.open(ROOT / "pipeline/sample.jpg")
    canvas = Image.new("RGB", (width, height_for(width)))
    tile = min(TILE[0], canvas.width), min(TILE[1], canvas.height)
    for top in range(0, canvas.height, tile[1]):
        for left in range(0, canvas.width, tile[0]):
            x, y = chance.uniform(0, photo.width / 4), chance.uniform(0, photo.height / 4)
            part = (x, y, x + photo.width * 3 / 4, y + photo.height * 3 / 4)
            canvas.paste(photo.resize(tile, box=part), (left, top))
    return canvas


def image(width: int, kind: str = "JPEG") -> Path:
    suffix, options = FORMATS[kind]
    return kept(f"{width}.{suffix}", lambda path: picture(width).save(path, **options))


def video(width: int, frames: int, scene: str = "walker", fps: int = 25) -> Path:
    """H.264 as cameras code it, at a tenth of a bit for each pixel."""
    filters = f"format=yuv420p,loop={frames}:1,setpts=N/{fps}/TB,{SCENES[scene]},noise=alls=4:allf=t"
    rate = width * height_for(width) * fps // 10
    coding = f"-r {fps} -frames:v {frames} -c:v libx264 -preset superfast -bf 0 -g {2 * fps} -b:v {rate}"
    arguments = [*FFMPEG, "-i", str(image(width)), "-filter_complex", filters, *coding.split()]
    return kept(
        f"{width}-{scene}-{frames}-{fps}.mp4", lambda path: subprocess.run([*arguments, path], check=True)
    )
