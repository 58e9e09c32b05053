"""Decoding and scaling, against Pillow and the formula."""

import io
import os
import struct
import subprocess
import zlib
from dataclasses import dataclass

import numpy as np
import pytest
from frames import WRITERS, encoded, png_chunk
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


def pillow(data):
    picture = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    if picture.mode == "I;16":
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    return np.asarray(picture.convert("RGBA")).astype(int)[..., :3]


def difference(pixels, expected):
    assert pixels.shape == expected.shape
    return np.abs(pixels - expected)


def png(width, height, rows):
    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    return (
        b"\x89PNG\r\n\x1a\n" + png_chunk(b"IHDR", header) + png_chunk(b"IDAT", data) + png_chunk(b"IEND", b"")
    )


JPEG = encoded(PHOTO, "JPEG")


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("kind", WRITERS)
def test_decodes_as_pillow_does(decode, kind):
    data = WRITERS[kind](PHOTO)
    decoded = decode(data)
    assert decoded.upright == PHOTO.size
    assert difference(decoded.pixels, pillow(data)).max() <= 1
    # A camera's frame has its colours repeated, where libjpeg would interpolate them.
    as_video = difference(decode(data, long_side=-1).pixels, decoded.pixels)
    assert as_video.mean() < 2.5 if kind.startswith("jpeg") else as_video.max() <= 2


def run_length_bmp(bits, width, height, codes):
    """Its palette is a ramp of blue."""
    palette = b"".join(bytes([index, 0, 0, 0]) for index in range(1 << bits))
    header = struct.pack("<IiiHHII16x", 40, width, height, 1, bits, {8: 1, 4: 2}[bits], len(codes)) + palette
    return b"BM" + struct.pack("<I4xI", 14 + len(header) + len(codes), 14 + len(header)) + header + codes


@pytest.mark.parametrize(
    ("bits", "codes", "rows"),
    [
        (8, "0207 0003 01020300 0000 0002 0201 0109 0001", ["00900", "00000", "77123"]),
        (4, "0312 0000 0005 34567000 0000 0989 0001", ["89898", "34567", "12100"]),
    ],
)
def test_run_lengths_may_be_literal_skip_and_overhang(decode, bits, codes, rows):
    blues = decode(run_length_bmp(bits, 5, 3, bytes.fromhex(codes))).pixels[..., 2]
    assert ["".join(map(str, row)) for row in blues] == rows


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
        decode(encoded(picture, "JPEG", progressive=flag, subsampling=0), long_side).pixels
        for flag in (True, False)
    )
    assert difference(progressive, baseline).max() <= (3 if long_side == 64 else 0)


LARGE = PHOTO.resize((2563, 99))
LARGE_KINDS = [
    "png",
    "png alpha",
    "png interlaced",
    "png turned 6",
    "png 16-bit",
    "webp lossless",
    "webp alpha",
]
LARGE_KINDS += ["webp", "bmp", "bmp top down", "bmp alpha", "bmp palette"]


@pytest.mark.parametrize("kind", LARGE_KINDS)
def test_other_formats_are_reduced_to_the_means_of_blocks(decode, kind):
    data = WRITERS[kind](LARGE)
    whole = decode(data)
    # Blocks count from the stored image's corner, which is the top right of one that is turned.
    step = -1 if "turned" in kind else 1
    picture = Image.fromarray(whole.pixels[:, ::step].astype(np.uint8))
    for long_side, reduction, isa in [(100, 4, None), (641, 2, "portable")]:
        reduced = decode(data, long_side, isa=isa)
        error = difference(reduced.pixels[:, ::step], np.asarray(picture.reduce(reduction)))
        if kind == "webp":  # libwebp scales it, with no part of a block left over.
            assert (
                difference(reduced.pixels, np.asarray(picture.resize(error.shape[1::-1], Image.BOX))).mean()
                < 4
            )
        else:
            assert error.max() <= 1
        holds_whole = any(word in kind for word in ("interlaced", "16-bit", "webp ", "palette"))
        assert (reduced.memory >= 4 * LARGE.width * LARGE.height) == holds_whole


def test_a_png_with_too_few_rows_is_refused_when_reduced(decode):
    with pytest.raises(RefusedError, match="PNG image cannot be read"):
        decode(png(*LARGE.size, np.asarray(LARGE)[:-1]), 100)


def test_memory_counts_coefficients_and_the_turned_copy(decode):
    picture, exif = PHOTO.resize((128, 64)), Image.Exif()
    exif[ORIENTATION] = 6
    assert decode(encoded(picture, "JPEG"), 16).memory == 16 * 8 * 4
    assert decode(encoded(picture, "JPEG", exif=exif), 16).memory == 2 * 16 * 8 * 4
    progressive = encoded(picture, "JPEG", progressive=True, subsampling=0)
    assert decode(progressive, 16).memory == 16 * 8 * 4 + 128 * 64 * 3 * 2


@pytest.mark.parametrize("kind", ["jpeg grey", "jpeg progressive", "png", "webp", "bmp", "bmp run lengths"])
def test_a_cut_off_file_says_so(decode, kind):
    data = WRITERS[kind](PHOTO)
    for length in (13, 40, len(data) // 2, len(data) - 1):
        with pytest.raises(RefusedError, match=f"cut off after {length} bytes"):
            decode(data[:length])


def resized_jpeg(width, height):
    start = JPEG.index(b"\xff\xc0") + 5
    return JPEG[:start] + struct.pack(">HH", height, width) + JPEG[start + 4 :]


def scrambled(jpeg):
    start = jpeg.index(b"\xff\xda") + 14
    return jpeg[:start] + b"\xff\0" * 20 + jpeg[start + 40 :]


REFUSALS = {
    "limit of 32 MiB": JPEG + bytes(32 << 20),
    "20000x20000; the limit is 100 megapixels": resized_jpeg(20000, 20000),
    "70000x1; the limit": png(70000, 1, []),
    "no pixels": png(0, 5, []),
    "JPEG image cannot be read": JPEG[: len(JPEG) // 2] + b"\xff\xd9",
    "PNG image cannot be read": png(*PHOTO.size, np.asarray(PHOTO)[:10]),
    "bad arithmetic code": scrambled(WRITERS["jpeg arithmetic"](PHOTO)),
    "bad Huffman code": scrambled(WRITERS["jpeg progressive"](PHOTO)),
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
    data = encoded(Image.fromarray(pixels), "BMP")
    scaled = decode(data, size=size).pixels
    assert difference(scaled, bilinear(pixels.astype(float), *size)).max() <= 2.5
    assert (decode(data, size=size, isa="portable").pixels == scaled).all()


@pytest.mark.parametrize(("size", "block"), [((40, 30), 3), ((21, 13), 8), ((700, 2), 5)])
def test_a_large_reduction_averages_every_pixel(decode, size, block):
    picture = Image.fromarray(noise(size[0] * block, size[1] * block))
    scaled = decode(encoded(picture, "BMP"), size=size).pixels
    assert difference(scaled, np.asarray(picture.reduce(block))).max() <= 1
    assert (decode(encoded(picture, "BMP"), size=size, isa="portable").pixels == scaled).all()


@pytest.mark.parametrize("size", [(100, 75), (171, 67), (23, 200)])
def test_an_uneven_reduction_keeps_things_in_place(decode, size):
    rows, columns = np.indices((251, 256))
    ramps = np.dstack([rows, columns, 255 - rows])
    scaled = decode(encoded(Image.fromarray(ramps.astype(np.uint8)), "BMP"), size=size).pixels
    # The last block of each side is short, and moves the last pixel a little.
    assert difference(scaled, bilinear(ramps, *size))[:-1, :-1].max() <= 1.5
