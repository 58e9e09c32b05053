"""What a frame's round trip takes beyond the node's decoding and inference."""

import socket
import statistics
from collections.abc import Callable

from load.node import Node
from printing import print_headings, print_row

from serving import callers

WARM_UP = 20
Send = Callable[[bytes], float]


def over_http(make: Callable[[bytes], bytes]) -> Callable[[socket.socket], Send]:
    return lambda peer: lambda image: callers.time_post(peer, make(image))


def over_grpc(path: str, make: Callable[[bytes], bytes]) -> Callable[[socket.socket], Send]:
    def begin(peer: socket.socket) -> Send:
        caller = callers.GrpcCaller(peer, path, path.endswith("Stream"))
        return lambda image: caller.time_call(make(image))

    return begin


PROTOCOLS = {
    "HTTP": over_http(lambda image: callers.post("/v1/detect", image)),
    "HTTP, multipart": over_http(lambda image: callers.post_form("/v1/detect", image)),
    "DeepStack": over_http(lambda image: callers.post_form("/v1/vision/detection", image)),
    "KServe, HTTP": over_http(callers.post_tensor),
    "gRPC": over_grpc("/offramp.v1.Offramp/Detect", lambda image: callers.field(1, image)),
    "gRPC, stream": over_grpc("/offramp.v1.Offramp/DetectStream", lambda image: callers.field(1, image)),
    "KServe, gRPC": over_grpc("/inference.GRPCInferenceService/ModelInfer", callers.infer_request),
}


def extra_ms(node: Node, protocol: str, frames: list[bytes], count: int) -> list[float]:
    """Not every protocol's reply has `cost`, so that comes from the node's log of results."""
    address = node.grpc_address if "gRPC" in protocol else node.address
    last = node.call("POST", "/v1/detect", frames[0])
    with callers.connect(address) as peer:
        send = PROTOCOLS[protocol](peer)
        seconds = [send(frames[number % len(frames)]) for number in range(WARM_UP + count)]
    page = node.call("GET", f"/v1/results?limit=1000&since={last['received_at']}")
    costs = [result["cost"]["ms"] for result in page["results"] if result["id"] > last["id"]]
    return [trip * 1e3 - cost for trip, cost in zip(seconds, costs, strict=True)][WARM_UP:]


def report(node: Node, sets: dict[str, list[bytes]], count: int) -> None:
    print_headings("Protocol", *(f"{name}: median, p90 ms" for name in sets))
    for protocol in PROTOCOLS:
        deciles = (
            statistics.quantiles(extra_ms(node, protocol, frames, count), n=10) for frames in sets.values()
        )
        print_row(protocol, *(f"{cut[4]:.2f}, {cut[8]:.2f}" for cut in deciles))
