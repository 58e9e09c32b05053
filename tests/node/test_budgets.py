"""Budgets over HTTP: each field changes the next frame, and status says so."""

import signal
from datetime import UTC, datetime, timedelta

import pytest
from client import BEST, CHEAP, WORST, Client, encoded, eventually, refusal
from offramp_cli import OfframpError


def in_an_hour():
    return (datetime.now(UTC) + timedelta(hours=1)).isoformat()


def test_each_term_changes_the_very_next_frame(slow_node, photo):
    node = slow_node
    node.wait_until_idle()
    best = node.row(BEST)
    fifth = round(best["joules"] / 5, 6)  # Replies have fewer digits than a double.
    for budget, path, reason in [
        ({"target_accuracy": 0.6}, CHEAP, "target_accuracy"),
        ({}, BEST, "best"),
        ({"path": WORST}, WORST, "path"),
        ({"max_gmacs_per_frame": best["gmacs"] / 2}, CHEAP, "max_gmacs_per_frame"),
        ({"max_joules_per_frame": fifth, "min_accuracy": 0.6}, CHEAP, "max_joules_per_frame"),
        ({"path": WORST, "min_accuracy": 0.8}, BEST, "min_accuracy"),
        ({"path": WORST, "min_object_px": 20}, CHEAP, "min_object_px"),
    ]:
        assert node.set_budget(**budget) == budget == node.call("GET", "/v1/budget")
        assert node.choice(photo) == (path, reason)
        usage = node.status()["usage"]
        assert (usage["path"], usage["binding"]) == (path, reason)
        checks = {check["field"]: check["met"] for check in usage["budgets"]}
        assert checks.keys() == budget.keys()
        assert checks.get("path", False) == (reason == "path")
        assert checks.get(reason, True) or reason == "max_joules_per_frame"  # Real joules vary.


def test_inner_aims_win_and_outer_ceilings_hold(node, photo):
    node.set_budget(path=WORST)
    node.set_budget("front%20door", target_accuracy=0.7)
    assert node.choice(photo)[0] == WORST
    assert node.choice(photo, source="front door")[0] == CHEAP
    assert node.choice(photo, source="front door", path=BEST)[0] == BEST
    node.set_budget(max_gmacs_per_frame=0.001)
    assert node.choice(photo, path=BEST, max_gmacs_per_frame=100) == (CHEAP, "max_gmacs_per_frame")
    assert "max_gmacs_per_frame" in refusal(node.post(photo, min_accuracy=0.8), 422)


def test_patch_merges_and_null_clears(node):
    node.set_budget("yard", priority=2, path=BEST)
    url = "/v1/sources/yard/budget"
    assert node.call("PATCH", url, {"path": None, "max_watts": 2.5}) == {"priority": 2, "max_watts": 2.5}
    assert node.call("GET", "/v1/budget") == {}
    assert node.call("DELETE", url) == {} == node.call("GET", url)
    assert node.call("PUT", url, b'\xef\xbb\xbf{\r\n"priority": 3\r\n}\r\n') == {"priority": 3}


def test_a_bad_budget_is_refused_with_what_is_possible_and_the_old_one_stays(node):
    old = node.set_budget(target_accuracy=0.6)
    node.set_budget("strict", min_accuracy=0.9)
    for body, status, cause in [
        ("", 400, "JSON"),
        ("[]", 400, "object"),
        ("[" * 5000, 400, "depth"),
        ('{"path": "a", "path": "b"}', 400, "duplicate"),
        ('{"max_wats": 5}', 400, "max_watts"),
        ('{"max_watts": "5"}', 400, "number"),
        ('{"max_watts": 0}', 422, "max_watts"),
        ('{"target_accuracy": 60}', 422, "from 0 to 1"),
        ('{"target_accuracy": 0.91}', 422, BEST),
        ('{"path": "exit3-128-fp32"}', 422, CHEAP),
        ('{"max_gmacs_per_frame": 1e-9}', 422, WORST),
        ('{"max_gmacs_per_frame": 0.001}', 422, "source"),
        ('{"max_latency_ms": 0.001}', 422, "fastest"),
        ('{"boost": {"labels": ["truck"]}}', 422, "couch"),
        ('{"audit_share": 2}', 422, "audit_share"),
        ('{"battery": {"joules": 5}}', 400, "until"),
        ('{"battery": {"joules": 5, "until": "2999-01-01T00:00:00"}}', 400, "RFC 3339"),
        ('{"battery": {"joules": 5, "until": "2001-01-01T00:00:00Z"}}', 422, "passed"),
    ]:
        assert cause in refusal(node.request("PUT", "/v1/budget", data=body), status)
    assert "/v1/sources" in refusal(node.request("PUT", "/v1/budget?source=yard", json={}), 400)
    assert node.call("GET", "/v1/budget") == old


def test_a_sighting_or_a_request_starts_a_boost(node, scene, photo):
    node.set_budget("drone", path=CHEAP, boost={"labels": ["Airplane"], "min_score": 0.25, "seconds": 600})
    nothing_red = encoded(scene.picture.point([0] * 256 + list(range(256)) * 2))
    assert [node.choice(nothing_red, source="drone")[0] for _ in range(2)] == [CHEAP, CHEAP]
    assert node.choice(photo, source="drone") == (CHEAP, "path")
    assert node.choice(nothing_red, source="drone") == (BEST, "boost")
    assert 500 < node.usage("drone")["boost_seconds_left"] <= 600
    node.call("POST", "/v1/boost", {"source": "drone", "seconds": 0})
    assert node.choice(nothing_red, source="drone") == (CHEAP, "path")
    assert node.call("POST", "/v1/boost") == {"seconds": 10}
    assert node.choice(nothing_red, source="drone") == (BEST, "boost")


def test_audits_report_agreement_for_each_source(node, photo):
    node.set_budget(audit_share=0.5)
    node.set_budget("cheap", path=CHEAP)
    for count in (1, 2, 3):
        for source in ("cheap", "cheap", "best"):
            node.detect(photo, source=source)
        eventually(lambda count=count: node.usage("cheap")["audits"] == count)
    assert node.usage("cheap")["agreement"] == pytest.approx(2 * 2 / (2 + 3))
    assert node.metrics()["offramp_source_agreement_ratio", "cheap"] == pytest.approx(0.8)
    assert node.usage("best")["audits"] == 0


@pytest.mark.parametrize(("field", "limit"), [("max_cpu_cores", 0.001), ("max_watts", 0.005)])
def test_an_average_ceiling_slides_down_and_then_refuses(slow_node, scene, photo, field, limit):
    slow_node.set_budget("yard", **{field: limit})
    assert slow_node.choice(photo, source="yard") == (BEST, "best")
    eventually(lambda: slow_node.post(photo, source="yard").json().get("reason") == field)
    assert slow_node.usage("yard")["path"] == CHEAP
    costly = encoded(scene.picture.resize((1280, 960)))
    eventually(lambda: slow_node.post(costly, source="yard").status_code == 429)
    response = slow_node.post(costly, source="yard", deadline_ms=300)
    assert field in refusal(response, 429)
    assert int(response.headers["Retry-After"]) >= 1
    assert slow_node.choice(costly, source="other") == (BEST, "best")


def test_an_empty_battery_refuses_until_another_comes(node, photo):
    battery = {"joules": 0.001, "until": in_an_hour()}
    node.set_budget(battery=battery)
    eventually(lambda: node.status()["usage"]["battery_joules_left"] == 0)
    node.set_budget(battery=battery)
    assert "battery is empty" in refusal(node.post(photo), 429)
    usage = node.status()["usage"]
    assert (usage["binding"], usage["budgets"][0]["met"]) == ("battery", False)
    node.set_budget(battery=battery | {"joules": 1e6})
    assert node.post(photo).ok


def test_budgets_and_what_a_battery_has_spent_survive_a_kill(model, photo, tmp_path):
    arguments = ("--model", model, "--state-dir", tmp_path / "new/state", "--power-sensor", "none")
    battery = {"joules": 1e6, "until": in_an_hour()}
    with Client(*arguments) as node:
        node.set_budget("gone", priority=2)
        node.set_budget("gone")
        node.set_budget("it's", battery=battery)
        node.detect(photo, source="it's")
        spent = node.usage("it's")["budgets"][0]["observed"]
        with pytest.raises(OfframpError, match="another node"):
            Client(*arguments)
    with Client(*arguments) as node:
        node.set_budget("it's", battery=battery, priority=5)
        node.set_budget(path=CHEAP)
        node.stop(signal.SIGKILL)
    with Client(*arguments) as node:
        assert node.usage("it's")["budgets"][0]["observed"] == spent > 0
        assert node.call("GET", "/v1/sources/it's/budget") == {"battery": battery, "priority": 5}
        assert node.call("GET", "/v1/sources/gone/budget") == {}
        assert node.choice(photo) == (CHEAP, "path")


def test_made_up_sources_neither_displace_a_budget_nor_grow_the_metrics(node, photo):
    name = 'a"b\\c'
    node.set_budget(name, path=CHEAP)
    series = node.metrics().keys()
    for number in range(300):
        node.call("POST", f"/v1/detect?source={number}&path={CHEAP}", photo)
    assert len(node.status()["sources"]) == 256
    assert node.choice(photo, source=name) == (CHEAP, "path")
    metrics = node.metrics()
    assert metrics.keys() == series
    assert metrics["offramp_source_answers_total", name] == 1
    assert (
        metrics["offramp_answers_total", "default", CHEAP]
        == metrics["offramp_latency_seconds_bucket", "+Inf"]
        == 301
    )


@pytest.mark.parametrize(
    "budget", [{}, {"target_accuracy": 0.7}, {"path": "exit1-64-fp32"}, {"max_gmacs_per_frame": 0.01}]
)
def test_the_planned_path_is_the_one_that_a_frame_gets(node, photo, budget):
    node.set_budget(**budget)
    z = node.call("GET", "/v1/tradeoffs")
    assert (z["planned_path"], z["planned_reason"]) == node.choice(photo)
