"""Setting up a node's streams and waiting on them."""

import subprocess

import pytest
from cameras.simulated import MEDIAMTX
from client import eventually

needs_mediamtx = pytest.mark.skipif(
    not MEDIAMTX, reason="scripts/install-mediamtx has not installed mediamtx"
)


def put(node, name="yard", **settings):
    return node.call("PUT", f"/v1/streams/{name}", settings)


def until(node, condition, name="yard"):
    return eventually(lambda: condition(stream := node.call("GET", f"/v1/streams/{name}")) and stream)


def results(node, name="yard"):
    return node.call("GET", f"/v1/results?source={name}&limit=1000")["results"]


def next_result(node, name="yard"):
    """Of a frame that came after this call."""
    answered = node.call("GET", f"/v1/streams/{name}")["answered"]
    until(node, lambda stream: stream["answered"] >= answered + 3, name)
    return max(results(node, name), key=lambda result: result["id"])


def self_signed(pem):
    """Writes a key and its certificate in one file."""
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=127.0.0.1"
    subprocess.run([*make.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    return pem
