"""The list of peers. What is sent to them is in test_offload.py."""

import pytest
from client import Client, refusal
from offramp_cli import OfframpError


def etag_after(node, *peers):
    return node.request("PUT", "/v1/peers", json={"peers": peers}).headers["ETag"]


def test_a_key_is_kept_for_the_same_name_and_url_and_never_shown(node):
    cloud = {"name": "cloud", "url": node.url}
    assert node.call("GET", "/v1/peers") == {"peers": []}
    keyless, keyed = etag_after(node, cloud), etag_after(node, cloud | {"key": "hunter2"})
    assert node.call("GET", "/v1/peers") == {"peers": [cloud]}
    for route in ["/v1/status", "/metrics"]:
        assert "hunter2" not in node.request("GET", route).text
    assert etag_after(node, cloud) == keyed != keyless
    assert etag_after(node, cloud | {"key": ""}) == keyless
    etag_after(node, cloud | {"key": "hunter2"})
    etag_after(node, cloud | {"url": node.url + "/elsewhere"})
    assert etag_after(node, cloud) == keyless
    assert "hunter2" not in "".join(node.log)


def test_a_bad_list_is_refused_and_the_old_one_stays(node):
    cloud = {"name": "cloud", "url": node.url}
    node.call("PUT", "/v1/peers", {"peers": [cloud]})
    for peers, status, cause in [
        ([cloud, cloud], 400, "twice"),
        ([cloud | {"name": "a b"}], 400, "name of a peer"),
        ([{"name": "cloud"}], 400, "url"),
        ([cloud | {"url": "cloud:8640"}], 400, "http://"),
        ([cloud | {"url": node.url.replace("//", "//user:hunter2@")}], 400, "password"),
        ([cloud | {"key": "hunter2\r\nHost: x"}], 400, "ASCII"),
        ([cloud | {"name": f"n{i}"} for i in range(17)], 422, "16 peers"),
    ]:
        message = refusal(node.request("PUT", "/v1/peers", json={"peers": peers}), status)
        assert cause in message
        assert "hunter2" not in message
    refusal(node.request("PUT", "/v1/peers"), 400)
    assert node.call("GET", "/v1/peers") == {"peers": [cloud]}


def test_the_latest_of_the_file_and_the_api_wins(node, model, tmp_path):
    def start(text):
        (tmp_path / "node.yaml").write_text(text)
        return Client("--model", model, "--config", tmp_path / "node.yaml", "--state-dir", tmp_path / "state")

    text = f"peers:\r\n  - name: cloud\r\n    url: {node.url}\r\n    key: 12345\r\n"
    with start(text) as edge:
        assert edge.call("GET", "/v1/peers") == {"peers": [{"name": "cloud", "url": node.url}]}
        edge.call("PUT", "/v1/peers", {"peers": []})
    with start(text) as edge:
        assert edge.call("GET", "/v1/peers") == {"peers": []}
    with pytest.raises(OfframpError, match="peers: expected a list"):
        start(f"peers:\n  cloud: {node.url}\n")
