"""The classifier that is to get exits, as a node understands it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx

from ..frozen import Triple
from ..model_file import load, settings_of
from ..offramp_cli import offramp
from .images import class_folders
from .taps import Tap, convolution_taps

IMAGENET = {"mean": (123.675, 116.28, 103.53), "std": (58.395, 57.12, 57.375)}
ULTRALYTICS = {"mean": (0, 0, 0), "std": (255, 255, 255)}
MOST_BRANCHES = 31  # A node takes 32 exits.


@dataclass(frozen=True)
class Base:
    model: onnx.ModelProto
    labels: list[str]
    sizes: list[int]
    input: dict[str, Any]  # As in the model's metadata, with its size, mean and std.
    taps: list[Tap]

    @property
    def logits(self) -> str:
        output: str = self.model.graph.output[0].name
        last = next(node for node in self.model.graph.node if output in node.output)
        return last.input[0] if last.op_type in ("Softmax", "LogSoftmax") else output


def read_base(path: Path, data: Path, sizes: Sequence[int], mean: Triple | None, std: Triple | None) -> Base:
    """Classes that the file does not name are taken to be the data's folders, in order."""
    seen = json.loads(offramp("inspect", "--model", path, "--json"))
    if seen["task"] != "classifier" or len(seen["exits"]) > 1:
        raise ValueError(f"{path} is not a classifier with one exit")
    labels = seen["labels"]
    if labels == [str(number) for number in range(len(labels))]:
        folders = [folder.name for folder in class_folders(data)]
        if len(folders) != len(labels):
            raise ValueError(
                f"{path} has {len(labels)} unnamed classes, but {data} has {len(folders)} folders"
            )
        labels = labels if set(folders) == set(labels) else folders

    size, own_sizes = max(seen["width"], seen["height"]), {row["size"] for row in seen["paths"]}
    if len(own_sizes) == 1 and set(sizes) - own_sizes:
        raise ValueError(f"{path} runs only at {size} px")
    model = load(path)
    stored = settings_of(model).get("input", {})
    if stored.get("channels", "rgb").lower() != "rgb":
        raise ValueError(f"{path} takes BGR pixels, and exits can be trained only on RGB")
    given = {name: value for name, value in (("mean", mean), ("std", std)) if value}
    usual = ULTRALYTICS if any(entry.key == "imgsz" for entry in model.metadata_props) else IMAGENET

    taps = convolution_taps(model, seen["height"], seen["width"])
    if not taps:
        raise ValueError(f"{path} has no convolution to put an exit after")
    count = min(len(taps), MOST_BRANCHES)
    taps = [taps[(place + 1) * len(taps) // count - 1] for place in range(count)]
    return Base(
        model, labels, sorted({*(sizes or own_sizes), size}), usual | stored | given | {"size": size}, taps
    )
