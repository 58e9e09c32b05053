"""What each peer's module provides."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Request:
    graph: Path  # Float ONNX. What is made from it is cached beside it.
    inputs: Array  # One for each photo. They calibrate int8.
    buffer: Array  # Every run reads its input here.
    precision: str
    threads: int
    setting: str  # One of the peer's.


@dataclass(frozen=True)
class Loaded:
    version: str
    run: Callable[[], object]
    outputs: Callable[[], list[Array]]  # Of the latest run.
