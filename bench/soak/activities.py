"""What is done to the node. Each step gives an HTTP status, or the one that its gRPC code stands for."""

import http.client
import json
import random
import socket
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import grpc
from load.link import Link
from load.node import Node
from serving import callers

HTTP_STATUS = {"OK": 200, "INVALID_ARGUMENT": 400, "RESOURCE_EXHAUSTED": 429, "DEADLINE_EXCEEDED": 504}
EXPECTED = {*HTTP_STATUS.values(), 404}
READS = ["status", "tradeoffs", "streams", "results?last=20", "results.csv?last=50", "streams/steady/frame"]
BUDGETS = [
    {},
    {"max_cpu_cores": 0.05},
    {"max_watts": 1, "boost": {"labels": ["person"], "seconds": 1}},
    {"target_accuracy": 0.3, "audit_share": 0.2},
    {"priority": 3, "min_object_px": 30},
    {"battery": {"joules": 1e10, "until": "2099-01-01T00:00:00Z"}},
]


def noted(status: int, reply: object) -> int:
    if status not in EXPECTED:
        print(f"Unexpected {status}: {reply}", file=sys.stderr)
    return status


@dataclass
class Scene:
    node: Node
    model: Path
    photos: Sequence[bytes]
    camera_urls: Sequence[str]
    link: Link

    def exchange(self, request: bytes) -> int:
        with socket.create_connection(self.node.address, timeout=120) as peer:
            peer.sendall(request)
            with http.client.HTTPResponse(peer) as response:
                response.begin()
                return noted(response.status, response.read())

    def ask(self, verb: str, path: str, body: object = b"") -> int:
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        return self.exchange(verb.encode() + callers.post(path, data).removeprefix(b"POST"))

    def reset(self) -> None:
        """Leaves the node with a model that has just been loaded, no budget, no peer and one camera."""
        for route in ("budget", "sources/steady/budget", "streams/changing", "models/second"):
            self.ask("DELETE", f"/v1/{route}")
        self.ask("PUT", "/v1/peers", {"peers": []})
        self.ask("PUT", "/v1/models/default", self.model.read_bytes())

    def rpc(self, path: str, messages: list[bytes]) -> int:
        host, port = self.node.grpc_address
        with grpc.insecure_channel(f"{host}:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
            call = channel.stream_stream(path)(iter(messages), timeout=120)
            try:
                list(call)
            except grpc.RpcError as error:
                return noted(HTTP_STATUS.get(error.code().name, 500), error)
            return 200


def detect(scene: Scene, chance: random.Random) -> int:
    query = f"source=camera{chance.randrange(400)}&deadline_ms={chance.choice([20, 200, 1000])}"
    wish = chance.choice(
        ["", "", "&model=second", "&min_score=0", "&min_object_px=30", "&target_accuracy=0.3"]
    )
    return scene.ask("POST", f"/v1/detect?{query}{wish}", chance.choice(scene.photos))


def deepstack(scene: Scene, chance: random.Random) -> int:
    return scene.exchange(callers.post_form("/v1/vision/detection", chance.choice(scene.photos)))


def kserve(scene: Scene, chance: random.Random) -> int:
    photo = chance.choice(scene.photos)
    if chance.random() < 0.5:
        return scene.exchange(callers.post_tensor(photo))
    return scene.rpc("/inference.GRPCInferenceService/ModelInfer", [callers.infer_request(photo)])


def grpc_frames(scene: Scene, chance: random.Random) -> int:
    frames = [callers.field(1, photo) for photo in chance.choices(scene.photos, k=chance.choice([1, 3]))]
    return scene.rpc("/offramp.v1.Offramp/Detect" + ("Stream" if len(frames) > 1 else ""), frames)


def bad_clients(scene: Scene, chance: random.Random) -> int:
    """One vanishes, one follows the results for a moment, and one sends the start of a photo."""
    request = callers.post("/v1/detect", photo := chance.choice(scene.photos))
    for sent in [
        request[: chance.randrange(len(request))],
        b"GET /v1/events HTTP/1.1\r\nHost: localhost\r\n\r\n",
    ]:
        with socket.create_connection(scene.node.address) as peer:
            peer.sendall(sent)
    return scene.ask("POST", "/v1/detect", photo[: chance.randrange(len(photo) // 2)])


def reads(scene: Scene, chance: random.Random) -> int:
    return scene.ask("GET", chance.choice(["/metrics", "/healthz", *(f"/v1/{route}" for route in READS)]))


def budgets(scene: Scene, chance: random.Random) -> int:
    route = chance.choice(["/v1/budget", "/v1/sources/steady/budget"])
    return scene.ask("PUT", route, chance.choice(BUDGETS))


def cameras(scene: Scene, chance: random.Random) -> int:
    if chance.random() < 0.3:
        return scene.ask("DELETE", "/v1/streams/changing")
    settings = {"url": chance.choice(scene.camera_urls), "max_fps": chance.uniform(0.5, 2), "loop": True}
    return scene.ask("PUT", "/v1/streams/changing", settings)


def model_swaps(scene: Scene, chance: random.Random) -> int:
    route = "/v1/models/" + chance.choice(["default", "default", "second"])
    if route.endswith("second") and chance.random() < 0.5:
        return scene.ask("DELETE", route)
    return scene.ask("PUT", route, scene.model.read_bytes())


def peers(scene: Scene, chance: random.Random) -> int:
    scene.link.is_cut = chance.random() < 0.3
    listed = [{"name": f"cloud{chance.randrange(2)}", "url": scene.link.url}]
    return scene.ask("PUT", "/v1/peers", {"peers": listed})


Step = Callable[[Scene, random.Random], int]

# With the mean seconds between steps.
ACTIVITIES: dict[Step, float] = {
    detect: 0.25,
    deepstack: 1,
    kserve: 1,
    grpc_frames: 1,
    bad_clients: 2,
    reads: 0.5,
    budgets: 3,
    cameras: 4,
    model_swaps: 10,
    peers: 5,
}
