"""Network inputs: frames as a node prepares them, and augmented batches for training."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageEnhance

from .voc import Sample

MEAN = (123.675, 116.28, 103.53)
STD = (58.395, 57.12, 57.375)
PAD = (124, 116, 104)
MULTIPLE = 16
SERVED_SIZES = (128, 160, 224, 272, 336, 448, 560)
DEFAULT_SIZE = 336
NMS_IOU = 0.5

# Long side -> share of steps. Large frames are rare because their cost grows with the square.
TRAINING_SIZES = {128: 2, 160: 2, 192: 2, 224: 4, 272: 3, 336: 4, 400: 2, 464: 2, 560: 1.5}
BATCH_AT_256_PX = 12
ZOOM = (0.7, 1.45)
STRETCH = (0.83, 1.2)
COLOUR = (0.7, 1.4)
MIN_VISIBLE_SHARE = 0.25
MIN_BOX_PX = 3


@dataclass(frozen=True)
class Batch:
    pixels: NDArray[np.uint8]  # NHWC, RGB
    boxes: NDArray[np.float32]  # [image, object, 4]
    classes: NDArray[np.int64]  # [image, object], -1 past an image's last object


def padded(length: float) -> int:
    return math.ceil(length / MULTIPLE) * MULTIPLE


def scaled_shape(sample: Sample, size: int) -> tuple[int, int]:
    scale = size / max(sample.width, sample.height)
    return max(1, round(sample.width * scale)), max(1, round(sample.height * scale))


def served_frame(sample: Sample, size: int) -> NDArray[np.uint8]:
    width, height = scaled_shape(sample, size)
    canvas = Image.new("RGB", (padded(width), padded(height)), PAD)
    canvas.paste(Image.open(sample.image).convert("RGB").resize((width, height), Image.Resampling.BILINEAR))
    return np.array(canvas)


def log_uniform(rng: np.random.Generator, bounds: tuple[float, float]) -> float:
    return math.exp(rng.uniform(*np.log(bounds)))


def augment(
    sample: Sample, canvas_shape: tuple[int, int], rng: np.random.Generator
) -> tuple[NDArray[np.uint8], NDArray[np.float32], NDArray[np.int64]]:
    """Returns the pixels, boxes and classes of a random view of the sample, on a (width, height) canvas."""
    scale = max(canvas_shape) / max(sample.width, sample.height) * log_uniform(rng, ZOOM)
    stretch = math.sqrt(log_uniform(rng, STRETCH))
    width, height = math.ceil(sample.width * scale * stretch), math.ceil(sample.height * scale / stretch)
    resampling = Image.Resampling.BILINEAR if rng.random() < 0.5 else Image.Resampling.HAMMING
    image = Image.open(sample.image).convert("RGB").resize((width, height), resampling)
    for enhancer in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
        if rng.random() < 0.4:
            image = enhancer(image).enhance(log_uniform(rng, COLOUR))
    boxes = sample.boxes * np.tile([width / sample.width, height / sample.height], 2)
    if rng.random() < 0.5:
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        boxes[:, [0, 2]] = width - boxes[:, [2, 0]]

    left, top = (round(rng.random() * slack) for slack in np.subtract(canvas_shape, (width, height)))
    canvas = Image.new("RGB", canvas_shape, PAD)
    canvas.paste(image, (left, top))
    whole_area = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    boxes = (boxes + np.tile([left, top], 2)).clip(0, np.tile(canvas_shape, 2))
    sides = boxes[:, 2:] - boxes[:, :2]
    kept = (sides.min(1) >= MIN_BOX_PX) & (sides.prod(1) >= MIN_VISIBLE_SHARE * whole_area)
    return np.asarray(canvas), boxes[kept].astype(np.float32), sample.classes[kept]


def reshuffled_forever(samples: Sequence[Sample], rng: np.random.Generator) -> Iterator[Sample]:
    while samples:
        yield from (samples[index] for index in rng.permutation(len(samples)))


def training_batches(samples: Sequence[Sample], rng: np.random.Generator) -> Iterator[Batch]:
    """Each batch has one size and one orientation, so that little of it is padding."""
    portraits = [sample for sample in samples if sample.height > sample.width]
    landscapes = [sample for sample in samples if sample.height <= sample.width]
    streams = {True: reshuffled_forever(portraits, rng), False: reshuffled_forever(landscapes, rng)}
    shares = np.array(list(TRAINING_SIZES.values()))
    while True:
        size = int(rng.choice(list(TRAINING_SIZES), p=shares / shares.sum()))
        short = padded(size * rng.choice([0.66, 0.73]))
        portrait = rng.random() < len(portraits) / len(samples)
        shape = (short, size) if portrait else (size, short)
        count = round(BATCH_AT_256_PX * 256 / size)
        views = [augment(next(streams[portrait]), shape, rng) for _ in range(count)]

        most_objects = max(1, *(len(view_classes) for _, _, view_classes in views))
        boxes = np.zeros((count, most_objects, 4), np.float32)
        classes = np.full((count, most_objects), -1, np.int64)
        for index, (_, view_boxes, view_classes) in enumerate(views):
            boxes[index, : len(view_boxes)] = view_boxes
            classes[index, : len(view_classes)] = view_classes
        yield Batch(np.stack([pixels for pixels, _, _ in views]), boxes, classes)
