"""Two writers of one setting, over HTTP and gRPC."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from cameras.simulated import MjpegCamera
from client import Client, refusal
from rpc import api, channel_to, failure, stub_on

ROUTES = ["/v1/budget", "/v1/sources/yard/budget", "/v1/streams/yard", "/v1/peers"]


@pytest.fixture(scope="module")
def address():
    """Of a server of this test's own, which is neither a working camera nor a peer."""
    with MjpegCamera(lambda: b"") as camera:
        yield re.search(r"127\.0\.0\.1:\d+", camera.url)[0]


def setting(route, address, version):
    """Versions of a stream or a peer differ only in their secret."""
    if "budget" in route:
        return {"max_watts": 100 + version}
    if "streams" in route:
        return {"url": f"http://user:secret{version}@{address}/"}
    return {"peers": [{"name": "cloud", "url": f"http://{address}", "key": f"secret{version}"}]}


def etag_of(response):
    assert response.status_code == 200, response.text
    return response.headers["ETag"]


@pytest.mark.parametrize("route", ROUTES)
def test_of_writers_that_read_the_same_only_one_wins(model, tmp_path, address, route):
    def put(version, **headers):
        return node.request("PUT", route, json=setting(route, address, version), headers=headers)

    with Client("--model", model, "--threads", 1, "--state-dir", tmp_path) as node:
        first = etag_of(put(0))
        assert etag_of(node.request("GET", route)) == first
        with ThreadPoolExecutor(8) as pool:
            replies = list(pool.map(lambda version: put(version, **{"If-Match": first}), range(1, 9)))
        assert sorted(reply.status_code for reply in replies) == [200] + [412] * 7
        winner = next(reply for reply in replies if reply.ok)
        assert etag_of(node.request("GET", route)) == etag_of(winner) != first
    with Client("--model", model, "--threads", 1, "--state-dir", tmp_path) as node:
        assert etag_of(put(0, **{"If-Match": etag_of(winner)})) == first
        for spelling in ["*", first.strip('"'), f"W/{first}", f'"other", {first}']:
            assert etag_of(put(0, **{"If-Match": spelling})) == first
        for wrong in ['""', first[:-2] + '"', first[:-1] + '0"']:
            assert "read it again" in refusal(put(1, **{"If-Match": wrong}), 412)
    with Client("--model", model, "--threads", 1) as node:
        assert etag_of(put(0)) != first


def test_patching_deleting_and_adding_take_conditions(node, address):
    stale, only_new = {"If-Match": '"0"'}, {"If-None-Match": "*"}
    node.set_budget(max_watts=50)
    refusal(node.request("PATCH", "/v1/budget", json={"max_watts": 9}, headers=stale), 412)
    refusal(node.request("DELETE", "/v1/budget", headers=stale), 412)
    assert node.call("GET", "/v1/budget") == {"max_watts": 50}

    route = "/v1/streams/yard"
    stream = setting(route, address, 0)
    assert "gone" in refusal(node.request("PUT", route, json=stream, headers={"If-Match": "*"}), 412)
    etag = etag_of(node.request("PUT", route, json=stream, headers=only_new))
    refusal(node.request("PUT", route, json=stream, headers=only_new), 412)
    refusal(node.request("DELETE", route, headers=stale), 412)
    assert [stream["etag"] for stream in node.call("GET", "/v1/streams")["streams"]] == [etag]
    assert node.request("DELETE", route, headers={"If-Match": etag}).ok


def test_grpc_has_the_same_as_metadata(node):
    with channel_to(node) as channel:
        stub = stub_on(channel)
        etag = dict(stub.GetBudget.with_call(api.BudgetRequest())[1].trailing_metadata())["etag"]
        assert etag == etag_of(node.request("GET", "/v1/budget"))
        update = api.BudgetUpdate(budget={"max_watts": 50})
        _, call = stub.UpdateBudget.with_call(update, metadata=[("if-match", etag)])
        assert dict(call.trailing_metadata())["etag"] == etag_of(node.request("GET", "/v1/budget")) != etag
        for wrong in [etag, ""]:
            failure("ABORTED", stub.UpdateBudget, api.BudgetUpdate(), metadata=[("if-match", wrong)])
    assert node.call("GET", "/v1/budget") == {"max_watts": 50}
