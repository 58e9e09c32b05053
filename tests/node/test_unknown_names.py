"""A label, path or model that a node lacks gets an error that lists the real ones, wherever it is named."""

import json

import offramp
import pytest
import squares
from ballasted import variant
from carriers import CARRIERS, grpc_refusal, http_refusal
from client import BEST, CHEAP, Client, eventually, refusal
from feeds import exported, page
from fleet.ctl import ctl, write_fleet
from offramp_cli import OfframpError
from programs import SAMPLE
from programs import refusal as command_refusal
from rpc import api, channel_to, stub_on
from tritonclient.grpc import service_pb2, service_pb2_grpc
from videos import film

WRONG = "unicorn"
LABELS, PATHS, MODELS = squares.LABELS, [BEST, CHEAP], ['"default"', '"other"']
BUDGETS = [({"path": WRONG}, PATHS), ({"boost": {"labels": [WRONG]}}, LABELS), ({"model": WRONG}, MODELS)]


def assert_lists(message, real, wrong=WRONG):
    assert all(name in message for name in [wrong, *real]), message


def relabelled(model, folder, labels):
    return variant(model, folder, "offramp.model", lambda described: described.update(labels=labels))


@pytest.fixture(scope="module")
def shared(model):
    with Client("--model", model, "--threads", 1) as node:
        node.call("PUT", "/v1/models/other", model.read_bytes())
        yield node


@pytest.fixture(scope="module")
def clip(scene, tmp_path_factory):
    return {
        "url": film(tmp_path_factory.mktemp("clip") / "a.mp4", [scene.picture] * 5).as_uri(),
        "loop": True,
    }


@pytest.mark.parametrize("carry", CARRIERS)
def test_a_frame(shared, photo, carry):
    assert_lists(carry(shared, photo, path=WRONG), PATHS)
    assert_lists(carry(shared, photo, model=WRONG), MODELS)


def test_settings_and_reports_over_http(shared, clip):
    for budget, real in BUDGETS:
        assert_lists(refusal(shared.request("PUT", "/v1/sources/yard/budget", json=budget), 422), real)
    assert_lists(
        refusal(shared.request("PUT", "/v1/streams/a", json=clip | {"labels": [WRONG]}), 422), LABELS
    )
    for route in ["/v1/results", "/v1/events", "/v1/results.jsonl", "/v1/results.csv"]:
        assert_lists(refusal(shared.request("GET", route, params={"label": WRONG}), 422), LABELS)
    for route in ["/v1/tradeoffs?model={}", "/v1/models/{}", "/v2/models/{}", "/v2/models/{}/ready"]:
        assert_lists(http_refusal(shared.request("GET", route.format(WRONG))), MODELS)
    assert_lists(refusal(shared.request("DELETE", f"/v1/models/{WRONG}"), 404), MODELS)


def test_settings_and_reports_over_grpc(shared, clip):
    with channel_to(shared) as channel:
        stub, kserve = stub_on(channel), service_pb2_grpc.GRPCInferenceServiceStub(channel)
        for call, request, real in [
            *((stub.UpdateBudget, api.BudgetUpdate(source="a", budget=one), real) for one, real in BUDGETS),
            (stub.PutStream, api.StreamUpdate(name="a", settings=clip | {"labels": [WRONG]}), LABELS),
            (stub.ListResults, api.ResultsRequest(label=WRONG), LABELS),
            (
                lambda one, **more: next(stub.FollowResults(one, **more)),
                api.ResultsRequest(label=WRONG),
                LABELS,
            ),
            (stub.GetTradeoffs, api.TradeoffsRequest(model=WRONG), MODELS),
            (stub.GetModel, api.ModelRequest(name=WRONG), MODELS),
            (kserve.ModelMetadata, service_pb2.ModelMetadataRequest(name=WRONG), MODELS),
        ]:
            assert_lists(grpc_refusal(call, request), real)


def test_the_python_client(shared, photo):
    with offramp.Client(shared.url) as client:
        for call, real in [
            (lambda: client.detect(photo, path=WRONG), PATHS),
            (lambda: client.detect(photo, model=WRONG), MODELS),
            (lambda: client.tradeoffs(WRONG), MODELS),
            (lambda: client.set_budget(boost={"labels": [WRONG]}), LABELS),
            (lambda: list(client.results(label=WRONG)), LABELS),
        ]:
            with pytest.raises(offramp.OfframpError) as caught:
                call()
            assert_lists(str(caught.value), real)


def test_offrampctl(shared, clip, tmp_path):
    def fleet(name, budget=None, **more):
        nodes = [{"name": "a", "url": shared.url, "budget": budget or {}}]
        return "apply", "--fleet", write_fleet(tmp_path / name, nodes=nodes, **more)

    on = ("--node", shared.url)
    for command, real in [
        (("results", *on, "--label", WRONG), LABELS),
        (("results", *on, "--label", WRONG, "--follow"), LABELS),
        (("budget", *on, f"path={WRONG}"), PATHS),
        (("budget", *on, "--source", "yard", f"model={WRONG}"), MODELS),
        (fleet("budget", {"boost": {"labels": [WRONG]}}), LABELS),
        (fleet("stream", streams=[clip | {"name": "yard", "labels": [WRONG]}]), LABELS),
    ]:
        done = ctl(*command)
        assert done.returncode != 0, command
        assert_lists(done.stdout + done.stderr, real)


def test_the_offramp_command_and_its_settings_file(model, tmp_path):
    for command in [("detect", SAMPLE), ("eval", "--data", SAMPLE.parent, "--unlabelled")]:
        assert_lists(command_refusal(*command, "--model", model, "--path", WRONG), PATHS)
    for budget, real in BUDGETS:
        (tmp_path / "node.yaml").write_text(json.dumps({"sources": {"yard": budget}}))
        with pytest.raises(OfframpError) as caught:
            Client("--model", model, "--config", tmp_path / "node.yaml")
        assert_lists(str(caught.value), real[:1])


def test_results_keep_the_labels_of_a_model_that_has_gone(node, model, photo, tmp_path):
    before = node.detect(photo, path=BEST)
    node.call("PUT", "/v1/models/default", relabelled(model, tmp_path, ["Couch", "Kite", "*"]).read_bytes())
    assert page(node, label="person")["results"] == [before]
    assert page(node, label="kite")["results"] == page(node, label="*")["results"] == []
    after = node.detect(photo, path=BEST)
    assert exported(node, label="kite") == exported(node, label="Couch") == [after]
    assert exported(node, label="couch") == [before]


def test_a_stream_is_never_left_looking_for_a_label_in_vain(node, model, clip, tmp_path):
    def yard():
        return node.call("GET", "/v1/streams/yard")

    labels = ["kite", "car", "dog"]
    other = relabelled(model, tmp_path, labels).read_bytes()
    node.call("PUT", "/v1/streams/yard", clip | {"labels": ["person"]})
    assert_lists(refusal(node.request("PUT", "/v1/models/default", data=other), 409), labels, "stream yard")
    node.call("PUT", "/v1/models/other", other)
    node.set_budget("yard", model="other")
    eventually(lambda: "its labels are kite, car, dog" in yard().get("error", ""))
    assert all(result["model"] == "default" for result in exported(node))
    node.set_budget("yard")
    eventually(lambda: "error" not in yard())
