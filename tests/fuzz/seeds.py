"""Writes the first inputs of the fuzz targets: seeds.py FOLDER TARGET..."""

import base64
import io
import json
import re
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

import yaml
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
SCHEMA = re.sub(r"//.*", "", (ROOT / "proto/offramp.proto").read_text())
METHODS = re.findall(r"rpc (\w+)\((?:stream )?(\w+)\) returns \((?:stream )?(\w+)\)", SCHEMA)
SCALARS = {"string": "é", "bool": True, "int32": 3, "int64": 2**40, "float": 0.25, "double": 0.5}


def image() -> Iterator[bytes]:
    photo = Image.open(ROOT / "pipeline/sample.jpg").convert("RGB").resize((19, 10))
    exif = Image.Exif()
    exif.update({0x010F: "maker", 0x0112: 6})
    for endian in "<>":
        exif.endian = endian
        yield exif.tobytes()
    turned = {"exif": exif.tobytes()}
    for kind, modes, variants in [
        ("JPEG", ["RGB", "L", "CMYK"], [turned, {"progressive": True}, {"restart_marker_rows": 1}]),
        ("PNG", ["RGB", "RGBA", "P", "1", "LA", "I;16"], [turned]),
        ("WEBP", ["RGB", "RGBA"], [{}, turned, {"lossless": True}]),
        ("BMP", ["RGB", "RGBA", "P", "1"], [{}]),
    ]:
        for mode in modes:
            for options in variants:
                file = io.BytesIO()
                photo.convert("L" if mode == "I;16" else "RGB").convert(mode).save(file, kind, **options)
                yield file.getvalue()
    os2 = struct.pack("<IHHHH", 12, 3, 2, 1, 4)
    fields = struct.pack("<IiiHHI20xIII", 40, 3, -2, 1, 16, 3, 0xF800, 0x7E0, 0x1F)
    for header in os2, fields:
        yield b"BM" + struct.pack("<8xI", 14 + len(header)) + header + bytes(range(64))
    for bits, compression in (8, 1), (4, 2):
        runs = bytes([2, 1, 0, 3, 1, 2, 3, 0, 0, 0, 0, 2, 1, 1, 0, 1])
        yield b"BM" + struct.pack("<8xIIiiHHI20x", 54, 40, 5, 3, 1, bits, compression) + runs
    for headers in b"Content-Length: 4\r\n", b"Content-Type: text/plain\r\n", b"":
        yield (b"--frame\r\n" + headers + b"\r\n\xff\xd8ab\r\n") * 2
    yield b"<html>401</html>"


def example(kind: str) -> object:
    """A value of the API's type, with every field set."""
    if kind in SCALARS:
        return SCALARS[kind]
    body = SCHEMA.split(f"message {kind} {{")[1].split("}")[0]
    return {
        name: [example(part)] if label == "repeated" else example(part)
        for label, part, name in re.findall(r"(\w+) (\w+) (\w+) =", body)
        if part != "bytes"
    }


def mapping() -> Iterator[bytes]:
    kinds = [kind for _, *both in METHODS for kind in both]
    for kind in dict.fromkeys(kinds):
        choice, message = bytes([kinds.index(kind)]), example(kind)
        yield choice + json.dumps(message).encode()
        yield choice + yaml.safe_dump(message).encode()
    for query in "min_score=0.5", "max_detections=3", "source=a":
        yield bytes([0]) + query.encode()
    shared = "boost: &a {seconds: 1}\nshare:\n  <<: *a\npath: ~\n---\n"
    for encoding in "utf-8-sig", "utf-16":
        yield bytes([kinds.index("Budget")]) + shared.encode(encoding)


def small_image() -> bytes:
    file = io.BytesIO()
    Image.new("RGB", (2, 2)).save(file, "BMP")
    return file.getvalue()


def field(number: int, value: bytes | str | int | float) -> bytes:
    """In protobuf's wire format, for small numbers and lengths under 16,384."""
    if isinstance(value, int):
        return bytes([number << 3, value])
    if isinstance(value, float):
        return bytes([number << 3 | 1]) + struct.pack("<d", value)
    data = value.encode() if isinstance(value, str) else value
    length = [len(data)] if len(data) < 128 else [len(data) % 128 | 128, len(data) // 128]
    return bytes([number << 3 | 2, *length]) + data


def infer_requests() -> Iterator[bytes]:
    file = small_image()
    common = field(1, "default") + field(2, "1") + field(3, "id") + field(6, field(1, "labels"))
    for name, kind, value in [("min_score", 4, 0.5), ("timeout", 2, 9), ("priority", 5, 2), ("path", 3, "p")]:
        common += field(4, field(1, name) + field(2, field(kind, value)))
    files = field(1, "image") + field(2, "BYTES") + field(3, b"\1")
    pixels = field(1, "image") + field(2, "UINT8") + field(3, b"\1\2\1\3")
    yield common + field(5, files) + field(7, struct.pack("<I", len(file)) + file)
    yield common + field(5, files + field(5, field(8, file)))
    yield common + field(5, pixels) + field(7, bytes(6))
    yield common + field(5, pixels + field(5, field(4, bytes(6))))


def grpc() -> Iterator[bytes]:
    def call(path: str, *messages: bytes, piece: int = 0, more: str = "") -> bytes:
        head = f":method POST\n:scheme http\n:authority a\n:path /{path}\ncontent-type application/grpc\n"
        body = b"".join(struct.pack(">xI", len(message)) + message for message in messages)
        return bytes([piece]) + f"{head}{more}\n".encode() + body

    for name, request, _ in METHODS:
        yield call(f"offramp.v1.Offramp/{name}", b"" if request == "Empty" else field(1, "default"))
    frame = field(1, small_image()) + field(4, "é") + field(6, 0.5) + field(7, 3)
    for header in "grpc-timeout 5S", "authorization Bearer k", 'if-match "a"', "origin a", "forwarded a":
        yield call("offramp.v1.Offramp/Detect", frame, piece=3, more=f"{header}\n")
    yield call("offramp.v1.Offramp/DetectStream", frame, b"", field(1, bytes(2000)), piece=7)
    yield call("offramp.v1.Offramp/UpdateBudget", field(2, field(1, 0.5) + field(10, field(1, "a"))))
    yield call("offramp.v1.Offramp/ListResults", field(1, "0") + field(5, "2027-01-02T17:00:00Z"))
    for name in "Check", "Watch":
        yield call(f"grpc.health.v1.Health/{name}", field(1, "offramp.v1.Offramp"))
    asked = [field(3, "offramp.proto"), field(4, "offramp.v1.Box"), field(6, "offramp.v1.Box"), field(7, "")]
    yield call("grpc.reflection.v1.ServerReflection/ServerReflectionInfo", *asked)
    for name in "ServerLive", "ServerReady", "ServerMetadata", "ModelReady", "ModelMetadata":
        yield call(f"inference.GRPCInferenceService/{name}", field(1, "default"))
    for request in infer_requests():
        yield call("inference.GRPCInferenceService/ModelInfer", request)


def kserve_bodies() -> Iterator[bytes]:
    file = small_image()
    common = {
        "id": "a",
        "parameters": {"min_score": 0.5, "timeout": 9, "path": "p", "binary_data_output": False},
        "outputs": [{"name": "labels", "parameters": {"binary_data": True}}, {"name": "boxes"}],
    }
    for kind, shape, data, raw in [
        ("BYTES", [1], [base64.b64encode(file).decode()], struct.pack("<I", len(file)) + file),
        ("UINT8", [1, 2, 1, 3], [[[0, 1, 2]], [[3, 4, 255]]], bytes(6)),
    ]:
        tensor = {"name": "image", "datatype": kind, "shape": shape}
        for others in common, {}:
            yield b"\n" + json.dumps(others | {"inputs": [tensor | {"data": data}]}).encode()
            text = json.dumps(others | {"inputs": [tensor | {"parameters": {"binary_data_size": len(raw)}}]})
            yield f"Inference-Header-Content-Length: {len(text):04}\n\n{text}".encode() + raw


def http() -> Iterator[bytes]:
    for body in kserve_bodies():
        yield b"POST /v2/models/default/infer\n" + body
    form = b""
    for disposition, value in ('"min_score"', b"0.5"), ('"image"; filename="a"', small_image()):
        form += (
            f"--bb\r\nContent-Disposition: form-data; name={disposition}\r\n\r\n".encode() + value + b"\r\n"
        )
    for path, score in ("detect", b"min_score"), ("vision/custom/default", b"min_confidence"):
        head = f"POST /v1/{path}\nContent-Type: multipart/form-data; boundary=bb\n\n"
        yield head.encode() + form.replace(b"min_score", score) + b"--bb--\r\n"
    yield b"POST /v1/detect?min_score=0.5&frame_id=%C3%A9\nHost: localhost:1\n\n" + small_image()
    yield b"POST /v1/vision/custom/list\nContent-Type: application/x-www-form-urlencoded\n\napi_key=a&b=%41"
    yield b'PATCH /v1/sources/a/budget\nIf-Match: "a"\n\n{"max_watts": null, "boost": {"seconds": 1}}'
    yield b"GET /v1/status\nHost: [::1]:80\nOrigin: http://[::1]:80\nAuthorization: Bearer a\n\n"
    yield b"GET /v1/events\nLast-Event-ID: 0\n\n"
    for path in [
        "/v1/results?after=00000000000000aa-0&limit=2&since=2027-01-02T17:00:00Z",
        "/v1/results.csv?last=2&label=person",
        "/v2/models/default/versions/1/ready",
        "/web/icon.svg",
    ]:
        yield f"GET {path}\n\n".encode()


def text() -> Iterator[bytes]:
    box = "<bndbox><xmin>1</xmin><ymin>2.5</ymin><xmax>5</xmax><ymax>6</ymax></bndbox>"
    coco = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 9, "height": 9}],
        "categories": [{"id": 2, "name": "cat"}, {"id": 3, "name": "cow"}],
        "annotations": [{"image_id": 1, "category_id": 2, "bbox": [1, 2.5, 3, 4], "iscrowd": 0}],
    }
    by_parser = [
        ["2027-01-02T17:00:00.123Z", "1970-01-01 00:30:00+00:20"],
        ["192.168.1.0/24, fd00::/8 ::1"],
        ["rtsp://user:p%40ss@[::1]:554/a?b=c", "file://localhost/a%20b.mp4", " HTTPS://a/b "],
        ["mqtts://user:p%40ss@[::1]:8883/", "mqtt://a"],
        ["\ufeff0 person\r\n\r\n1: tvmonitor\n", "n01234567 tench, fish\né"],
        [
            "<annotation><filename>a.jpg</filename><size><width>9</width><height>9</height></size>"
            f"<object><name>cat</name><difficult>1</difficult>{box}<part>{box}</part></object></annotation>"
        ],
        ["a\r\n", "a  1\nb -1\n"],
        [json.dumps(coco)],
        ["0 0.5 0.5 0.2 0.2\n1 0.1 0.1 0.9 0.1 0.5 0.9\n"],
        ["path: .\nval: [images/val]\nnames:\n  0: cat\n  1: dog\n", "test: images\nnames: [cat]\n"],
    ]
    for choice, examples in enumerate(by_parser):
        for typed in examples:
            yield bytes([choice]) + typed.encode()


def onnx() -> Iterator[bytes]:
    sys.path.append(str(ROOT / "tests/engine"))
    from onnx_seeds import models

    return (model.SerializeToString() for model in models())


if __name__ == "__main__":
    for target in sys.argv[2:]:
        folder = Path(sys.argv[1]) / target
        folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(globals()[target]()):
            (folder / f"seed{number}").write_bytes(seed)
