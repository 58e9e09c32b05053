"""gRPC and the other servers' clients on a node with keys and TLS."""

import queue
import socket
import subprocess

import grpc
import numpy as np
import offramp
import pytest
import requests
import tritonclient.grpc
from client import Client
from grpc_health.v1 import health_pb2, health_pb2_grpc
from rpc import CHANNEL_OPTIONS, api, channel_to, failure, grpc_address, stub_on

ADMIN = "a-key-that-only-this-test-knows-0123456789"


def bearing(key):
    return [("authorization", f"Bearer {key}")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("secrets")
    (made / "admin").write_text(ADMIN)
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=node -days 2"
    command += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(command.split(), cwd=made, check=True, capture_output=True)
    return made


@pytest.fixture(scope="module")
def node(model, folder):
    files = (
        "--admin-key-file",
        folder / "admin",
        "--tls-cert",
        folder / "cert.pem",
        "--tls-key",
        folder / "key.pem",
    )
    with Client("--model", model, *files) as client:
        yield client


@pytest.fixture
def channel(node, folder):
    trust = grpc.ssl_channel_credentials((folder / "cert.pem").read_bytes())
    with grpc.secure_channel(grpc_address(node), trust, CHANNEL_OPTIONS) as opened:
        yield opened


@pytest.fixture
def make_key(channel):
    return lambda **fields: stub_on(channel).CreateKey(api.NewKey(**fields), metadata=bearing(ADMIN)).key


def test_grpc_over_tls_carries_large_frames_and_the_keys_source(channel, make_key, photo):
    key = make_key(name="porch", role="detect", source="porch")
    frames = [api.DetectRequest(image=photo + bytes(padding)) for padding in (0, 16_000, 5_000_000, 1)]
    replies = list(stub_on(channel).DetectStream(iter(frames), metadata=bearing(key)))
    assert [(reply.result.source, bool(reply.result.detections)) for reply in replies] == [
        ("porch", True)
    ] * 4
    failure("UNAUTHENTICATED", stub_on(channel).Detect, frames[0])
    failure("PERMISSION_DENIED", stub_on(channel).GetStatus, api.Empty(), metadata=bearing(key))


def test_plain_text_and_half_a_handshake_harm_nothing(node, channel):
    host, port = grpc_address(node).rsplit(":", 1)
    with socket.create_connection((host, int(port))) as stalled, channel_to(node) as plain:
        stalled.sendall(b"\x16\x03\x01")
        failure("UNAVAILABLE", stub_on(plain).GetStatus, api.Empty(), metadata=bearing(ADMIN))
        health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        assert health.status == health.SERVING


def test_revoking_a_key_ends_its_streams(channel, make_key, photo):
    stub, frames, frame = stub_on(channel), queue.Queue(), api.DetectRequest(image=photo)
    events = stub.FollowResults(api.ResultsRequest(), metadata=bearing(make_key(name="reader", role="read")))
    assert not next(events).HasField("result")
    replies = stub.DetectStream(
        iter(frames.get, None), metadata=bearing(make_key(name="sender", role="detect"))
    )
    frames.put(frame)
    assert next(replies).result == next(events).result
    for name in ("reader", "sender"):
        stub.RevokeKey(api.KeyRequest(name=name), metadata=bearing(ADMIN))
    frames.put(frame)
    failure("UNAUTHENTICATED", next, replies)
    frames.put(None)
    stub.Detect(frame, metadata=bearing(ADMIN))
    failure("UNAUTHENTICATED", next, events)


def test_deepstack_takes_its_key_from_the_form(node, folder, make_key, photo):
    def post(route, key, **files):
        with requests.Session() as session:
            session.trust_env = False
            url = f"{node.url}/v1/vision/{route}"
            return session.post(
                url, data={"api_key": key}, files=files, verify=folder / "cert.pem", timeout=60
            )

    key, weak = make_key(name="frigate", role="detect"), make_key(name="weak", role="read")
    assert [post("detection", one, image=photo).status_code for one in (key, "", "wrong", weak)] == [
        200,
        401,
        401,
        403,
    ]
    assert [post("custom/list", one).status_code for one in (key, "")] == [200, 401]
    assert key not in "".join(node.log)


def test_triton_and_our_client(node, folder, make_key, photo):
    certificate = str(folder / "cert.pem")
    options = {"ssl": True, "root_certificates": certificate, "channel_args": CHANNEL_OPTIONS}
    with tritonclient.grpc.InferenceServerClient(grpc_address(node), **options) as triton:
        assert triton.is_model_ready("default", headers=dict(bearing(ADMIN)))
        image = tritonclient.grpc.InferInput("image", [1], "BYTES").set_data_from_numpy(
            np.array([photo], object)
        )
        key = make_key(name="yard", role="detect", source="yard")
        triton.infer("default", [image], priority=1, headers=dict(bearing(key)))
    with offramp.Client(node.url, key=f"{ADMIN}\n", ca_file=certificate) as client:
        assert all(client.detect(photo).detections for _ in range(3))
        assert len(list(client.results(source="yard"))) == 1
    with (
        offramp.Client(node.url, key=ADMIN) as client,
        pytest.raises(OSError, match="CERTIFICATE_VERIFY_FAILED"),
    ):
        client.status()
