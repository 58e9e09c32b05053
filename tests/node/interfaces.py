"""Each way of sending one image to a node. Each returns (label, score, *box)s, or raises RefusedError."""

import base64
import io
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import grpc
import numpy as np
import offramp
from client import eventually
from deepstack.core import DeepstackObject
from PIL import Image, ImageOps
from programs import ROOT
from rpc import api, channel_to, grpc_address, stub_on
from test_kserve import Triton
from tritonclient.utils import InferenceServerException

SIDES = ("x_min", "y_min", "x_max", "y_max")
GRPCURL = shutil.which("grpcurl") or shutil.which("grpcurl", path=ROOT / "build/grpcurl/bin")


class RefusedError(Exception):
    """With 400, or gRPC's INVALID_ARGUMENT."""


def output_of(*command, given):
    return subprocess.run(command, input=given, capture_output=True, check=True, timeout=60).stdout


def from_json(reply):
    return [(one["label"], one["score"], *one["box"].values()) for one in reply["detections"]]


def from_objects(result):
    return [(one.label, one.score, *(getattr(one.box, side) for side in SIDES)) for one in result.detections]


def from_response(response):
    if response.status_code == 400:
        raise RefusedError(response.json()["error"]["message"])
    assert response.ok, response.text
    return from_json(response.json())


def by_raw_body(node, photo):
    return from_response(node.post(photo))


def by_chunks(node, photo):
    return from_response(node.post(photo[at : at + 1000] for at in range(0, len(photo), 1000)))


def by_wrong_type(node, photo):
    types = ["image/gif", "application/json", "multipart/form-data", "multipart/form-data; boundary=x"]
    headers = {"Content-Type": types[len(photo) % len(types)]}
    return from_response(node.request("POST", "/v1/detect", data=photo, headers=headers))


def by_form(node, photo):
    return from_response(node.request("POST", "/v1/detect", files={"image": ("é.txt", photo, "text/plain")}))


def by_peer(node, photo):
    def unless_answered_at_home():
        """A busy machine may make the peer too slow for a while."""
        response = node.edge.post(photo)
        return (not response.ok or response.json().get("answered_by") == "cloud") and [response]

    return from_response(*eventually(unless_answered_at_home))


def by_curl(node, photo):
    command = "curl", "-sSf", "--noproxy", "*", "-F", "image=@-", f"{node.url}/v1/detect"
    return from_json(json.loads(output_of(*command, given=photo)))


def by_grpcio(node, photo):
    with channel_to(node) as channel:
        try:
            return from_objects(stub_on(channel).Detect(api.DetectRequest(image=photo)))
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.INVALID_ARGUMENT:
                raise
            raise RefusedError(error.details()) from None


def by_grpcio_stream(node, photo):
    with channel_to(node) as channel:
        (reply,) = stub_on(channel).DetectStream(iter([api.DetectRequest(image=photo)]))
    if reply.error.code in ("invalid", "unsupported"):
        raise RefusedError(reply.error.message)
    return from_objects(reply.result)


def by_grpcurl(node, photo):
    request = json.dumps({"image": base64.b64encode(photo).decode()}).encode()
    command = GRPCURL, "-plaintext", "-d", "@", grpc_address(node), "offramp.v1.Offramp/Detect"
    return from_json(json.loads(output_of(*command, given=request)))


def by_triton(node, photo, transport):
    triton = Triton(node, transport)
    with triton.client:
        try:
            result = triton.infer(photo)
        except InferenceServerException as error:
            if error.status() not in ("400", "StatusCode.INVALID_ARGUMENT"):
                raise
            raise RefusedError(error.message()) from None
    columns = map(result.as_numpy, ("labels", "scores", "boxes"))
    return [(label.decode(), score, *box) for label, score, box in zip(*columns, strict=True)]


def by_triton_http(node, photo):
    return by_triton(node, photo, "http")


def by_triton_grpc(node, photo):
    return by_triton(node, photo, "grpc")


def from_predictions(predictions):
    return [(one["label"], one["confidence"], *(one[side] for side in SIDES)) for one in predictions]


def by_deepstack_client(node, photo):
    return from_predictions(DeepstackObject(*node.address, min_confidence=0.25).detect(photo))


def by_deepstack_form(node, photo):
    response = node.request("POST", "/v1/vision/detection", files={"image": photo})
    if response.status_code == 400:
        raise RefusedError(response.json()["error"])
    return from_predictions(response.json()["predictions"])


def by_python_bytes(node, photo):
    with offramp.Client(node.url) as client:
        try:
            return from_objects(client.detect(photo))
        except offramp.OfframpError as error:
            if error.status != 400:
                raise
            raise RefusedError(error.message) from None


def by_python_path(node, photo):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "un été.JPG").write_bytes(photo)
        return by_python_bytes(node, Path(folder, "un été.JPG"))


def by_python_pillow(node, photo):
    return by_python_bytes(node, Image.open(io.BytesIO(photo)))


def by_python_array(node, photo):
    """An array has no orientation, palette, inks or deep samples, so its maker undoes those."""
    picture = ImageOps.exif_transpose(Image.open(io.BytesIO(photo)))
    pixels = np.asarray(picture if picture.mode in ("L", "RGB", "I;16") else picture.convert("RGBA"))
    return by_python_bytes(node, (pixels >> 8).astype(np.uint8) if picture.mode == "I;16" else pixels)
