"""Keys, other sites' pages and TLS. The lists of routes and RPCs come from the node itself."""

import json
import re
import signal
import stat
import subprocess
from pathlib import Path

import grpc
import pytest
from client import Client, refusal
from google.protobuf import descriptor_pb2
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc
from offramp_cli import OfframpError
from rpc import CHANNEL_OPTIONS, grpc_address

ROLES = {"detect", "read", "admin"}
OPEN_ROUTES = r"/(healthz|readyz|v2/health/\w+|v1/status/\w+)?"
DETECTING_ROUTES = r"/v1/(detect|classify|offers|vision/(detection|custom/x))|.*/infer"
DESCRIBING_ROUTES = r"/openapi.json|/v2.*|/v1/vision/custom/list"


def bearing(key):
    return {"Authorization": f"Bearer {key}"} if key else {}


def admin_key_file(node):
    return Path(re.search(r"the admin key is in (.*)", "".join(node.log))[1])


def exposed(model, *arguments):
    """It listens on every address, and is called on loopback."""
    node = Client("--model", model, "--threads", 1, "--http", "0.0.0.0:0", *arguments)
    node.url = node.url.replace("0.0.0.0", "127.0.0.1")
    return node


def make_key(node, admin, **fields):
    return node.request("POST", "/v1/keys", json=fields, headers=bearing(admin)).json()["key"]


@pytest.fixture(scope="module")
def locked(model):
    with exposed(model) as node:
        admin = admin_key_file(node).read_text().strip()
        node.keys = {role: make_key(node, admin, name=f"my-{role}", role=role) for role in ROLES}
        yield node
    assert not admin_key_file(node).exists()
    assert not any(key in "".join(node.log) for key in [admin, *node.keys.values()])


def routes_of(node, key=None):
    """The OpenAPI document leaves out other servers' APIs, but a wrong path or verb lists what there is."""
    paths = node.request("GET", "/openapi.json", headers=bearing(key)).json()["paths"]
    routes = {(verb.upper(), re.sub(r"{\w+}", "x", path)) for path in paths for verb in paths[path]}
    for unknown in ("/v1/vision/nothing", "/v2/nothing"):
        listed = node.request("GET", unknown, headers=bearing(key)).json()["error"].split("the paths are ")[1]
        for path in re.sub(r"{\w+}", "x", listed).split(", "):
            allowed = node.request("OPTIONS", path, headers=bearing(key)).headers["Allow"]
            routes |= {(verb, path) for verb in allowed.split(", ")}
    assert {
        ("PUT", "/v1/models/x"),
        ("POST", "/v1/vision/detection"),
        ("POST", "/v2/models/x/infer"),
    } <= routes
    return sorted(routes)


def roles_for_route(verb, path):
    if re.fullmatch(DETECTING_ROUTES, path):
        return {"detect", "admin"}
    if re.fullmatch(DESCRIBING_ROUTES, path):
        return ROLES
    return {"read", "admin"} if verb == "GET" and not path.startswith("/v1/keys") else {"admin"}


def roles_for_rpc(service, method):
    if method.startswith(("Detect", "Classify", "ModelInfer", "GetOffers")):
        return {"detect", "admin"}
    if not service.startswith("offramp."):
        return ROLES
    return {"read", "admin"} if re.fullmatch(r"(Get|List|Follow)(?!Keys)\w+", method) else {"admin"}


def test_every_route_refuses_a_missing_wrong_or_weak_key(locked):
    def status(verb, path, key):
        with locked.request(verb, path, headers=bearing(key), stream=True) as response:
            return response.status_code

    for verb, path in routes_of(locked, locked.keys["read"]):
        if re.fullmatch(OPEN_ROUTES, path):
            assert status(verb, path, None) == 200, path
            continue
        for key in (None, "wrong", locked.keys["admin"][:-1], locked.keys["admin"] + "0"):
            assert status(verb, path, key) == 401, (verb, path)
        for role, key in locked.keys.items():
            seen = status(verb, path, key)
            assert seen != 401
            assert (seen != 403) == (role in roles_for_route(verb, path)), (verb, path, role)
    assert status("GET", "/nothing", None) == 401


def rpcs_of(channel, key):
    def ask(**request):
        reflect = reflection_pb2_grpc.ServerReflectionStub(channel).ServerReflectionInfo
        requests = iter([reflection_pb2.ServerReflectionRequest(**request)])
        (reply,) = reflect(requests, metadata=[("authorization", f"Bearer {key}")])
        return reply

    for listed in ask(list_services="").list_services_response.service:
        described = ask(file_containing_symbol=listed.name).file_descriptor_response.file_descriptor_proto
        for service in descriptor_pb2.FileDescriptorProto.FromString(described[0]).service:
            yield from ((listed.name, method.name) for method in service.method)


def test_every_rpc_refuses_a_missing_wrong_or_weak_key(locked):
    def outcome(service, method, key):
        metadata = [("authorization", f"Bearer {key}")] if key else []
        replies = channel.stream_stream(f"/{service}/{method}")(iter([b""]), metadata=metadata, timeout=60)
        try:
            next(replies, None)
        except grpc.RpcError as error:
            return error.code().name
        replies.cancel()
        return "OK"

    address = grpc_address(locked).replace("0.0.0.0", "127.0.0.1")
    with grpc.insecure_channel(address, CHANNEL_OPTIONS) as channel:
        rpcs = list(rpcs_of(channel, locked.keys["detect"]))
        assert {"PutModel", "ModelInfer", "ServerReflectionInfo"} <= {method for _, method in rpcs}
        for service, method in rpcs:
            if service == "grpc.health.v1.Health" or method in ("ServerLive", "ServerReady"):
                assert outcome(service, method, None) == "OK"
                continue
            for key in (None, "wrong"):
                assert outcome(service, method, key) == "UNAUTHENTICATED", method
            for role, key in locked.keys.items():
                seen = outcome(service, method, key)
                assert seen != "UNAUTHENTICATED"
                assert (seen != "PERMISSION_DENIED") == (role in roles_for_rpc(service, method)), (
                    method,
                    role,
                )


def test_a_page_from_another_origin_can_change_nothing(node, locked):
    node.set_budget(max_latency_ms=60000)
    foreign = {"Origin": "https://other.example"}
    rebound = {"Origin": "http://other.example", "Host": "other.example", "Sec-Fetch-Site": "same-origin"}
    for verb, path in routes_of(node):
        for target, headers in [(node, foreign), (locked, foreign | bearing(locked.keys["admin"]))]:
            for sent in (verb, "OPTIONS"):
                response = target.request(sent, path, data="{}", headers=headers)
                assert response.status_code == 403, (sent, path)
                assert "Access-Control-Allow-Origin" not in response.headers
        if not re.fullmatch(OPEN_ROUTES, path):
            assert node.request(verb, path, data="{}", headers=rebound).status_code == 403, path
    assert node.call("GET", "/v1/budget") == {"max_latency_ms": 60000}


def test_behind_a_proxy(node, locked, model):
    proxied = {"X-Forwarded-For": "192.0.2.1"}
    assert "--require-keys" in refusal(node.request("GET", "/v1/status", headers=proxied), 403)
    page = proxied | {"Origin": "https://gate.example"}
    for headers in ({"Host": "gate.example"}, {"Sec-Fetch-Site": "same-origin"}):
        assert locked.request("GET", "/v1/status", headers=page | headers | bearing(locked.keys["read"])).ok
    with Client("--model", model, "--hosts", "yard.example, gate.example") as named:
        assert named.request("GET", "/v1/status", headers=page).ok
        assert not named.request("GET", "/v1/status", headers={"Host": "gate.example.other.example"}).ok


@pytest.mark.parametrize(("networks", "status"), [("fd00::/8, 127.0.0.0/31", 200), ("127.0.0.2/31", 401)])
def test_detection_alone_can_be_opened_to_networks(model, photo, networks, status):
    with exposed(model, "--open-detection", networks) as node:

        def post(headers):
            return node.request(
                "POST", "/v1/detect?deadline_ms=60000", data=photo, headers=headers
            ).status_code

        assert post({}) == post({"Host": "offramp:8640"}) == status
        assert post({"X-Forwarded-For": "192.0.2.1"}) == post(bearing("wrong")) == 401
        assert post({"Host": "other.example", "Origin": "http://other.example"}) in (401, 403)
        refusal(node.request("GET", "/v1/results"), 401)


def test_keys_are_hashed_and_survive_a_crash_as_do_revocations(model, photo, tmp_path):
    with exposed(model, "--state-dir", tmp_path) as node:
        assert stat.S_IMODE(admin_key_file(node).stat().st_mode) == 0o600
        admin = admin_key_file(node).read_text().strip()
        admin_key_file(node).unlink()
        porch, old = (
            make_key(node, admin, name=name, role="detect", source=name) for name in ("porch", "old")
        )
        assert node.request("DELETE", "/v1/keys/old", headers=bearing(admin)).ok
        assert "only admin" in refusal(node.request("DELETE", "/v1/keys/admin", headers=bearing(admin)), 409)
        said = [
            node.request("GET", path, headers=bearing(admin)).content for path in ("/v1/keys", "/metrics")
        ]
        node.stop(signal.SIGKILL)
    kept = b"".join([*said, *(file.read_bytes() for file in tmp_path.iterdir())])
    assert not any(key.encode() in kept for key in (admin, porch, old))
    with exposed(model, "--state-dir", tmp_path) as node:
        assert not (tmp_path / "admin.key").exists()
        reply = node.request("POST", "/v1/detect?deadline_ms=60000", data=photo, headers=bearing(porch))
        assert reply.json()["source"] == "porch"
        refusal(node.request("POST", "/v1/detect", data=photo, headers=bearing(old)), 401)


def test_curl_over_tls_with_a_key_file_from_notepad(model, photo, tmp_path):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=node -days 2"
    command += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    (tmp_path / "admin").write_bytes(b"\xef\xbb\xbfa-key-for-this-test-alone\r\n")
    tls = ("--tls-cert", tmp_path / "cert.pem", "--tls-key", tmp_path / "key.pem")
    with Client(
        "--model", model, *tls, variables={"OFFRAMP_ADMIN_KEY_FILE": str(tmp_path / "admin")}
    ) as node:

        def curl(*arguments):
            post = ["curl", "-sS", "--noproxy", "*", "--cacert", tmp_path / "cert.pem", "--data-binary", "@-"]
            url = f"{node.url}/v1/detect?deadline_ms=60000"
            return json.loads(subprocess.check_output([*post, *arguments, url], input=photo))

        assert node.url.startswith("https://")
        assert curl("-H", "Authorization: Bearer a-key-for-this-test-alone")["detections"]
        assert curl()["error"]["code"] == "unauthenticated"
    with pytest.raises(OfframpError, match="both --tls-cert and --tls-key"):
        Client("--model", model, *tls[:2])


def test_keys_from_files_have_their_roles(model, photo, tmp_path):
    files = []
    for role in ("read", "detect"):
        (tmp_path / role).write_text(f"the-shared-key-to-{role}\r\n")
        files += [f"--{role}-key-file", tmp_path / role]
    with Client("--model", model, *files) as node:
        admin = bearing(admin_key_file(node).read_text().strip())
        for role, expected in {"read": [200, 403], "detect": [403, 200], "nothing": [401, 401]}.items():
            key = bearing(f"the-shared-key-to-{role}")
            assert expected == [
                node.request("GET", "/metrics", headers=key).status_code,
                node.request("POST", "/v1/detect", data=photo, headers=key).status_code,
            ]
        assert "--read-key-file" in refusal(node.request("DELETE", "/v1/keys/read", headers=admin), 409)
    with pytest.raises(OfframpError, match="each role needs its own"):
        Client("--model", model, *files, "--admin-key-file", tmp_path / "read")
