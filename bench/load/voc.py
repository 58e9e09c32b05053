"""A VOC folder's test set. It is read here, so that the benchmark's scoring owes nothing to the product's."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from .average_precision import Truth

NAMES = (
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
LABELS = tuple(COCO_SPELLINGS.get(name, name) for name in NAMES)


def read_truth(root: Path, name: str) -> Truth:
    objects = ElementTree.parse(root / f"Annotations/{name}.xml").findall("object")
    edges = ("xmin", "ymin", "xmax", "ymax")
    boxes = np.array(
        [[float(item.findtext(f"bndbox/{edge}", "")) for edge in edges] for item in objects], np.float32
    ).reshape(-1, 4)
    boxes[:, :2] -= 1  # VOC counts pixels from 1 and includes both ends.
    classes = [NAMES.index(item.findtext("name", "").strip()) for item in objects]
    difficult = [int(item.findtext("difficult", "0")) for item in objects]
    return Truth(boxes, np.array(classes, np.int64), np.array(difficult, np.bool_))
