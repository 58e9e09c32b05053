"""Decoding and scaling, against Pillow and the formula."""

import io
import os
import struct
import subprocess
import zlib
from dataclasses import dataclass

import numpy as np
import pytest
from PIL import Image, ImageOps
from programs import BUILD, SAMPLE

# Odd sides leave partial blocks and padded rows.
PHOTO = Image.open(SAMPLE).convert("RGB").resize((131, 97))
ORIENTATION = 0x0112


class RefusedError(Exception):
    pass


@dataclass
class Decoded:
    pixels: np.ndarray
    upright: tuple
    memory: int


@pytest.fixture
def decode(tmp_path):
    def run(data, long_side=0, size=(), isa=None):
        (tmp_path / "image").write_bytes(data)
        done = subprocess.run(
            [BUILD / "tests/bin/decode_image", tmp_path / "image", *map(str, (long_side, *size))],
            capture_output=True,
            env=os.environ | ({"OFFRAMP_ISA": isa} if isa else {}),
        )
        if done.returncode == 2:
            raise RefusedError(done.stderr.decode())
        assert done.returncode == 0, done.stderr.decode()
        header, _, pixels = done.stdout.partition(b"\n")
        *upright, width, height, memory = map(int, header.split())
        pixels = np.frombuffer(pixels, np.uint8).reshape(height, width, 4)[..., :3].astype(int)
        return Decoded(pixels, tuple(upright), memory)

    return run


def encode(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def pillow(data):
    return np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB")).astype(int)


def difference(pixels, expected):
    assert pixels.shape == expected.shape
    return np.abs(pixels - expected)


def png_chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def png(width, height, depth, rows, interlace=0):
    header = struct.pack(">IIBBBBB", width, height, depth, 2, 0, 0, interlace)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    return (
        b"\x89PNG\r\n\x1a\n" + png_chunk(b"IHDR", header) + png_chunk(b"IDAT", data) + png_chunk(b"IEND", b"")
    )


def interlaced_png():
    passes = (0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)
    rows = [row for y, x, down, across in passes for row in np.asarray(PHOTO)[y::down, x::across]]
    return png(*PHOTO.size, 8, rows, interlace=1)


def bmp(bits, rows, height, compression=0, masks=b""):
    body = b"".join(row.tobytes() + bytes(-row.nbytes % 4) for row in rows)
    header = struct.pack("<IiiHHI20x", 40, PHOTO.width, height, 1, bits, compression) + masks
    return b"BM" + struct.pack("<I4xI", 14 + len(header) + len(body), 14 + len(header)) + header + body


def bmp_565():
    red, green, blue = np.asarray(PHOTO).astype("<u2").transpose(2, 0, 1)
    packed = (red >> 3) << 11 | (green >> 2) << 5 | blue >> 3
    return bmp(16, packed[::-1], PHOTO.height, 3, struct.pack("<III", 0xF800, 0x7E0, 0x1F))


def without_huffman_tables(data):
    """Many webcams leave out the standard tables."""
    while (start := data.find(b"\xff\xc4")) >= 0:
        data = data[:start] + data[start + 2 + int.from_bytes(data[start + 2 : start + 4]) :]
    return data


JPEG = encode(PHOTO, "JPEG")
KINDS = {
    **{f"jpeg subsampling {n}": encode(PHOTO, "JPEG", subsampling=n) for n in range(3)},
    **{f"jpeg {mode}": encode(PHOTO.convert(mode), "JPEG") for mode in ("L", "CMYK")},
    "jpeg progressive": encode(PHOTO, "JPEG", progressive=True),
    "jpeg rgb": encode(PHOTO, "JPEG", keep_rgb=True),
    "jpeg restarts": encode(PHOTO, "JPEG", restart_marker_rows=1),
    "jpeg with a trailer": JPEG + bytes(100) + b"trailer",
    "jpeg with no tables": without_huffman_tables(JPEG),
    "jpeg with two pictures": encode(PHOTO, "MPO", save_all=True, append_images=[ImageOps.flip(PHOTO)]),
    "jpeg with damaged exif": encode(PHOTO, "JPEG", exif=b"Exif\0\0MM\0*\xff\xff\xff\xff"),
    **{f"png {mode}": encode(PHOTO.convert(mode), "PNG") for mode in ("1", "L", "LA", "P", "RGB", "RGBA")},
    "png 4-bit palette": encode(PHOTO.quantize(16), "PNG", bits=4),
    "png 16-bit": png(*PHOTO.size, 16, (np.asarray(PHOTO).astype(int) * 257).astype(">u2")),
    "png interlaced": interlaced_png(),
    "png animated": encode(PHOTO, "PNG", save_all=True, append_images=[ImageOps.flip(PHOTO)]),
    "webp lossy": encode(PHOTO, "WEBP"),
    "webp lossless": encode(PHOTO, "WEBP", lossless=True),
    "webp alpha": encode(Image.merge("RGBA", [*PHOTO.split(), PHOTO.convert("L")]), "WEBP"),
    **{f"bmp {mode}": encode(PHOTO.convert(mode), "BMP") for mode in ("1", "L", "P", "RGB", "RGBA")},
    "bmp top down": bmp(24, np.asarray(PHOTO)[..., ::-1], -PHOTO.height),
    "bmp 565": bmp_565(),
}


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("kind", KINDS)
def test_decodes_as_pillow_does(decode, kind):
    assert difference(decode(KINDS[kind]).pixels, pillow(KINDS[kind])).max() <= 1


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_turns_upright(decode, kind, orientation):
    exif = Image.Exif()
    exif.endian = "<>"[orientation % 2]
    exif[ORIENTATION] = orientation
    data = encode(PHOTO, kind, exif=exif)
    decoded = decode(data)
    assert decoded.upright == (PHOTO.size if orientation < 5 else PHOTO.size[::-1])
    assert difference(decoded.pixels, pillow(data)).max() <= 1


@pytest.mark.parametrize(("long_side", "width"), [(0, 512), (257, 512), (256, 256), (100, 128), (1, 64)])
def test_jpeg_is_reduced_but_not_below_the_size_asked(decode, long_side, width):
    decoded = decode(SAMPLE.read_bytes(), long_side)
    assert decoded.upright == (512, 384)
    assert difference(decoded.pixels, np.asarray(Image.open(SAMPLE).reduce(512 // width))).mean() < 3


@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("long_side", [64, 128])
def test_a_reduced_progressive_jpeg_matches_a_baseline_one(decode, mode, long_side):
    picture = Image.open(SAMPLE).convert(mode)
    progressive, baseline = (
        decode(encode(picture, "JPEG", progressive=flag, subsampling=0), long_side).pixels
        for flag in (True, False)
    )
    assert difference(progressive, baseline).max() <= (3 if long_side == 64 else 0)


def test_memory_counts_coefficients_and_the_turned_copy(decode):
    picture, exif = PHOTO.resize((128, 64)), Image.Exif()
    exif[ORIENTATION] = 6
    assert decode(encode(picture, "JPEG"), 16).memory == 16 * 8 * 4
    assert decode(encode(picture, "JPEG", exif=exif), 16).memory == 2 * 16 * 8 * 4
    progressive = encode(picture, "JPEG", progressive=True, subsampling=0)
    assert decode(progressive, 16).memory == 16 * 8 * 4 + 128 * 64 * 3 * 2


@pytest.mark.parametrize("kind", ["jpeg L", "jpeg progressive", "png RGB", "webp lossy", "bmp RGB"])
def test_a_cut_off_file_says_so(decode, kind):
    data = KINDS[kind]
    for length in (13, 40, len(data) // 2, len(data) - 1):
        with pytest.raises(RefusedError, match=f"cut off after {length} bytes"):
            decode(data[:length])


def resized_jpeg(width, height):
    start = JPEG.index(b"\xff\xc0") + 5
    return JPEG[:start] + struct.pack(">HH", height, width) + JPEG[start + 4 :]


REFUSALS = {
    "is empty": b"",
    "limit of 32 MiB": JPEG + bytes(32 << 20),
    "20000x20000; the limit is 100 megapixels": resized_jpeg(20000, 20000),
    "70000x1; the limit": png(70000, 1, 8, []),
    "no pixels": png(0, 5, 8, []),
    "JPEG image cannot be read": JPEG[: len(JPEG) // 2] + b"\xff\xd9",
    "PNG image cannot be read": png(*PHOTO.size, 8, np.asarray(PHOTO)[:10]),
    "a GIF": encode(PHOTO, "GIF"),
    "a TIFF": encode(PHOTO, "TIFF"),
    "animated": encode(PHOTO, "WEBP", save_all=True, append_images=[ImageOps.flip(PHOTO)]),
    "an HTML page": b"<!DOCTYPE html><html>401 Unauthorized</html>",
    "base64": b"data:image/jpeg;base64,/9j/4AAQSkZJRg==",
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_a_refusal_names_its_cause(decode, cause):
    with pytest.raises(RefusedError, match=cause):
        decode(REFUSALS[cause])


def bilinear(pixels, width, height):
    """Between pixel centres, with no filter for reductions: OpenCV's INTER_LINEAR, which trains detectors."""
    for axis, length in enumerate((height, width)):
        last = pixels.shape[axis] - 1
        position = np.clip((np.arange(length) + 0.5) * (last + 1) / length - 0.5, 0, last)
        low = position.astype(int)
        share = (position - low).reshape([-1] + [1] * (2 - axis))
        pixels = pixels.take(low, axis) * (1 - share) + pixels.take(np.minimum(low + 1, last), axis) * share
    return pixels


def noise(width, height):
    return np.random.default_rng(width).integers(0, 256, (height, width, 3), np.uint8)


@pytest.mark.parametrize(
    ("source", "size"),
    [
        ((500, 375), (320, 240)),
        ((64, 48), (64, 48)),
        ((64, 48), (32, 24)),
        ((37, 23), (131, 99)),
        ((1, 1), (9, 9)),
        ((1400, 9), (701, 13)),
        ((700, 5), (1333, 3)),
    ],
)
def test_scaling_is_bilinear(decode, source, size):
    pixels = noise(*source)
    data = encode(Image.fromarray(pixels), "BMP")
    scaled = decode(data, size=size).pixels
    assert difference(scaled, bilinear(pixels.astype(float), *size)).max() <= 2.5
    assert (decode(data, size=size, isa="portable").pixels == scaled).all()


@pytest.mark.parametrize(("size", "block"), [((40, 30), 3), ((21, 13), 8), ((700, 2), 5)])
def test_a_large_reduction_averages_every_pixel(decode, size, block):
    picture = Image.fromarray(noise(size[0] * block, size[1] * block))
    scaled = decode(encode(picture, "BMP"), size=size).pixels
    assert difference(scaled, np.asarray(picture.reduce(block))).max() <= 1
    assert (decode(encode(picture, "BMP"), size=size, isa="portable").pixels == scaled).all()


@pytest.mark.parametrize("size", [(100, 75), (171, 67), (23, 200)])
def test_an_uneven_reduction_keeps_things_in_place(decode, size):
    rows, columns = np.indices((251, 256))
    ramps = np.dstack([rows, columns, 255 - rows])
    scaled = decode(encode(Image.fromarray(ramps.astype(np.uint8)), "BMP"), size=size).pixels
    # The last block of each side is short, and moves the last pixel a little.
    assert difference(scaled, bilinear(ramps, *size))[:-1, :-1].max() <= 1.5
