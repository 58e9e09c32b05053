"""A real node, driven through the requests library."""

import ctypes
import os
import socket
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import requests
from frames import encoded as encoded
from load.generator import request_head
from load.node import Node
from offramp_cli import PROGRAM
from prometheus_client.parser import text_string_to_metric_families

IS_SANITIZED = "OFFRAMP_SANITIZE:STRING=\n" not in (PROGRAM.parents[1] / "CMakeCache.txt").read_text()

# By exit and size. The default floor is 0.675.
ACCURACY = {(1, 64): 0.3, (1, 128): 0.7, (2, 64): 0.5, (2, 128): 0.9}
BEST, CHEAP, WORST = "exit2-128-fp32", "exit1-128-fp32", "exit1-64-fp32"


def labels_of(reply):
    return sorted(detection["label"] for detection in reply["detections"])


def refusal(response, status):
    assert response.status_code == status, response.text
    return response.json()["error"]["message"]


def eventually(condition, seconds=30):
    start = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - start
        assert waited < seconds
        time.sleep(min(0.02 + waited / 20, 0.5))
    return result


class Client(Node):
    def request(self, method, path, **options):
        with requests.Session() as session:
            session.trust_env = False
            return session.request(method, self.url + path, timeout=60, **options)

    def post(self, photo, **query):
        return self.request("POST", "/v1/detect", data=photo, params=query)

    def detect(self, photo, **query):
        response = self.post(photo, **query)
        assert response.status_code == 200, response.text
        return response.json()

    def choice(self, photo, **query):
        reply = self.detect(photo, **query)
        return reply["path"], reply["reason"]

    def set_budget(self, source=None, **budget):
        return self.call("PUT", f"/v1/sources/{source}/budget" if source else "/v1/budget", budget)

    def status(self):
        return self.call("GET", "/v1/status")

    def usage(self, source):
        return next(entry["usage"] for entry in self.status()["sources"] if entry["name"] == source)

    def row(self, path):
        return next(row for row in self.call("GET", "/v1/tradeoffs")["paths"] if row["id"] == path)

    def metrics(self):
        """By name and the values of its labels, as Prometheus's own parser reads them."""
        families = text_string_to_metric_families(self.request("GET", "/metrics").content.decode())
        return {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}

    def begin(self, photo, query="", length=None):
        """Sends a frame on a bare socket, and does not wait for the reply."""
        peer = socket.create_connection(self.address, timeout=60)
        peer.sendall(request_head(query, length or len(photo)) + photo)
        return peer


def status_of(peer):
    with peer, peer.makefile("rb") as reply:
        return int(reply.readline().split()[1])


@contextmanager
def frozen(node, thread_name):
    """Holds one of the node's threads still, as a debugger would."""
    seize, interrupt, detach, any_thread = 0x4206, 0x4207, 17, 0x40000000
    ptrace = ctypes.CDLL(None).ptrace
    tasks = Path(f"/proc/{node.process.pid}/task").iterdir()
    (thread,) = (int(task.name) for task in tasks if (task / "comm").read_text().strip() == thread_name)
    if ptrace(seize, thread, None, None) != 0:
        pytest.skip("this machine does not let a test trace its own child")
    ptrace(interrupt, thread, None, None)
    os.waitpid(thread, any_thread)
    try:
        yield
    finally:
        ptrace(detach, thread, None, None)
