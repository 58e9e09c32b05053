"""Where each tensor lies in a safetensors file, which the safetensors library does not tell."""

import json
from pathlib import Path

import onnx

LENGTH_BYTES = 8


def external_tensors(weights: Path, location: str) -> dict[str, onnx.TensorProto]:
    """The file's fp32 tensors, as ONNX external data that points into a copy of it named `location`."""
    with weights.open("rb") as file:
        header_bytes = int.from_bytes(file.read(LENGTH_BYTES), "little")
        if not 0 < header_bytes <= weights.stat().st_size - LENGTH_BYTES:
            raise ValueError(f"{weights} is not a safetensors file")
        header = json.loads(file.read(header_bytes))
    tensors = {}
    for name, entry in header.items():
        if entry.get("dtype") != "F32":
            continue
        begin, end = entry["data_offsets"]
        tensor = onnx.TensorProto(
            name=name,
            dims=entry["shape"],
            data_type=onnx.TensorProto.FLOAT,
            data_location=onnx.TensorProto.EXTERNAL,
        )
        tensor.external_data.add(key="location", value=location)
        tensor.external_data.add(key="offset", value=str(LENGTH_BYTES + header_bytes + begin))
        tensor.external_data.add(key="length", value=str(end - begin))
        tensors[name] = tensor
    return tensors
