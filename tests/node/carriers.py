"""Every protocol that can carry a frame. Each sends one, with a request's fields, and gives the refusal."""

import json
import struct

import grpc
import pytest
from rpc import api, channel_to, stub_on
from tritonclient.grpc import service_pb2, service_pb2_grpc


def http_refusal(response):
    assert 400 <= response.status_code < 500, response.text
    error = response.json()["error"]
    return error if isinstance(error, str) else error["message"]


def grpc_refusal(call, request):
    with pytest.raises(grpc.RpcError) as caught:
        call(request, timeout=60)
    assert caught.value.code() not in (grpc.StatusCode.INTERNAL, grpc.StatusCode.UNAVAILABLE)
    return caught.value.details()


def http_body(node, image, **fields):
    return http_refusal(node.post(image, **fields))


def http_chunks(node, image, **fields):
    return http_refusal(node.post((image[at : at + 65536] for at in range(0, len(image), 65536)), **fields))


def http_form(node, image, **fields):
    return http_refusal(node.request("POST", "/v1/detect", files={"image": image}, data=fields))


def deepstack(node, image, model=None, **fields):
    route = f"/v1/vision/custom/{model}" if model else "/v1/vision/detection"
    return http_refusal(node.request("POST", route, files={"image": image}, params=fields))


def kserve_http(node, image, model="default", **fields):
    tensor = {"name": "image", "datatype": "BYTES", "shape": [1]}
    head = json.dumps(
        {"inputs": [tensor | {"parameters": {"binary_data_size": 4 + len(image)}}], "parameters": fields}
    ).encode()
    body = head + struct.pack("<I", len(image)) + image
    headers = {"Inference-Header-Content-Length": str(len(head))}
    return http_refusal(node.request("POST", f"/v2/models/{model}/infer", data=body, headers=headers))


def kserve_grpc(node, image, model="default", **fields):
    request = service_pb2.ModelInferRequest(
        model_name=model,
        inputs=[{"name": "image", "datatype": "BYTES", "shape": [1]}],
        raw_input_contents=[struct.pack("<I", len(image)) + image],
        parameters={name: {"string_param": value} for name, value in fields.items()},
    )
    with channel_to(node) as channel:
        return grpc_refusal(service_pb2_grpc.GRPCInferenceServiceStub(channel).ModelInfer, request)


def grpc_call(node, image, **fields):
    with channel_to(node) as channel:
        return grpc_refusal(stub_on(channel).Detect, api.DetectRequest(image=image, **fields))


def grpc_stream(node, image, **fields):
    """A message that is too long to read ends the stream. Any other refusal is a reply."""
    with channel_to(node) as channel:
        try:
            (reply,) = stub_on(channel).DetectStream(iter([api.DetectRequest(image=image, **fields)]))
        except grpc.RpcError as error:
            return error.details()
    return reply.error.message


CARRIERS = [http_body, http_chunks, http_form, deepstack, kserve_http, kserve_grpc, grpc_call, grpc_stream]
