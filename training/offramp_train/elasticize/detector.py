"""The user's detector, run by the engine that will serve it. So every family works, at every size."""

import os
from collections.abc import Sequence
from ctypes import POINTER, byref, c_char_p, c_int, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from . import library as c


@dataclass(frozen=True)
class Tap:
    """A map at the end of a block of layers."""

    name: str
    channels: int
    stride: int
    macs: int  # Of all that it depends on, at the exported size.
    sources: dict[int, str]  # By stride: the last tap among this one and those it depends on.


class Detector:
    def __init__(self, path: Path, taps: Sequence[str] = ()) -> None:
        names = (c_char_p * len(taps))(*(name.encode() for name in taps))
        self.handle = c_void_p()
        c.call(
            "model_open",
            os.fsencode(path),
            byref(c.ModelOptions(taps=names, tap_count=len(taps))),
            byref(self.handle),
        )
        info = c.library().offramp_model_info(self.handle).contents
        self.is_detector: bool = info.task == c.DETECTOR
        self.class_count: int = info.label_count
        self.exit_count: int = info.exit_count
        self.width: int = info.width
        self.height: int = info.height
        self.sizes: list[int] = info.sizes[: info.size_count]
        self.fastest_precision = c.BF16 if info.precisions[c.BF16] else c.FP32

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        c.library().offramp_model_close(self.handle)

    def macs(self, exit_index: int) -> int:
        """At the exported size."""
        cost = c.Cost()
        c.call(
            "model_cost",
            self.handle,
            byref(c.Input(stretch=True)),
            self.width,
            self.height,
            exit_index,
            byref(cost),
        )
        return int(cost.macs)

    def find_taps(self) -> list[Tap]:
        taps, count = POINTER(c.Tap)(), c_int()
        c.call("model_find_taps", self.handle, byref(taps), byref(count))
        return [
            Tap(
                tap.name.decode(),
                tap.channels,
                tap.stride,
                tap.macs,
                {taps[index].stride: taps[index].name.decode() for index in tap.sources[: tap.source_count]},
            )
            for tap in taps[: count.value]
        ]


class Session:
    """One frame at a time, for one thread at a time."""

    def __init__(self, detector: Detector) -> None:
        self.handle = c_void_p()
        c.call("session_create", detector.handle, byref(self.handle))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        c.library().offramp_session_free(self.handle)

    def begin(self, rgb: NDArray[np.uint8], size: int, precision: int) -> None:
        """A `size` of 0 is the exported one."""
        height, width = rgb.shape[:2]
        pixels = np.dstack((rgb, rgb[..., 0])).copy(order="C")
        image = c.Image(pixels.ctypes.data, width, height, pixels.strides[0])
        c.call("session_begin", self.handle, byref(image), byref(c.Input(precision, size)))

    def detect(self, exit_index: int, min_score: float) -> NDArray[np.float32]:
        """Rows of x_min, y_min, x_max, y_max, score and class."""
        found = c.Detections()
        c.call("session_run", self.handle, byref(c.Run(exit_index, min_score)), byref(found))
        rows = [(*one.box, one.score, one.class_id) for one in found.detections[: found.count]]
        return np.array(rows, np.float32).reshape(-1, 6)

    def tap(self, index: int) -> NDArray[np.float32]:
        """[row, column, channel], in the engine's own memory: it lasts until the next frame."""
        found = c.Map()
        c.call("session_read_tap", self.handle, index, byref(found))
        first = np.ctypeslib.as_array(found.data, (1,))
        strides = [first.itemsize * step for step in (found.row_stride, found.cell_stride, 1)]
        return np.lib.stride_tricks.as_strided(first, (found.height, found.width, found.channels), strides)

    def frame_place(self) -> tuple[int, int, int, int]:
        """The frame's left, top, width and height in the network's input."""
        place = c.library().offramp_session_frame_place(self.handle)
        return place.x, place.y, place.width, place.height
