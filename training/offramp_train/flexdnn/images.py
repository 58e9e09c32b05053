"""Images in class folders, and the square views of them that a classifier is shown."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from ..frozen import Pixels

SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".webp"}
SERVED_CROP = 0.875
TRAINING_CROPS = (0.75, 1.0)


@dataclass(frozen=True)
class Example:
    path: Path
    label: int


def class_folders(root: Path) -> list[Path]:
    if not root.is_dir():
        raise ValueError(f"{root} is not a folder")
    # "train" is also a class. It is a split only where it holds folders.
    if any(path.is_dir() for path in root.glob("train/[!.]*")):
        root /= "train"
    return sorted(path for path in root.glob("[!.]*") if path.is_dir())


def comparison_key(name: str) -> str:
    """As `offramp profile` matches names: by an ImageNet id, or else by letters and digits."""
    synset = re.match(r"n\d{8}(?!\d)", name)
    return synset.group() if synset else re.sub(r"[\W_]", "", name.lower())


def read_examples(root: Path, labels: Sequence[str]) -> list[Example]:
    folders = {comparison_key(folder.name): folder for folder in class_folders(root)}
    examples = []
    for label, name in enumerate(labels):
        folder = folders.get(comparison_key(name))
        found = [path for path in folder.glob("[!.]*") if path.suffix.lower() in SUFFIXES] if folder else []
        if not found:
            raise ValueError(
                f'{root} has no folder of images for the class "{name}". '
                "An exit that never saw a class would answer it wrongly, and be sure."
            )
        examples += [Example(path, label) for path in sorted(found)]
    return examples


def split_off(examples: Sequence[Example], share: float) -> tuple[list[Example], list[Example]]:
    """What remains, and a share that is spread evenly over the list."""
    parts: tuple[list[Example], list[Example]] = ([], [])
    for index, example in enumerate(examples):
        parts[int((index + 1) * share) > int(index * share)].append(example)
    return parts


def link_as_class_folders(examples: Sequence[Example], output: Path) -> None:
    links = {output / example.path.parent.name / example.path.name: example.path for example in examples}
    if strangers := set(output.glob("*/*")) - set(links):
        raise ValueError(f"{output} holds other files, such as {min(strangers)}; name a new folder")
    for link, image in links.items():
        link.parent.mkdir(parents=True, exist_ok=True)
        if not os.path.lexists(link):
            link.symlink_to(image.resolve())


def view(example: Example, size: int, random: np.random.Generator | None = None) -> Pixels:
    """The middle, as a node takes it. With `random`, any part that is about as large, mirrored or not."""
    try:
        with Image.open(example.path) as file:
            file.draft("RGB", (2 * size, 2 * size))
            image = ImageOps.exif_transpose(file).convert("RGB")
    except OSError as error:
        raise ValueError(f"{example.path} cannot be read: {error}") from error
    side = min(image.size) * (random.uniform(*TRAINING_CROPS) if random else SERVED_CROP)
    left, top = ((length - side) * (random.uniform(0.2, 0.8) if random else 0.5) for length in image.size)
    pixels = np.array(
        image.resize((size, size), Image.Resampling.BILINEAR, (left, top, left + side, top + side))
    )
    return np.ascontiguousarray(pixels[:, ::-1]) if random and random.integers(2) else pixels
