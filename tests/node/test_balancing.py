"""Nodes that stop, behind a real HAProxy with deploy/haproxy.cfg, and a real Prometheus."""

import json
import os
import signal
import socket
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import grpc
import requests
from client import Client, eventually, refusal
from programs import ROOT
from rpc import CHANNEL_OPTIONS, api, stub_on

KEYS = {"detect": "the-shared-key-to-detect", "read": "the-shared-key-to-read"}
NAMES = ["node1", "node2", "node3"]


def reserve_port(stack):
    """Nothing else is given it while its server is down, and that server can still bind it."""
    held = stack.enter_context(socket.socket())
    held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    held.bind(("127.0.0.1", 0))
    return held.getsockname()[1]


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield
        finally:
            process.kill()


def direct_session():
    session = requests.Session()
    session.trust_env = False
    return session


def get(url, **query):
    """None until the server is there."""
    with direct_session() as session, suppress(requests.ConnectionError):
        response = session.get(url, params=query, timeout=60)
        return response.json() if response.ok else None


def start_prometheus(stack, folder, targets):
    job = {"job_name": "offramp", "authorization": {"credentials": KEYS["read"]}}
    settings = {
        "global": {"scrape_interval": "500ms"},
        "scrape_configs": [job | {"static_configs": [{"targets": targets}]}],
    }
    (folder / "prometheus.yml").write_text(json.dumps(settings))
    address = f"127.0.0.1:{reserve_port(stack)}"
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=warn"]
    stack.enter_context(running("prometheus", *flags, f"--web.listen-address={address}", cwd=folder))

    def query(expression):
        reply = get(f"http://{address}/api/v1/query", query=expression)
        return reply and {
            one["metric"]["instance"]: float(one["value"][1]) for one in reply["data"]["result"]
        }

    return query


def start_haproxy(stack, ports):
    http, rpc = (f"127.0.0.1:{reserve_port(stack)}" for _ in range(2))
    variables = {"HTTP_ADDRESS": http, "GRPC_ADDRESS": rpc}
    for name, (http_port, grpc_port) in ports.items():
        name = name.upper()
        variables |= {name: "127.0.0.1", f"{name}_HTTP": str(http_port), f"{name}_GRPC": str(grpc_port)}
    variables["PATH"] = os.environ["PATH"] + ":/usr/sbin"
    stack.enter_context(running("haproxy", "-db", "-f", ROOT / "deploy/haproxy.cfg", env=variables))
    eventually(lambda: get(f"http://{http}/readyz"))
    return http, rpc


def test_three_nodes_restart_one_by_one_under_load_and_are_scraped(model, photo, tmp_path):
    options = ["--model", model, "--threads", 1]
    for role, key in KEYS.items():
        (tmp_path / role).write_text(key)
        options += [f"--{role}-key-file", tmp_path / role]
    bearer = f"Bearer {KEYS['detect']}"
    # Too large for HAProxy to keep, so it could not hide a failure by trying again.
    frame = photo + bytes(100_000)
    answers, is_over = Counter(), threading.Event()

    def start(name):
        http_port, grpc_port = ports[name]
        addresses = ["--http", f"127.0.0.1:{http_port}", "--grpc", f"127.0.0.1:{grpc_port}"]
        return stack.enter_context(Client(*options, *addresses, "--name", name))

    def send_over_http():
        with direct_session() as session:
            session.headers["Authorization"] = bearer
            while not is_over.wait(0.01):
                response = session.post(f"http://{http}/v1/detect?deadline_ms=60000", data=frame, timeout=60)
                assert response.status_code == 200, response.text
                answers["http", response.json()["node"]] += 1

    def send_over_grpc():
        with grpc.insecure_channel(rpc, [*CHANNEL_OPTIONS, ("grpc.enable_retries", 0)]) as channel:
            detect, request = stub_on(channel).Detect, api.DetectRequest(image=frame)
            while not is_over.wait(0.01):
                answers["grpc", detect(request, metadata=[("authorization", bearer)], timeout=60).node] += 1

    def await_frames_at(name):
        before = answers.copy()
        eventually(
            lambda: (
                any(client.done() for client in clients)
                or all(answers[kind, name] >= before[kind, name] + 10 for kind in ("http", "grpc"))
            )
        )

    with ExitStack() as stack:
        ports = {name: (reserve_port(stack), reserve_port(stack)) for name in NAMES}
        nodes = {name: start(name) for name in NAMES}
        targets = {name: f"127.0.0.1:{ports[name][0]}" for name in NAMES}
        query = start_prometheus(stack, tmp_path, list(targets.values()))
        http, rpc = start_haproxy(stack, ports)
        with ThreadPoolExecutor() as pool:
            clients = [pool.submit(send) for send in [send_over_http, send_over_grpc] * 2]
            try:
                time.sleep(0.6)  # A node learns from two checks how long to serve on.
                for name in NAMES:
                    await_frames_at(name)
                    assert nodes[name].stop() == 0
                    nodes[name] = start(name)
                    await_frames_at(name)
            finally:
                is_over.set()
        for client in clients:
            client.result()
        print(f"{answers.total()} frames, of which none failed")

        headers = {"Authorization": f"Bearer {KEYS['read']}"}
        counts = {
            targets[name]: node.request("GET", "/v1/status", headers=headers).json()["usage"]["answered"]
            for name, node in nodes.items()
        }
        eventually(lambda: query("sum by (instance) (offramp_answers_total)") == counts)
        assert query("up") == dict.fromkeys(targets.values(), 1)
        for node in nodes.values():
            node.stop(signal.SIGINT)


def test_a_node_that_is_leaving_serves_on_until_a_second_signal(model, photo):
    with Client("--model", model, "--drain-seconds", 3600) as node:
        node.process.send_signal(signal.SIGTERM)
        eventually(lambda: not node.request("GET", "/readyz").ok)
        assert "stopping" in refusal(node.request("GET", "/readyz"), 503)
        assert not node.request("GET", "/v1/offers").ok
        assert node.request("GET", "/v2/health/ready").status_code == 503
        assert node.request("GET", "/healthz").ok
        response = node.post(photo)
        assert (response.status_code, response.headers["Connection"]) == (200, "close")


def test_a_node_that_nothing_probes_or_that_gets_ctrl_c_does_not_wait(model):
    for how, options in [(signal.SIGTERM, []), (signal.SIGINT, ["--drain-seconds", 3600])]:
        node = Client("--model", model, *options)
        assert node.request("GET", "/readyz").ok
        assert node.stop(how) == 0
        assert "no longer ready" not in "".join(node.log)
