"""Other people's clients, unchanged, each get the same boxes from one node."""

import base64
import json
import shutil
import subprocess

import offramp
import pytest
from client import BEST, Client, encoded
from deepstack.core import DeepstackObject
from programs import ROOT
from rpc import api, channel_to, grpc_address, stub_on
from test_kserve import Triton

SIDES = ("x_min", "y_min", "x_max", "y_max")
GRPCURL = shutil.which("grpcurl") or shutil.which("grpcurl", path=ROOT / "build/grpcurl/bin")
needs_grpcurl = pytest.mark.skipif(
    not GRPCURL, reason="grpcurl is missing; scripts/test gets it with micromamba"
)


def output_of(*command, given):
    return subprocess.run(command, input=given, capture_output=True, check=True, timeout=60).stdout


def from_json(reply):
    return [(one["label"], one["score"], *one["box"].values()) for one in json.loads(reply)["detections"]]


def from_objects(result):
    return [(one.label, one.score, *(getattr(one.box, side) for side in SIDES)) for one in result.detections]


def by_curl(node, photo):
    return from_json(
        output_of("curl", "-sSf", "--noproxy", "*", "-F", "image=@-", f"{node.url}/v1/detect", given=photo)
    )


def by_grpcio(node, photo):
    with channel_to(node) as channel:
        return from_objects(stub_on(channel).Detect(api.DetectRequest(image=photo)))


def by_grpcio_stream(node, photo):
    with channel_to(node) as channel:
        (reply,) = stub_on(channel).DetectStream(iter([api.DetectRequest(image=photo)]))
    return from_objects(reply.result)


def by_grpcurl(node, photo):
    request = json.dumps({"image": base64.b64encode(photo).decode()}).encode()
    command = GRPCURL, "-plaintext", "-d", "@", grpc_address(node), "offramp.v1.Offramp/Detect"
    return from_json(output_of(*command, given=request))


def by_triton(node, photo, transport):
    triton = Triton(node, transport)
    with triton.client:
        result = triton.infer(photo)
    columns = map(result.as_numpy, ("labels", "scores", "boxes"))
    return [(label.decode(), score, *box) for label, score, box in zip(*columns, strict=True)]


def by_triton_http(node, photo):
    return by_triton(node, photo, "http")


def by_triton_grpc(node, photo):
    return by_triton(node, photo, "grpc")


def by_deepstack(node, photo):
    found = DeepstackObject(*node.address, min_confidence=0.25).detect(photo)
    return [(one["label"], one["confidence"], *(one[side] for side in SIDES)) for one in found]


def by_our_client(node, photo):
    with offramp.Client(node.url) as client:
        return from_objects(client.detect(photo))


@pytest.fixture(scope="module")
def node(model):
    with Client("--model", model, "--threads", 2) as client:
        client.set_budget(path=BEST, max_latency_ms=600000)
        yield client


@pytest.mark.parametrize(
    "detect",
    [
        by_curl,
        by_grpcio,
        by_grpcio_stream,
        pytest.param(by_grpcurl, marks=needs_grpcurl),
        by_triton_http,
        by_triton_grpc,
        by_deepstack,
        by_our_client,
    ],
)
def test_a_client_gets_the_scenes_boxes(node, scene, detect):
    photo = encoded(scene.picture.resize((1280, 960), 0), "JPEG", quality=95)
    found = detect(node, photo)
    assert {one[0]: one[2:] for one in found} == {
        square.label: pytest.approx([10 * side for side in square.box], abs=1e-3) for square in scene.squares
    }
    assert [one[1] for one in found] == pytest.approx(
        [one["score"] for one in node.detect(photo)["detections"]], abs=1e-5
    )


@needs_grpcurl
def test_grpcurl_describes_the_node_with_its_comments(node):
    described = output_of(GRPCURL, "-plaintext", grpc_address(node), "describe", given=b"").decode()
    assert "rpc DetectStream ( stream .offramp.v1.DetectRequest )" in described
    assert "Finds the objects in an image." in described
    assert "grpc.reflection.v1.ServerReflection is a service" in described
