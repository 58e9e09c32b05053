"""Turns what a program has into a file that a node reads."""

import io
import os
import pathlib
from typing import Any, Protocol

from PIL import Image, ImageOps

# A node takes 32 MiB, and a BMP has three bytes a pixel.
MOST_BMP_PIXELS = 11_000_000
LARGE_IMAGE_QUALITY = 95


class Array(Protocol):
    def __array__(self) -> Any: ...


ImageLike = str | os.PathLike[str] | bytes | bytearray | memoryview | Image.Image | Array


def from_array(array: Any) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.dtype != "uint8" or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))):
        raise ValueError(
            "an array must be uint8 of the shape (height, width) or (height, width, 3 or 4), "
            f"not {array.dtype} of {array.shape}"
        )
    return Image.fromarray(array)


def encode(image: ImageLike, jpeg_quality: int | None) -> bytes:
    if isinstance(image, str | os.PathLike):
        return pathlib.Path(image).read_bytes()
    if isinstance(image, bytes | bytearray | memoryview):
        return bytes(image)
    if isinstance(image, Image.Image):
        picture = ImageOps.exif_transpose(image)
    elif hasattr(image, "__array__"):
        picture = from_array(image.__array__())
    else:
        raise TypeError(
            f"an image must be a path, bytes, a PIL image or an array, not {type(image).__name__}"
        )
    file = io.BytesIO()
    if picture.mode.startswith("I;16") or "A" in picture.getbands() or "transparency" in picture.info:
        # Pillow would clip the one and drop the other, so the node gets them as it would from a file.
        picture.save(file, "PNG", compress_level=1)
    elif jpeg_quality or picture.width * picture.height > MOST_BMP_PIXELS:
        picture.convert("RGB").save(file, "JPEG", quality=jpeg_quality or LARGE_IMAGE_QUALITY)
    else:
        picture.convert("RGB").save(file, "BMP")
    return file.getvalue()
