"""Network inputs: frames as a node prepares them, and augmented batches for training."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageEnhance, ImageOps

from .data import Sample

MEAN = (123.675, 116.28, 103.53)
STD = (58.395, 57.12, 57.375)
PAD = (124, 116, 104)

STRETCH = (0.83, 1.2)
COLOUR = (0.7, 1.4)
MIN_VISIBLE_SHARE = 0.25
MIN_BOX_PX = 3
ORIGIN_STRIDE = 16


@dataclass(frozen=True)
class Views:
    """How a network is shown its images."""

    sizes: Mapping[int, float]  # Long side -> share of batches.
    batch_at_256_px: float = 12  # Larger frames come in smaller batches.
    zoom: tuple[float, float] = (0.7, 1.45)
    spliced_share: float = 0.3  # Of views that are two images side by side.
    multiple: int = 16
    pad: tuple[int, int, int] = PAD
    square: bool = False  # Images are stretched to a square, and do not keep their shape.

    def padded(self, length: float) -> int:
        return math.ceil(length / self.multiple) * self.multiple


class View(NamedTuple):
    pixels: NDArray[np.uint8]
    boxes: NDArray[np.float32]
    classes: NDArray[np.int64]
    # [row, column, 3] at ORIGIN_STRIDE: the sample's index, and where in it the cell lies, from 0 to 1.
    origins: NDArray[np.float32]


@dataclass(frozen=True)
class Batch:
    pixels: NDArray[np.uint8]  # NHWC, RGB
    boxes: NDArray[np.float32]  # [image, object, 4]
    classes: NDArray[np.int64]  # [image, object], -1 past an image's last object
    origins: NDArray[np.float32]


def scaled_image(sample: Sample, shape: tuple[int, int], resampling: Image.Resampling) -> Image.Image:
    try:
        with Image.open(sample.image) as image:
            image.draft("RGB", shape if image.width == sample.width else (shape[1], shape[0]))
            return ImageOps.exif_transpose(image).convert("RGB").resize(shape, resampling)
    except OSError as error:
        raise OSError(f"cannot decode {sample.image}: {error}") from None


def served_frame(sample: Sample, size: int, views: Views) -> NDArray[np.uint8]:
    scale = size / max(sample.width, sample.height)
    width, height = max(1, round(sample.width * scale)), max(1, round(sample.height * scale))
    canvas = Image.new("RGB", (views.padded(width), views.padded(height)), views.pad)
    canvas.paste(scaled_image(sample, (width, height), Image.Resampling.BILINEAR))
    return np.array(canvas)


def log_uniform(rng: np.random.Generator, bounds: tuple[float, float]) -> float:
    return math.exp(rng.uniform(math.log(bounds[0]), math.log(bounds[1])))


def clipped(view: View, window: Sequence[int]) -> View:
    """Leaves out the objects of which too little lies in the window."""
    boxes = view.boxes.clip(np.tile(window[:2], 2), np.tile(window[2:], 2)).astype(np.float32)
    whole_area = (view.boxes[:, 2:] - view.boxes[:, :2]).prod(1)
    sides = boxes[:, 2:] - boxes[:, :2]
    kept = (sides.min(1) >= MIN_BOX_PX) & (sides.prod(1) >= MIN_VISIBLE_SHARE * whole_area)
    return view._replace(boxes=boxes[kept], classes=view.classes[kept])


def augment(
    sample: Sample, index: int, canvas_shape: tuple[int, int], views: Views, rng: np.random.Generator
) -> View:
    """A random view of the sample on a (width, height) canvas. Its boxes may reach past the canvas."""
    fit = max(canvas_shape) / max(sample.width, sample.height)
    fitted = canvas_shape if views.square else (sample.width * fit, sample.height * fit)
    zoom, stretch = log_uniform(rng, views.zoom), math.sqrt(log_uniform(rng, STRETCH))
    width, height = math.ceil(fitted[0] * zoom * stretch), math.ceil(fitted[1] * zoom / stretch)
    resampling = Image.Resampling.BILINEAR if rng.random() < 0.5 else Image.Resampling.HAMMING
    image = scaled_image(sample, (width, height), resampling)
    for enhancer in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
        if rng.random() < 0.4:
            image = enhancer(image).enhance(log_uniform(rng, COLOUR))

    left, top = (round(rng.random() * slack) for slack in np.subtract(canvas_shape, (width, height)))
    columns, rows = ((np.arange(0, side, ORIGIN_STRIDE) + ORIGIN_STRIDE / 2) for side in canvas_shape)
    origins = np.full((len(rows), len(columns), 3), index, np.float32)
    origins[..., 1], origins[..., 2] = (columns - left) / width, (rows[:, None] - top) / height
    boxes = sample.boxes * np.tile([width / sample.width, height / sample.height], 2)
    if rng.random() < 0.5:
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        boxes[:, [0, 2]] = width - boxes[:, [2, 0]]
        origins[..., 1] = 1 - origins[..., 1]
    canvas = Image.new("RGB", canvas_shape, views.pad)
    canvas.paste(image, (left, top))
    return View(np.array(canvas), boxes + np.tile([left, top], 2), sample.classes, origins)


def spliced(first: View, second: View, rng: np.random.Generator) -> View:
    """Cuts across the long side. It parts objects from their usual surroundings."""
    height, width = first.pixels.shape[:2]
    cells = round(max(width, height) * rng.uniform(0.35, 0.65) / ORIGIN_STRIDE)
    column, row = (cells, 0) if width >= height else (0, cells)
    x, y = column * ORIGIN_STRIDE, row * ORIGIN_STRIDE
    first.pixels[y:, x:] = second.pixels[y:, x:]
    first.origins[row:, column:] = second.origins[row:, column:]
    parts = clipped(first, (0, 0, x or width, y or height)), clipped(second, (x, y, width, height))
    return first._replace(
        boxes=np.concatenate([part.boxes for part in parts]),
        classes=np.concatenate([part.classes for part in parts]),
    )


def stacked(views: Sequence[View]) -> Batch:
    most_objects = max(1, *(len(view.classes) for view in views))
    boxes = np.zeros((len(views), most_objects, 4), np.float32)
    classes = np.full((len(views), most_objects), -1, np.int64)
    for index, view in enumerate(views):
        boxes[index, : len(view.boxes)] = view.boxes
        classes[index, : len(view.classes)] = view.classes
    pixels, origins = np.stack([view.pixels for view in views]), np.stack([view.origins for view in views])
    return Batch(pixels, boxes, classes, origins)


def reshuffled_forever(indices: NDArray[np.intp], rng: np.random.Generator) -> Iterator[int]:
    while len(indices):
        yield from rng.permutation(indices).tolist()


def training_batches(samples: Sequence[Sample], views: Views, rng: np.random.Generator) -> Iterator[Batch]:
    """Each batch has one size and one orientation, so that little of it is padding."""
    is_portrait = np.array([sample.height > sample.width and not views.square for sample in samples])
    streams = [reshuffled_forever(np.flatnonzero(is_portrait == kind), rng) for kind in (False, True)]
    shares = np.array(list(views.sizes.values()))

    def view(stream: Iterator[int], shape: tuple[int, int]) -> View:
        indices = [next(stream) for _ in range(1 + (rng.random() < views.spliced_share))]
        first, *more = (augment(samples[index], index, shape, views, rng) for index in indices)
        return spliced(first, more[0], rng) if more else clipped(first, (0, 0, *shape))

    while True:
        size = int(rng.choice(list(views.sizes), p=shares / shares.sum()))
        short = size if views.square else views.padded(size * rng.choice([0.66, 0.73]))
        portrait = bool(rng.random() < is_portrait.mean())
        shape = (short, size) if portrait else (size, short)
        count = max(1, round(views.batch_at_256_px * 256 / size))
        yield stacked([view(streams[portrait], shape) for _ in range(count)])
