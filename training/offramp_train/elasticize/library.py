"""libofframp's calls and structures, as engine/offramp.h declares them."""

import ctypes
import os
import shutil
from ctypes import POINTER, Structure, c_bool, c_char_p, c_float, c_int, c_int64, c_ssize_t, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

# The version is that of the structures below.
SONAME = "libofframp.so.0.1"
FP32, BF16 = 0, 1
DETECTOR = 0


def fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class ModelOptions(Structure):
    _fields_ = (
        ("labels", c_void_p),
        ("label_count", c_int),
        *fields(c_void_p, "channels mean std"),
        ("nms_iou", c_float),
        *fields(c_bool, "allow_unknown_head whole_graph self_contained"),
        ("taps", POINTER(c_char_p)),
        ("tap_count", c_int),
    )


class ModelInfo(Structure):
    _fields_ = (
        ("task", c_int),
        *fields(c_void_p, "family assumptions labels"),
        *fields(c_int, "label_count exit_count width height"),
        ("sizes", POINTER(c_int)),
        ("size_count", c_int),
        ("precisions", c_bool * 3),
        ("parameters", c_int64),
    )


class Image(Structure):
    _fields_ = (("pixels", c_void_p), *fields(c_int, "width height"), ("stride", c_ssize_t))


class Input(Structure):
    _fields_ = (*fields(c_int, "precision size"), ("stretch", c_bool))


class Cost(Structure):
    _fields_ = fields(c_int64, "macs parameters")


class Run(Structure):
    _fields_ = (
        ("exit", c_int),
        ("min_score", c_float),
        ("max_detections", c_int),
        *fields(c_void_p, "pool should_stop context"),
    )


class Detection(Structure):
    _fields_ = (("box", c_float * 4), ("score", c_float), ("class_id", c_int))


class Detections(Structure):
    _fields_ = (("detections", POINTER(Detection)), ("count", c_int))


class Tap(Structure):
    _fields_ = (
        ("name", c_char_p),
        *fields(c_int, "channels stride"),
        ("macs", c_int64),
        ("sources", POINTER(c_int)),
        ("source_count", c_int),
    )


class Map(Structure):
    _fields_ = (
        ("data", POINTER(c_float)),
        *fields(c_int, "height width channels"),
        *fields(c_ssize_t, "row_stride cell_stride"),
    )


class Rectangle(Structure):
    _fields_ = fields(c_int, "x y width height")


@cache
def library() -> ctypes.CDLL:
    """The one that was built or installed with the offramp program, or else the system's."""
    program = shutil.which(os.environ.get("OFFRAMP", "offramp"))
    beside = Path(program).resolve().parents[1] / "lib" / SONAME if program else None
    try:
        loaded = ctypes.CDLL(str(beside) if beside and beside.exists() else SONAME)
    except OSError as error:
        raise OSError(f"{error}; `cmake --build build --target offramp_shared` builds it") from None
    loaded.offramp_error.restype = c_char_p
    loaded.offramp_model_info.restype = POINTER(ModelInfo)
    loaded.offramp_session_frame_place.restype = Rectangle
    return loaded


def call(name: str, *arguments: Any) -> None:
    """Calls a function that returns a status."""
    if getattr(library(), f"offramp_{name}")(*arguments):
        raise ValueError(library().offramp_error().decode(errors="replace"))
