"""Data sets in PASCAL VOC's folder layout, and the rule that holds images out of training."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

VOC_NAMES = (
    "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow", "diningtable",
    "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train", "tvmonitor",
)  # fmt: skip
COCO_SPELLINGS = {
    "aeroplane": "airplane",
    "diningtable": "dining table",
    "motorbike": "motorcycle",
    "pottedplant": "potted plant",
    "sofa": "couch",
    "tvmonitor": "tv",
}
LABELS = tuple(COCO_SPELLINGS.get(name, name) for name in VOC_NAMES)
HOLDOUT_IMAGES = 500


@dataclass(frozen=True)
class Sample:
    image: Path
    annotation: Path
    width: int
    height: int
    boxes: NDArray[np.float32]  # x_min, y_min, x_max, y_max in pixels
    classes: NDArray[np.int64]


def read_sample(root: Path, name: str) -> Sample:
    annotation = root / "Annotations" / f"{name}.xml"
    document = ElementTree.parse(annotation)
    objects = document.findall("object")
    names = [item.findtext("name", "").strip() for item in objects]
    if unknown := set(names) - set(VOC_NAMES):
        raise ValueError(f"{annotation}: {sorted(unknown)} are not among VOC's 20 classes")
    edges = ("xmin", "ymin", "xmax", "ymax")
    boxes = np.array(
        [[float(item.findtext(f"bndbox/{edge}", "")) for edge in edges] for item in objects], np.float32
    ).reshape(-1, 4)
    boxes[:, :2] -= 1  # VOC counts pixels from 1 and includes both ends.
    return Sample(
        image=root / "JPEGImages" / f"{name}.jpg",
        annotation=annotation,
        width=int(document.findtext("size/width", "")),
        height=int(document.findtext("size/height", "")),
        boxes=boxes,
        classes=np.array([VOC_NAMES.index(name) for name in names], np.int64),
    )


def read_trainval(root: Path, holdout_images: int = HOLDOUT_IMAGES) -> tuple[list[Sample], list[Sample]]:
    """Returns the training and the held-out samples. A hash of the name decides, so no seed is involved."""
    names = (root / "ImageSets/Main/trainval.txt").read_text().split()
    if len(names) <= holdout_images:
        raise ValueError(f"{root} has {len(names)} trainval images: too few to hold out {holdout_images}")
    names.sort(key=lambda name: hashlib.sha256(name.encode()).digest())
    samples = [read_sample(root, name) for name in names]
    return samples[holdout_images:], samples[:holdout_images]


def link_as_test_set(samples: Sequence[Sample], root: Path) -> None:
    for folder in ("Annotations", "JPEGImages", "ImageSets/Main"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    for sample in samples:
        for folder, target in (("Annotations", sample.annotation), ("JPEGImages", sample.image)):
            link = root / folder / target.name
            link.unlink(missing_ok=True)
            link.symlink_to(target.resolve())
    names = sorted(sample.image.stem for sample in samples)
    (root / "ImageSets/Main/test.txt").write_text("".join(f"{name}\n" for name in names))
