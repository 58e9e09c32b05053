"""The JPEG files that are sent."""

import io
from pathlib import Path

from PIL import Image, ImageOps

PHOTO_COUNT, FRAME_COUNT = 200, 20
FULL_HD, TILE, QUALITY = (1920, 1080), (480, 360), 85


def photos(folder: Path) -> list[bytes]:
    found = sorted(folder.rglob("*.jpg"))[:PHOTO_COUNT]
    if len(found) < FRAME_COUNT:
        raise SystemExit(
            f"{folder} has {len(found)} .jpg files, and the benchmark takes at least {FRAME_COUNT}."
        )
    return [path.read_bytes() for path in found]


def fitted(file: bytes, size: tuple[int, int]) -> Image.Image:
    return ImageOps.fit(Image.open(io.BytesIO(file)).convert("RGB"), size)


def as_jpeg(picture: Image.Image) -> bytes:
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=QUALITY)
    return file.getvalue()


def enlarged(files: list[bytes]) -> list[bytes]:
    """1080p frames that are smooth, and so small."""
    return [as_jpeg(fitted(file, FULL_HD)) for file in files[:FRAME_COUNT]]


def mosaics(files: list[bytes]) -> list[bytes]:
    """1080p frames with detail in every pixel."""
    corners = [(left, top) for top in range(0, FULL_HD[1], TILE[1]) for left in range(0, FULL_HD[0], TILE[0])]
    frames = []
    for number in range(FRAME_COUNT):
        picture = Image.new("RGB", FULL_HD)
        for place, corner in enumerate(corners):
            picture.paste(fitted(files[(number * len(corners) + place) % len(files)], TILE), corner)
        frames.append(as_jpeg(picture))
    return frames
