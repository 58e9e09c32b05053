"""Writes the user's file again with exits appended, and checks that its own results are as they were."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from ..files import replacing
from ..model_file import load, metadata_for, settings_of
from ..onnx_writer import GraphWriter
from . import library
from .detector import Detector, Session
from .exits import STRIDES, taps_of

PREFIX = "offramp."
KEPT_METADATA = ("offramp.format", "offramp.model")  # The rest was measured without the exits.
# Before this, every initializer had to be an input too.
LEAST_IR_VERSION = 4


class OnMaps(nn.Module):
    """An exit with an argument for each stride, as the writer needs."""

    def __init__(self, head: nn.Module) -> None:
        super().__init__()
        self.head = head

    def forward(self, fine: Tensor, middle: Tensor, coarse: Tensor) -> Any:
        return self.head(dict(zip(self.head.taps, (fine, middle, coarse), strict=True)))


class OpsetWriter(GraphWriter):
    """Spells nodes in the opset of the user's file, which cannot be changed without touching its own."""

    def __init__(self, opset: int) -> None:
        super().__init__()
        self.opset = opset

    def node(self, op: str, inputs: list[str], output: str, **attributes: Any) -> str:
        if self.opset < 10:
            attributes.pop("ceil_mode", None)
        return super().node(op, inputs, output, **attributes)

    def enlarge(self, coarse: str, fine: str, output: str) -> None:
        """The two maps have equally many channels."""
        sizes = self.node("Shape", [fine], f"{output}.sizes")
        if self.opset >= 11:
            nothing = "" if self.opset >= 13 else f"{PREFIX}nothing"
            if nothing:
                self.initializers[nothing] = numpy_helper.from_array(np.zeros(0, np.float32), nothing)
            rounding = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
            self.node("Resize", [coarse, nothing, nothing, sizes], output, mode="nearest", **rounding)
            return
        shapes = sizes, self.node("Shape", [coarse], f"{output}.from")
        sides = [self.node("Cast", [shape], f"{shape}.float", to=TensorProto.FLOAT) for shape in shapes]
        scales = self.node("Div", sides, f"{output}.scales")
        self.node("Resize" if self.opset == 10 else "Upsample", [coarse, scales], output, mode="nearest")

    def exit(self, head: nn.Module, taps: dict[str, str], prefix: str) -> list[tuple[str, str]]:
        """`taps` leads from a tap's name to its value here. Returns each level's scores and boxes."""
        inputs = [taps.get(name, "") for name in head.taps]
        levels: list[tuple[str, str]] = self.module(OnMaps(head), inputs, prefix)
        return levels


def with_exits(path: Path, exits: nn.ModuleDict) -> onnx.ModelProto:
    """No node or weight of the file changes. External data is taken in."""
    model = load(path)
    writer = OpsetWriter(
        next(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    )
    # The file may compute in fp16.
    taps = {
        name: writer.node("Cast", [name], f"{PREFIX}tap{number}", to=TensorProto.FLOAT)
        for number, name in enumerate(taps_of(exits), 1)
    }
    described = []
    for name, head in exits.items():
        levels = []
        for stride, (scores, boxes) in zip(STRIDES, writer.exit(head, taps, f"{PREFIX}{name}."), strict=True):
            levels.append({"stride": stride, "scores": scores, "boxes": boxes})
            model.graph.output.extend(
                helper.make_tensor_value_info(output, TensorProto.FLOAT, [None] * 4)
                for output in (scores, boxes)
            )
        described.append({"levels": levels})
    model.graph.node.extend(writer.nodes)
    model.graph.initializer.extend(writer.initializers.values())
    model.ir_version = max(model.ir_version, LEAST_IR_VERSION)

    metadata = {
        entry.key: entry.value
        for entry in model.metadata_props
        if entry.key in KEPT_METADATA or not entry.key.startswith(PREFIX)
    }
    settings = settings_of(model) | {"added_exits": described}
    helper.set_model_props(model, metadata | metadata_for(settings))
    return model


def last_exits_results(path: Path) -> dict[int, bytes]:
    """By size: the best boxes, however weak, on a frame of noise."""
    frame = np.random.default_rng(0).integers(0, 256, (45, 60, 3), np.uint8)
    results = {}
    with Detector(path) as detector, Session(detector) as session:
        for size in detector.sizes:
            session.begin(frame, size, library.FP32)
            results[size] = session.detect(detector.exit_count - 1, 0).tobytes()
    return results


def write_with_exits(path: Path, exits: nn.ModuleDict, output: Path) -> None:
    """`output` may be `path`, and is untouched on failure."""
    with replacing(output) as partial:
        partial.write_bytes(with_exits(path, exits).SerializeToString())
        if last_exits_results(partial) != last_exits_results(path):
            raise ValueError(f"exits would change the results or the sizes of {path}")
