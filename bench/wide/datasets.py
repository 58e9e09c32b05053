"""Data sets of any size in each layout. The images are one file under many names, with random boxes."""

import json
import random
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from . import inputs

WIDTH = 160
HEIGHT = inputs.height_for(WIDTH)
LABELS = ("person", "car", "dog")


class Labelled(NamedTuple):
    class_id: int
    left: int
    top: int
    width: int
    height: int


Scenes = dict[str, list[Labelled]]


def scenes_of(images: int, objects: int) -> Scenes:
    chance = random.Random(images)
    ranges = [(0, len(LABELS)), (0, WIDTH // 2), (0, HEIGHT // 2), (8, WIDTH // 2), (8, HEIGHT // 2)]
    return {
        f"{number:06}": [Labelled(*(chance.randrange(*ends) for ends in ranges)) for _ in range(objects)]
        for number in range(images)
    }


def place(root: Path, name: str) -> Path:
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    return root / name


def link_images(root: Path, scenes: Scenes, pattern: str = "images/{}.jpg") -> None:
    for name in scenes:
        place(root, pattern.format(name)).symlink_to(inputs.image(WIDTH))


def write_voc(root: Path, scenes: Scenes) -> None:
    link_images(root, scenes, "JPEGImages/{}.jpg")
    for name, boxes in scenes.items():
        objects = "".join(
            f"<object><name>{LABELS[label]}</name><bndbox><xmin>{x + 1}</xmin><ymin>{y + 1}</ymin>"
            f"<xmax>{x + width}</xmax><ymax>{y + height}</ymax></bndbox></object>"
            for label, x, y, width, height in boxes
        )
        place(root, f"Annotations/{name}.xml").write_text(f"<annotation>{objects}</annotation>")


def write_coco(root: Path, scenes: Scenes) -> None:
    link_images(root, scenes)
    document = {
        "images": [{"id": int(name), "file_name": f"{name}.jpg"} for name in scenes],
        "categories": [{"id": number, "name": label} for number, label in enumerate(LABELS)],
        "annotations": [
            {"image_id": int(name), "category_id": box.class_id, "bbox": box[1:]}
            for name, boxes in scenes.items()
            for box in boxes
        ],
    }
    place(root, "annotations/instances_val.json").write_text(json.dumps(document))


def write_yolo(root: Path, scenes: Scenes) -> None:
    link_images(root, scenes)
    place(root, "classes.txt").write_text("\n".join(LABELS))
    for name, boxes in scenes.items():
        lines = (
            f"{label} {(x + w / 2) / WIDTH} {(y + h / 2) / HEIGHT} {w / WIDTH} {h / HEIGHT}\n"
            for label, x, y, w, h in boxes
        )
        place(root, f"labels/{name}.txt").write_text("".join(lines))


LAYOUTS: dict[str, Callable[[Path, Scenes], None]] = {
    "plain": link_images,
    "namesakes": lambda root, scenes: link_images(root, scenes, "{}/snapshot.jpg"),
    "VOC": write_voc,
    "COCO": write_coco,
    "YOLO": write_yolo,
}


def dataset(layout: str, images: int, objects: int = 3) -> Path:
    return inputs.kept(
        f"{layout}-{images}-{objects}", lambda root: LAYOUTS[layout](root, scenes_of(images, objects))
    )
