"""Turns what a program has into a file that a node reads."""

import io
import os
import pathlib
import struct
from typing import Any, Protocol

from PIL import ExifTags, Image, ImageOps

# A node takes 32 MiB, header and padding included.
MOST_BMP_BYTES = 33_000_000
LARGE_IMAGE_QUALITY = 95
BMP_HEADER = struct.Struct("<2sI4xI IiiHHI20x 3I")
BMP_INFO_BYTES, BMP_BIT_FIELDS = 40, 3


class Array(Protocol):
    def __array__(self) -> Any: ...


ImageLike = str | os.PathLike[str] | bytes | bytearray | memoryview | Image.Image | Array
# A file in parts, so that large ones need not be copied to join them.
Parts = list[bytes | memoryview]


def checked(array: Any) -> Any:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.dtype != "uint8" or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))):
        raise ValueError(
            "an array must be uint8 of the shape (height, width) or (height, width, 3 or 4), "
            f"not {array.dtype} of {array.shape}"
        )
    return array


def as_picture(array: Any) -> Image.Image:
    if array.shape[2:] == (3,) and array[..., ::-1].flags.c_contiguous:
        # Pillow swaps the channels several times faster than NumPy gathers them.
        return Image.frombytes("RGB", array.shape[1::-1], array[..., ::-1], "raw", "BGR")
    return Image.fromarray(array)


def array_as_bmp(array: Any) -> Parts:
    """The header describes the pixels as they lie in memory, so RGB and a view of BGR need no copy."""
    height, width, channels = array.shape
    places = [0, 1, 2]
    if array.strides[2] < 0:
        array, places = array[..., ::-1], [channels - 1 - place for place in places]
    if not array[0].flags.c_contiguous:
        array = array.copy()
    padding = bytes(-width * channels % 4)
    whole = array.flags.c_contiguous and not padding
    rows = memoryview(array).cast("B") if whole else padding.join([*array, b""])
    header = BMP_HEADER.pack(
        *(b"BM", BMP_HEADER.size + len(rows), BMP_HEADER.size),
        *(BMP_INFO_BYTES, width, -height, 1, 8 * channels, BMP_BIT_FIELDS),
        *(0xFF << 8 * place for place in places),
    )
    return [header, rows]


def encode_picture(picture: Image.Image, jpeg_quality: int | None) -> Parts:
    if picture.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        picture = ImageOps.exif_transpose(picture)
    if picture.mode == "I":  # As an older Pillow opens a grey PNG of 16 bits.
        picture = picture.convert("I;16")
    file = io.BytesIO()
    if picture.mode.startswith("I;16"):
        # Pillow would clip these, so the node gets them as it would from a file.
        picture.save(file, "PNG", compress_level=1)
        return [file.getbuffer()]
    if picture.mode != "RGB":
        # Pillow warns of a palette's transparency unless it goes through RGBA.
        picture = (picture.convert("RGBA") if "transparency" in picture.info else picture).convert("RGB")
    if jpeg_quality or 3 * picture.width * picture.height > MOST_BMP_BYTES:
        picture.save(file, "JPEG", quality=jpeg_quality or LARGE_IMAGE_QUALITY)
    else:
        picture.save(file, "BMP")
    return [file.getbuffer()]


def encode(image: ImageLike, jpeg_quality: int | None) -> Parts:
    if isinstance(image, str | os.PathLike):
        return [pathlib.Path(image).read_bytes()]
    if isinstance(image, bytes | bytearray | memoryview):
        return [bytes(image)]
    if isinstance(image, Image.Image):
        return encode_picture(image, jpeg_quality)
    if not hasattr(image, "__array__"):
        raise TypeError(
            f"an image must be a path, bytes, a PIL image or an array, not {type(image).__name__}"
        )
    array = checked(image.__array__())
    if array.ndim == 3 and 0 < array.size <= MOST_BMP_BYTES and not jpeg_quality:
        return array_as_bmp(array)
    return encode_picture(as_picture(array), jpeg_quality)
