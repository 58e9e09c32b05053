"""gRPC as grpcio's users meet it."""

import math
import queue
import signal
import socket

import grpc
import pytest
import squares
from client import BEST, CHEAP, Client, eventually
from google.protobuf import descriptor_pool, json_format
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
from offramp_cli import OfframpError
from rpc import METHODS, api, channel_to, failure, grpc_address, patient, stub_on

Health = health_pb2.HealthCheckResponse


@pytest.fixture
def node(node):
    return patient(node)


@pytest.fixture
def channel(node):
    with channel_to(node) as opened:
        yield opened


@pytest.fixture
def stub(channel):
    return stub_on(channel)


@pytest.fixture
def slow_stub(slow_node):
    with channel_to(slow_node) as opened:
        yield stub_on(opened)


def as_json(message):
    return json_format.MessageToDict(message, preserving_proto_field_name=True)


def test_budgets_are_the_same_over_both_transports(node, stub, photo):
    update = api.BudgetUpdate(source="yard", budget={"path": CHEAP, "priority": 2})
    assert as_json(stub.UpdateBudget(update)) == node.call("GET", "/v1/sources/yard/budget")
    assert stub.Detect(api.DetectRequest(image=photo, source="yard")).path == CHEAP
    stub.UpdateBudget(api.BudgetUpdate(source="yard", budget={"max_watts": 90}, merge=True, clear=["path"]))
    assert as_json(stub.GetBudget(api.BudgetRequest(source="yard"))) == {"priority": 2, "max_watts": 90}
    assert as_json(stub.GetBudget(api.BudgetRequest())) == node.call("GET", "/v1/budget")
    assert stub.StartBoost(api.BoostRequest(seconds=3)).seconds == 3
    rows = stub.GetTradeoffs(api.TradeoffsRequest()).paths
    assert [row.id for row in rows] == [row["id"] for row in node.call("GET", "/v1/tradeoffs")["paths"]]
    assert stub.GetStatus(api.Empty()).usage.answered == 1


def test_models_and_results(stub, photo):
    upload = api.ModelUpload(name="colours", file=squares.classifier().SerializeToString())
    assert stub.PutModel(upload).task == "classifier"
    failure("INVALID_ARGUMENT", stub.PutModel, api.ModelUpload(name="colours", file=photo))
    result = stub.Classify(api.DetectRequest(image=photo, model="colours"))
    assert list(stub.ListResults(api.ResultsRequest()).results) == [result]
    stub.DeleteModel(api.ModelRequest(name="colours"))
    assert [model.name for model in stub.ListModels(api.Empty()).models] == ["default"]
    assert list(stub.ListStreams(api.Empty()).streams) == []


def test_each_refusal_has_its_code_and_says_why(stub, photo):
    def detect(code, **fields):
        return failure(code, stub.Detect, api.DetectRequest(**{"image": photo} | fields))

    assert "HTML" in detect("INVALID_ARGUMENT", image=b"<html>")
    assert '"Tür 100%"' in detect("NOT_FOUND", model="Tür 100%")
    assert "0.9" in detect("FAILED_PRECONDITION", target_accuracy=0.99)
    assert "deadline" in detect("DEADLINE_EXCEEDED", deadline_ms=0.001)
    assert "min_score" in detect("INVALID_ARGUMENT", min_score=math.nan)
    assert "limit" in detect("RESOURCE_EXHAUSTED", image=bytes(33 << 20))
    assert "detector" in failure("FAILED_PRECONDITION", stub.Classify, api.DetectRequest(image=photo))
    assert "max_watts" in failure(
        "INVALID_ARGUMENT", stub.UpdateBudget, api.BudgetUpdate(budget={"max_watts": math.inf})
    )
    eventually(lambda: stub.GetStatus(api.Empty()).frame_bytes == 0)


def test_what_is_not_offered_is_unimplemented(channel, stub, photo):
    assert "Nothing" in failure("UNIMPLEMENTED", channel.unary_unary("/offramp.v1.Offramp/Nothing"), b"")
    request = api.DetectRequest(image=photo + bytes(9999))
    assert "compressed" in failure("UNIMPLEMENTED", stub.Detect, request, compression=grpc.Compression.Gzip)
    assert "DetectRequest" in failure("INTERNAL", channel.unary_unary("/offramp.v1.Offramp/Detect"), b"\xff")


def test_an_image_larger_than_the_window_arrives(stub, photo):
    assert len(stub.Detect(api.DetectRequest(image=photo + bytes(20 << 20))).detections) == 3


def test_a_stream_answers_in_order_and_outlives_bad_frames(node, stub, photo):
    frames = [
        api.DetectRequest(
            image=b"no" if n % 7 == 3 else photo + bytes(9999), frame_id=str(n), path=[BEST, CHEAP][n % 2]
        )
        for n in range(300)
    ]
    replies = list(stub.DetectStream(iter(frames)))
    assert [reply.frame_id for reply in replies] == [frame.frame_id for frame in frames]
    assert [reply.error.code or reply.result.path for reply in replies] == [
        "invalid" if frame.image == b"no" else frame.path for frame in frames
    ]
    assert list(stub.DetectStream(iter([]))) == []
    eventually(lambda: node.status()["frame_bytes"] == 0)


def test_a_frame_with_no_room_is_shed_and_its_stream_goes_on(model, photo):
    with patient(Client("--model", model, "--frame-memory", 40)) as node, channel_to(node) as channel:
        with node.begin(bytes(30_000_000), length=30_000_001):
            eventually(lambda: node.status()["frame_bytes"] == 30_000_000)
            frames = [api.DetectRequest(image=photo + bytes(padding)) for padding in (12_000_000, 0)]
            shed, answered = stub_on(channel).DetectStream(iter(frames))
        assert shed.error.code == "overloaded"
        assert len(answered.result.detections) == 3


def test_a_timeout_is_the_frames_deadline(slow_node, slow_stub, photo):
    patient(slow_node)
    request = api.DetectRequest(image=photo)
    slow_stub.Detect(request)
    best = slow_stub.Detect(request, timeout=7200)
    assert best.path == BEST

    def hurried():
        try:
            return slow_stub.Detect(request, timeout=best.cost.ms * 0.5e-3)
        except grpc.RpcError:  # The machine was too busy even for the cheap path.
            return None

    assert eventually(hurried).path != BEST


def test_cancelling_drops_the_work(slow_node, slow_stub, photo):
    frames = queue.Queue()
    for _ in range(30):
        frames.put(api.DetectRequest(image=photo, path=BEST, deadline_ms=600000))
    call = slow_stub.DetectStream(iter(frames.get, None))
    next(call)
    call.cancel()
    frames.put(None)
    eventually(lambda: slow_node.metrics()["offramp_drops_total", "abandoned"] > 0)
    eventually(lambda: slow_node.status()["frame_bytes"] == 0)
    assert slow_node.status()["usage"]["answered"] < 30


def test_health(channel):
    check = health_pb2_grpc.HealthStub(channel).Check
    for service in ("", "offramp.v1.Offramp"):
        assert check(health_pb2.HealthCheckRequest(service=service)).status == Health.SERVING
    failure("NOT_FOUND", check, health_pb2.HealthCheckRequest(service="other"))
    watch = health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest(service="other"))
    assert next(watch).status == Health.SERVICE_UNKNOWN


def test_stopping_answers_the_frames_in_hand_and_tells_watchers(slow_node, photo):
    with channel_to(slow_node) as channel:
        watch = health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest())
        assert next(watch).status == Health.SERVING
        request = api.DetectRequest(image=photo, path=BEST, deadline_ms=600000)
        calls = [stub_on(channel).Detect.future(request) for _ in range(3)]

        def taken():
            metrics = slow_node.metrics()
            names = [
                ("offramp_queued_frames",),
                ("offramp_running_frames",),
                ("offramp_latency_seconds_count",),
            ]
            return sum(metrics[name] for name in names) == len(calls)

        eventually(taken)
        assert slow_node.stop(signal.SIGTERM) == 0
        assert [call.result().path for call in calls] == [BEST] * 3
        assert next(watch).status == Health.NOT_SERVING
        assert "stopping" in failure("UNAVAILABLE", next, watch)


def test_v1alpha_reflection_describes_every_service(channel):
    database = ProtoReflectionDescriptorDatabase(channel)
    pool = descriptor_pool.DescriptorPool(database)
    services = {name: pool.FindServiceByName(name) for name in database.get_services()}
    assert len(services) == 5
    assert [method.name for method in services["offramp.v1.Offramp"].methods] == [
        method.name for method in METHODS
    ]
    with pytest.raises(KeyError):
        pool.FindMessageTypeByName("offramp.v1.Nothing")


def test_every_rpc_of_the_schema_is_served(channel):
    for method in METHODS:
        call = channel.stream_stream(f"/offramp.v1.Offramp/{method.name}")(iter([b"\xff"]))
        assert method.input_type.name in failure("INTERNAL", next, call)


def test_the_port_can_be_named_or_left_out(model):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        with pytest.raises(OfframpError, match="in use"):
            Client("--model", model, "--grpc", address)
    with Client("--model", model, "--grpc", address) as node:
        assert grpc_address(node) == address
    with Client("--model", model, "--grpc", "none") as node:
        assert "gRPC is at" not in "".join(node.log)
