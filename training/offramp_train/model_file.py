"""Reading and saving an ONNX file, and Offramp's entries in its metadata."""

import json
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError

from .files import replacing


def load(path: Path, load_external_data: bool = True) -> onnx.ModelProto:
    try:
        return onnx.load(path, format="protobuf", load_external_data=load_external_data)
    except DecodeError as error:
        raise ValueError(f"{path} is not an ONNX file") from error


def save(model: onnx.ModelProto, output: Path) -> None:
    with replacing(output) as partial:
        partial.write_bytes(model.SerializeToString())


def settings_of(model: onnx.ModelProto) -> dict[str, Any]:
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    settings: dict[str, Any] = json.loads(metadata.get("offramp.model", "{}"))
    return settings


def metadata_for(settings: dict[str, Any]) -> dict[str, str]:
    return {"offramp.format": "1", "offramp.model": json.dumps(settings)}
