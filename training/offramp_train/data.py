"""Training images and their boxes, and the rule that holds some out. `offramp dataset` reads the formats."""

import hashlib
import json
import re
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from .offramp_cli import offramp

HOLDOUT_IMAGES = 500
SIDEWAYS_ORIENTATIONS = (5, 6, 7, 8)


@dataclass(frozen=True)
class Sample:
    image: Path
    width: int  # Of the upright image.
    height: int
    boxes: NDArray[np.float32]  # x_min, y_min, x_max, y_max in pixels
    classes: NDArray[np.int64]
    difficult: frozenset[int] = frozenset()  # Objects that are trained on, but count for nothing in a score.


@dataclass(frozen=True)
class DataSet:
    labels: tuple[str, ...]
    samples: list[Sample]
    labelled: bool


def upright_size(path: Path) -> tuple[int, int]:
    with Image.open(path) as image:
        sideways = image.getexif().get(ExifTags.Base.Orientation) in SIDEWAYS_ORIENTATIONS
        return (image.height, image.width) if sideways else image.size


def read_sample(line: dict[str, Any], relative: bool) -> Sample:
    width, height = upright_size(line["image"])
    if line["width"] and (line["width"], line["height"]) != (width, height):
        raise ValueError(f"it is {width}x{height}, and its annotation says {line['width']}x{line['height']}")
    objects = [item for item in line["objects"] if not item["crowd"]]
    boxes = np.array([item["box"] for item in objects], np.float32).reshape(-1, 4)
    if relative:
        boxes *= (width, height, width, height)
    classes = np.array([item["class_id"] for item in objects], np.int64)
    difficult = frozenset(index for index, item in enumerate(objects) if item["difficult"])
    return Sample(Path(line["image"]), width, height, boxes, classes, difficult)


def read_data(path: Path, *options: str | Path) -> DataSet:
    """The training split. `options` are those of `offramp dataset`, such as --model and --unlabelled."""
    header, *lines = map(json.loads, offramp("dataset", "--data", path, *options).rstrip().split("\n"))
    samples = []
    for line in lines:
        try:
            samples.append(read_sample(line, header["relative"]))
        except (OSError, ValueError) as error:
            print(f"offramp-train: left out {line['image']}: {error}", file=sys.stderr)
    if not samples:
        raise ValueError(f"none of the images in {path} can be used")
    return DataSet(tuple(header["labels"]), samples, header["labelled"])


def read_labelled(path: Path, labels: Sequence[str] | None = None) -> DataSet:
    """With no `labels`, the classes are the data set's own."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        print(*labels or (), sep="\n", file=file, flush=True)
        data = read_data(path, *(("--labels", file.name) if labels else ()))
    if not data.labelled:
        raise ValueError(f"{path} has no VOC, COCO or YOLO annotations")
    return data


def hold_out(samples: Sequence[Sample], count: int) -> tuple[list[Sample], list[Sample]]:
    """Returns the training and the held-out samples. A hash of the name decides, so no seed is involved."""
    if len(samples) <= count:
        raise ValueError(f"there are {len(samples)} images: too few to hold out {count}; lower --holdout")
    ordered = sorted(samples, key=lambda sample: hashlib.sha256(sample.image.stem.encode()).digest())
    return ordered[count:], ordered[:count]


def empty_of_links(root: Path) -> None:
    """Only what `link_as_coco` made may be replaced. Another data set may have an annotations.json too."""
    links = list(root.glob("images/*"))
    is_ours = links and all(link.is_symlink() and re.match(r"\d+-", link.name) for link in links)
    if any(root.glob("*")) and not is_ours:
        raise ValueError(f"{root} holds other files; name a new folder")
    for link in links:
        link.unlink()


def link_as_coco(samples: Sequence[Sample], labels: Sequence[str], root: Path) -> None:
    empty_of_links(root)
    (root / "images").mkdir(parents=True, exist_ok=True)
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for number, sample in enumerate(samples, 1):
        link = root / "images" / f"{number}-{sample.image.name}"
        link.symlink_to(sample.image.resolve())
        images.append({"id": number, "file_name": link.name, "width": sample.width, "height": sample.height})
        for index, (left, top, right, bottom) in enumerate(sample.boxes.tolist()):
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": int(sample.classes[index]) + 1,
                    "bbox": [left, top, right - left, bottom - top],
                    "iscrowd": int(index in sample.difficult),
                }
            )
    categories = [{"id": number, "name": label} for number, label in enumerate(labels, 1)]
    document = {"images": images, "annotations": annotations, "categories": categories}
    (root / "annotations.json").write_text(json.dumps(document))
