"""A frame as each of a node's protocols carries it."""

import base64
import json
import queue
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import grpc
from load.node import Node
from offramp_cli import OfframpError
from serving import callers

from . import inputs

MOST_IMAGE_BYTES = 32 << 20
INFER_ROUTE, INFER_METHOD = "/v2/models/default/infer", "/inference.GRPCInferenceService/ModelInfer"
DETECT_METHOD, STREAM_METHOD = "/offramp.v1.Offramp/Detect", "/offramp.v1.Offramp/DetectStream"
RESULT_FIELD = 2  # Of a FrameReply.
# Each channel gets a connection of its own.
GRPC_OPTIONS = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]


@dataclass(frozen=True)
class Request:
    data: bytes  # All of an HTTP request, or a gRPC message.
    method: str | None = None  # For gRPC.


@contextmanager
def caller(node: Node, request: Request) -> Iterator[Callable[[], object]]:
    """Gives a function that sends the request and waits for its answer, on one connection."""
    if request.method is None:
        with callers.connect(node.address) as peer:
            yield lambda: callers.time_post(peer, request.data)
        return
    with grpc.insecure_channel(grpc_target(node), GRPC_OPTIONS) as channel:
        if request.method == STREAM_METHOD:
            waiting = queue.SimpleQueue[bytes | None]()
            replies = channel.stream_stream(request.method)(iter(waiting.get, None))

            def exchange() -> None:
                waiting.put(request.data)
                if (reply := next(replies))[0] >> 3 != RESULT_FIELD:
                    raise OfframpError(f"the node refused a frame: {reply!r}")

            yield exchange
            waiting.put(None)
        else:
            call = channel.unary_unary(request.method)
            yield lambda: call(request.data)


def grpc_target(node: Node) -> str:
    return "{}:{}".format(*node.grpc_address)


def options_for(objects: int | None) -> dict[str, int]:
    return {"min_score": 0, "max_detections": objects} if objects else {}


def query_for(objects: int | None) -> str:
    return "&".join(f"{name}={value}" for name, value in options_for(objects).items())


def http(image: bytes, objects: int | None = None) -> Request:
    return Request(callers.post(f"/v1/detect?{query_for(objects)}", image))


def multipart(image: bytes, objects: int | None = None) -> Request:
    return Request(callers.post_form(f"/v1/detect?{query_for(objects)}", image))


def deepstack(image: bytes, objects: int | None = None) -> Request:
    return Request(callers.post_form(f"/v1/vision/detection?{query_for(objects)}", image))


def native_grpc(image: bytes, objects: int | None = None) -> Request:
    options = struct.pack("<BdB", 6 << 3 | 1, 0, 7 << 3) + callers.varint(objects) if objects else b""
    return Request(callers.field(1, image) + options, DETECT_METHOD)


def grpc_stream(image: bytes, objects: int | None = None) -> Request:
    return Request(native_grpc(image, objects).data, STREAM_METHOD)


def kserve_json(image: bytes, objects: int | None = None) -> Request:
    tensor = {"name": "image", "datatype": "BYTES", "shape": [1], "data": [base64.b64encode(image).decode()]}
    body = {"inputs": [tensor], "parameters": options_for(objects)}
    return Request(callers.post(INFER_ROUTE, json.dumps(body).encode()))


def kserve_binary(image: bytes, objects: int | None = None) -> Request:
    return Request(callers.post_tensor(image, options_for(objects)))


def kserve_grpc(image: bytes, objects: int | None = None) -> Request:
    return Request(callers.infer_request(image, options_for(objects)), INFER_METHOD)


FOR_FILES: dict[str, Callable[[bytes, int | None], Request]] = {
    "HTTP": http,
    "HTTP, multipart": multipart,
    "gRPC": native_grpc,
    "gRPC, stream": grpc_stream,
    "DeepStack": deepstack,
    "KServe, JSON": kserve_json,
    "KServe, binary": kserve_binary,
    "KServe, gRPC": kserve_grpc,
}


def pixel_tensor(width: int) -> callers.Tensor:
    return callers.Tensor("UINT8", [inputs.height_for(width), width, 3], inputs.picture(width).tobytes())


def pixels_as_json(tensor: callers.Tensor) -> Request | None:
    if len(tensor.data) * len("255,") > MOST_IMAGE_BYTES:
        return None
    listed = {"name": "image", "datatype": tensor.datatype, "shape": tensor.shape, "data": list(tensor.data)}
    return Request(
        callers.post(INFER_ROUTE, json.dumps({"inputs": [listed]}, separators=(",", ":")).encode())
    )


FOR_PIXELS: dict[str, Callable[[callers.Tensor], Request | None]] = {
    "KServe, JSON": pixels_as_json,
    "KServe, binary": lambda tensor: Request(callers.post_tensor(tensor)),
    "KServe, gRPC": lambda tensor: Request(callers.infer_request(tensor), INFER_METHOD),
}
