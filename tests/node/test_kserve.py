"""KServe v2, through tritonclient over both transports, and as plain JSON."""

import base64
import json

import numpy as np
import pytest
import squares
import tritonclient.grpc
import tritonclient.http
from client import CHEAP, encoded, eventually
from PIL import Image
from rpc import CHANNEL_OPTIONS, channel_to, grpc_address, patient
from tritonclient.grpc import service_pb2, service_pb2_grpc
from tritonclient.utils import InferenceServerException, np_to_triton_dtype


class Triton:
    def __init__(self, node, transport):
        self.module = getattr(tritonclient, transport)
        if transport == "http":
            self.client = self.module.InferenceServerClient(node.url.removeprefix("http://"))
        else:
            self.client = self.module.InferenceServerClient(grpc_address(node), channel_args=CHANNEL_OPTIONS)

    def infer(self, image, model="default", name="image", **options):
        array = np.array([image], object) if isinstance(image, bytes) else image
        tensor = self.module.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))
        return self.client.infer(model, [tensor.set_data_from_numpy(array)], **options)

    def json(self, call, *arguments):
        return call(*arguments, **({"as_json": True} if self.module is tritonclient.grpc else {}))


@pytest.fixture
def node(node):
    return patient(node)


@pytest.fixture(params=["http", "grpc"])
def triton(request, node):
    made = Triton(node, request.param)
    with made.client:
        yield made


def boxes_of(reply):
    return [list(detection["box"].values()) for detection in reply["detections"]]


def test_health_and_metadata(triton):
    client = triton.client
    assert client.is_server_live()
    assert client.is_server_ready()
    assert [client.is_model_ready("default", version) for version in ("", "1", "2")] == [True, True, False]
    assert not client.is_model_ready("other")
    assert triton.json(client.get_server_metadata)["name"] == "offramp"
    metadata = triton.json(client.get_model_metadata, "default", "1")
    tensors = metadata["inputs"] + metadata["outputs"]
    assert [(one["name"], one["datatype"], list(map(int, one["shape"]))) for one in tensors] == [
        ("image", "BYTES", [1]),
        ("boxes", "FP32", [-1, 4]),
        ("scores", "FP32", [-1]),
        ("class_ids", "INT32", [-1]),
        ("labels", "BYTES", [-1]),
    ]
    with pytest.raises(InferenceServerException, match="other"):
        client.get_model_metadata("other")


# Rows that need no padding, so much that the request has no room for it, and so little that it has.
@pytest.mark.parametrize(("height", "width"), [(96, 128), (96, 127), (24, 125)])
def test_pixels_give_what_their_file_does(node, triton, scene, height, width):
    pixels = np.asarray(scene.picture.resize((width, height)))
    expected = node.detect(encoded(Image.fromarray(pixels)), min_score=0)
    for array in (pixels, pixels[None]):
        result = triton.infer(array, model_version="1", parameters={"min_score": 0})
        assert result.as_numpy("boxes") == pytest.approx(np.array(boxes_of(expected)), abs=1e-3)
        assert list(result.as_numpy("class_ids")) == [one["class_id"] for one in expected["detections"]]
    empty = triton.infer(np.zeros((64, 64, 3), np.uint8))
    assert (empty.as_numpy("boxes").shape, empty.as_numpy("labels").shape) == ((0, 4), (0,))
    eventually(lambda: node.status()["frame_bytes"] == 0)


def test_parameters_and_chosen_outputs(node, triton, photo):
    outputs = [triton.module.InferRequestedOutput("labels")]
    result = triton.infer(
        photo, outputs=outputs, request_id="7", parameters={"path": CHEAP, "min_score": 0.01}
    )
    assert sorted(set(result.as_numpy("labels"))) == [b"airplane", b"couch"]
    assert result.as_numpy("boxes") is None
    response = triton.json(result.get_response)
    assert response["id"] == "7"
    assert CHEAP in str(response["parameters"]["path"])
    triton.infer(photo, priority=1, timeout=60_000_000)
    assert node.usage("priority-1")["answered"] == 1


def test_a_classifier_gives_its_best_class_first(node, triton):
    node.call("PUT", "/v1/models/colours", squares.classifier().SerializeToString())
    for channel in range(3):
        pixels = np.full((32, 32, 3), 255 * np.eye(3)[channel], np.uint8)
        assert triton.infer(pixels, "colours").as_numpy("class_ids")[0] == channel


def test_refusals_say_why(triton, photo):
    cases = [
        ("deadline", photo, {"timeout": 1}),
        ("other", photo, {"model": "other"}),
        ("version", photo, {"model_version": "2"}),
        ("named image", photo, {"name": "images"}),
        ("min_score", photo, {"parameters": {"threshold": 1}}),
        ("class_ids", photo, {"outputs": [triton.module.InferRequestedOutput("output0")]}),
        ("HTML", b"<html>", {}),
        ("FP32", np.zeros((8, 8, 3), np.float32), {}),
        ("height, width, 3", np.zeros((3, 8, 8), np.uint8), {}),
        ("its own request", np.array([photo, photo], object), {}),
    ]
    for words, image, options in cases:
        with pytest.raises(InferenceServerException, match=words):
            triton.infer(image, **options)


def test_plain_json(node, scene, photo):
    pixels = np.asarray(scene.picture)
    expected = node.detect(photo)
    for datatype, shape, data in [
        ("BYTES", [1], [base64.b64encode(photo).decode()]),
        ("UINT8", pixels.shape, pixels.tolist()),
        ("UINT8", pixels.shape, pixels.ravel().tolist()),
    ]:
        request = {"inputs": [{"name": "image", "datatype": datatype, "shape": shape, "data": data}]}
        outputs = {
            one["name"]: one["data"]
            for one in node.call("POST", "/v2/models/default/infer", request)["outputs"]
        }
        assert np.reshape(outputs["boxes"], (-1, 4)).tolist() == boxes_of(expected)
        assert outputs["labels"] == [one["label"] for one in expected["detections"]]
        assert outputs["scores"] == [one["score"] for one in expected["detections"]]


def test_json_as_other_writers_lay_it_out(node, scene, photo):
    def boxes(text):
        reply = node.request("POST", "/v2/models/default/infer", data=text).json()
        return np.reshape(reply["outputs"][0]["data"], (-1, 4)).tolist()

    # Other members are named as the image's is, and other strings look like lists.
    around = {"id": 'x\\", "data": [1]\\', "later": [{"data": [7]}]}
    pixels, expected = np.asarray(scene.picture), boxes_of(node.detect(photo))
    listed = {
        "name": "image",
        "note": "data",
        "shape": pixels.shape,
        "data": pixels.tolist(),
        "datatype": "UINT8",
    }
    assert boxes(json.dumps(around | {"inputs": [listed]}, indent="\t").replace("\n", "\r\n")) == expected
    file = {"data": [base64.encodebytes(photo).decode()], "name": "image", "datatype": "BYTES", "shape": [1]}
    text = json.dumps({"inputs": [file]} | around, indent=1)
    assert boxes(text.replace("/", "\\/").replace("+", "\\u002B")) == expected


def test_binary_and_json_outputs_mix(node, photo):
    triton = Triton(node, "http")
    with triton.client:
        kinds = {"labels": True, "boxes": False, "scores": True}
        result = triton.infer(
            photo, outputs=[triton.module.InferRequestedOutput(*kind) for kind in kinds.items()]
        )
    assert {name: "data" not in result.get_output(name) for name in kinds} == kinds
    assert [len(result.as_numpy(name)) for name in kinds] == [3, 3, 3]


def test_typed_contents_over_grpc(node, scene, photo):
    pixels = np.asarray(scene.picture)
    with channel_to(node) as channel:
        for tensor in [
            {"datatype": "BYTES", "shape": [1], "contents": {"bytes_contents": [photo]}},
            {
                "datatype": "UINT8",
                "shape": pixels.shape,
                "contents": {"uint_contents": pixels.ravel().tolist()},
            },
        ]:
            request = service_pb2.ModelInferRequest(model_name="default", inputs=[{"name": "image"} | tensor])
            assert service_pb2_grpc.GRPCInferenceServiceStub(channel).ModelInfer(request).outputs[
                0
            ].shape == [3, 4]


def test_damaged_bodies(node):
    def tensor(**changes):
        return json.dumps({"inputs": [{"name": "image", "datatype": "UINT8", "shape": [1, 1, 3]} | changes]})

    binary = tensor(datatype="BYTES", shape=[1], parameters={"binary_data_size": 6})
    cases = [
        ("", None, 400, "not JSON"),
        ("[]", None, 400, "inputs"),
        ("{}", "3", 400, "Inference-Header-Content-Length"),
        ("{}", "-1", 400, "Inference-Header-Content-Length"),
        (binary + "12345", str(len(binary)), 400, "5 bytes"),
        (binary + "123456", str(len(binary)), 400, "one element"),
        (tensor(data=[1, 2]), None, 400, "2 values"),
        (tensor(data=[1, 2, 256]), None, 400, "255"),
        (tensor(shape=[2**32, 2**32, 3], data=[]), None, 400, "shape"),
        (tensor(datatype="BYTES", data=["?"]), None, 400, "base64"),
        (tensor(data=[[]] * 500_000), None, 400, "0 values"),
        (tensor(other=[[]] * 500_000), None, 413, "too many values"),
        (tensor(datatype="FP32", data=[0.5, 1, 1]), None, 400, "not FP32"),
        (tensor(datatype="BYTES", data=["AAAA", "AAAA"]), None, 400, "one string"),
        (tensor(data=[1, 2, 3])[:-4], None, 400, "not JSON"),
        *(
            (tensor(data=[]).replace("[]", f"[{values}]"), None, 400, "whole numbers")
            for values in ("1,2,3,", "1,,2,3", "1 2 3", "1,2,-3", "1,2,3.5", "[1][2,3]", '1,2,"3"', "1,2,{}")
        ),
    ]
    for body, length, status, words in cases:
        headers = {"Inference-Header-Content-Length": length}
        response = node.request("POST", "/v2/models/default/infer", data=body, headers=headers)
        assert response.status_code == status
        assert words in response.json()["error"]
    eventually(lambda: node.status()["frame_bytes"] == 0)
