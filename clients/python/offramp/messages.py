"""The messages of offramp.proto, which says what each field means."""

from dataclasses import dataclass
from typing import Any, Self, TypedDict


class Terms(TypedDict, total=False):
    model: str | None
    path: str | None
    target_accuracy: float | None
    min_accuracy: float | None
    min_object_px: float | None
    max_gmacs_per_frame: float | None
    max_joules_per_frame: float | None


class FrameOptions(Terms, total=False):
    source: str | None
    frame_id: str | None
    captured_at: str | None
    min_score: float | None
    max_detections: int | None
    deadline_ms: float | None


class ResultFilters(TypedDict, total=False):
    source: str | None
    label: str | None
    since: str | None
    until: str | None
    with_objects: bool | None


class Battery(TypedDict):
    joules: float
    until: str


class Boost(TypedDict, total=False):
    labels: list[str]
    min_score: float
    seconds: float


class Budget(Terms, total=False):
    max_latency_ms: float | None
    max_watts: float | None
    max_cpu_cores: float | None
    share: dict[str, float] | None
    battery: Battery | None
    boost: Boost | None
    priority: float | None
    audit_share: float | None


@dataclass(frozen=True)
class Message:
    @classmethod
    def from_json(cls, json: dict[str, Any]) -> Self:
        """A later node may send more fields."""
        known = cls.__dataclass_fields__.keys()
        return cls(**(json if json.keys() <= known else {name: json[name] for name in json.keys() & known}))


@dataclass(frozen=True)
class Box(Message):
    x_min: float
    y_min: float
    x_max: float
    y_max: float


@dataclass(frozen=True)
class Detection(Message):
    label: str
    class_id: int
    score: float
    box: Box
    reused: bool = False

    @classmethod
    def from_json(cls, json: dict[str, Any]) -> Self:
        return super().from_json(json | {"box": Box.from_json(json["box"])})


@dataclass(frozen=True)
class Cost(Message):
    ms: float
    gmacs: float
    joules: float
    energy_source: str
    queue_ms: float | None = None


@dataclass(frozen=True)
class Result(Message):
    id: int
    node: str
    source: str
    model: str
    received_at: str
    width: int
    height: int
    detections: list[Detection]
    path: str
    reason: str
    cost: Cost
    frame_id: str | None = None
    captured_at: str | None = None
    profiled_accuracy: float | None = None
    below_min_accuracy: bool = False
    stored: bool = False
    answered_by: str | None = None
    stage: str | None = None
    tiles: int | None = None
    reuse: dict[str, Any] | None = None

    @classmethod
    def from_json(cls, json: dict[str, Any]) -> Self:
        detections = [Detection.from_json(detection) for detection in json["detections"]]
        return super().from_json(json | {"detections": detections, "cost": Cost.from_json(json["cost"])})


@dataclass(frozen=True)
class Path(Message):
    id: str
    exit: int
    size: int
    precision: str
    gmacs: float
    parameters: int
    ms: float
    joules: float
    timed: bool
    frontier: bool
    accuracy: float | None = None
    worst_gmacs: float | None = None
    stages: list[Any] | None = None
