"""apply, but for totals."""

import json
import os
import subprocess
import sys
import threading

import pytest
from client import eventually
from fleet.ctl import ctl, running, write_fleet
from offramp_cli import ROOT
from relay import apply

needs_namespaces = pytest.mark.skipif(
    subprocess.run(
        ["unshare", "-Urnm", "mount", "--bind", "/etc/hosts", "/etc/hosts"], check=False
    ).returncode
    != 0,
    reason="this user may not make namespaces",
)


def test_a_dry_run_shows_what_apply_then_does_once(relays, path, video):
    a, b, _ = relays
    a.node.set_budget(max_latency_ms=900, priority=2)
    nodes = [
        a.entry(budget={"max_latency_ms": 800}, sources={"front door": {"priority": 3}}),
        b.entry(offload=["a"]),
    ]
    write_fleet(path, nodes=nodes, streams=[{"name": "yard", "url": video, "selector": "name=b"}])
    lines = ctl("apply", "--fleet", path, "--dry-run").stdout.splitlines()
    assert [" ".join(line.split()) for line in lines] == [
        "NODE SETTING FROM TO OUTCOME",
        "a budget: max_latency_ms 900 800 planned",
        "a budget: priority 2 - planned",
        "a source front door: priority - 3 planned",
        f'b offload: peers {{}} {{"a":"{a.url}"}} planned',
        "b stream yard - present planned",
    ]
    planned, _ = apply(path, "--dry-run")
    assert a.writes == b.writes == []
    assert apply(path)[0] == [(node, setting, "done") for node, setting, _ in planned]
    assert a.budget() == {"max_latency_ms": 800}
    assert a.node.call("GET", "/v1/sources/front%20door/budget") == {"priority": 3}
    writes = len(a.writes + b.writes)
    assert ctl("apply", "--fleet", path).stdout == "Nothing to change.\n"
    assert len(a.writes + b.writes) == writes


def test_what_the_file_does_not_mention_is_left_alone(relays, path, video):
    a, b, _ = relays
    a.node.set_budget(priority=2)
    a.node.call("PUT", "/v1/streams/own", {"url": video})
    a.node.call("PUT", "/v1/peers", {"peers": [{"name": "own", "url": b.url}]})
    write_fleet(path, nodes=[a.entry(), b.entry(offload=["a"])], streams=[{"name": "yard", "url": video}])
    apply(path)
    changes, _ = apply(write_fleet(path, nodes=[a.entry(), b.entry()]))
    assert sorted(setting for _, setting, _ in changes) == ["offload", "stream yard"]
    assert (a.budget(), a.streams(), b.streams()) == ({"priority": 2}, ["own"], [])
    assert [len(relay.node.call("GET", "/v1/peers")["peers"]) for relay in (a, b)] == [1, 0]
    apply(write_fleet(path, nodes=[a.entry(budget={}, offload=[])]))
    assert (a.budget(), a.node.call("GET", "/v1/peers")["peers"]) == ({}, [])


def test_a_silent_node_holds_up_no_other(relays, path):
    a, b, c = relays
    others_are_done, seen = threading.Event(), []
    b.after_write = c.after_write = lambda: b.writes and c.writes and others_are_done.set()
    a.before = lambda *_: seen.append(others_are_done.wait(30)) or "hang up"
    changes, said = apply(
        write_fleet(path, nodes=[one.entry(budget={"priority": 2}) for one in relays]), expect=3
    )
    assert seen == [True]
    assert changes == [("b", "budget", "done"), ("c", "budget", "done")]
    assert said.startswith("offrampctl: a: ")


def test_a_refused_budget_stops_nothing_else(relays, path):
    a, b, _ = relays
    write_fleet(
        path, nodes=[a.entry(budget={"min_accuracy": 0.99}, offload=["b"]), b.entry()], total={"max_watts": 9}
    )
    changes, said = apply(path, expect=3)
    assert sorted(changes) == [("a", "budget", "failed"), ("a", "offload", "done"), ("b", "budget", "done")]
    assert "a: budget: no path reaches a min_accuracy of 0.99" in said


@pytest.mark.parametrize("route", ["/v1/budget", "/v1/sources/door/budget", "/v1/peers", "/v1/streams/yard"])
def test_a_change_since_the_reading_is_not_overwritten(relays, path, video, route):
    a, b, _ = relays
    theirs = {
        "/v1/peers": {"peers": [{"name": "theirs", "url": b.url}]},
        "/v1/streams/yard": {"url": video, "max_fps": 7},
    }
    theirs = theirs.get(route, {"priority": 7})

    def write_first(method, asked, _body):
        if method == "PUT" and asked == route:
            a.node.call("PUT", route, theirs)

    a.before = write_first
    entry = a.entry(budget={"priority": 2}, sources={"door": {"priority": 2}}, offload=["b"])
    write_fleet(
        path, nodes=[entry, b.entry()], streams=[{"name": "yard", "url": video, "selector": "name=a"}]
    )
    changes, _ = apply(path, expect=3)
    assert sorted(outcome for *_, outcome in changes) == ["conflict", "done", "done", "done"]
    assert theirs.items() <= a.node.call("GET", route).items()
    a.come_back()
    assert len(apply(path)[0]) == 1


def test_streams_go_by_capacity_and_take_their_budgets_along(relays, path, video):
    a, b, c = relays
    nodes = [a.entry(budget={"max_cpu_cores": 0.5}), b.entry(), c.entry(labels={"role": "cloud"})]
    common = {"url": video, "max_fps": 1, "loop": True, "selector": "role!=cloud", "budget": {"priority": 4}}
    write_fleet(path, nodes=nodes, streams=[{"name": f"camera {number}"} | common for number in range(6)])
    apply(path)
    assert [len(relay.streams()) for relay in relays] == [2, 4, 0]
    assert apply(path)[0] == []
    moved = a.streams()[0].replace(" ", "%20")
    a.go_away()
    apply(path, expect=3)
    assert len(b.streams()) == 6
    assert b.node.call("GET", f"/v1/sources/{moved}/budget") == {"priority": 4}
    a.come_back()
    apply(path)
    assert [len(relay.streams()) for relay in relays] == [2, 4, 0]
    assert b.node.call("GET", f"/v1/sources/{moved}/budget") == {}
    a.go_away()
    b.go_away()
    assert "no node can take stream camera 0" in apply(path, expect=3)[1]


def test_a_node_whose_log_is_damaged_keeps_its_streams(relays, path, video):
    apply(
        write_fleet(path, nodes=[relay.entry() for relay in relays], streams=[{"name": "yard", "url": video}])
    )
    (holder,) = [relay for relay in relays if relay.streams()]
    holder.before = lambda _method, route, _body: (500, {}, b"") if "/results" in route else None
    assert apply(path)[0] == []


def test_a_stream_stays_until_its_new_node_has_taken_it(relays, path, video):
    a, b, _ = relays
    for name, expect in [("a", 0), ("b", 3)]:
        b.before = lambda method, *_: (500, {}, b"") if method == "PUT" else None
        streams = [{"name": "yard", "url": video, "selector": f"name={name}"}]
        apply(write_fleet(path, nodes=[a.entry(), b.entry()], streams=streams), expect=expect)
        assert (a.streams(), b.streams()) == (["yard"], [])
    b.come_back()
    apply(path)
    assert (a.streams(), b.streams()) == ([], ["yard"])


def test_a_new_password_is_noticed_and_never_shown(relays, path):
    a, camera, _ = relays
    camera.before = lambda *_: (404, {}, b"")
    write_fleet(path, nodes=[a.entry()], streams=[{"name": "yard", "url_env": "YARD"}])
    for password, changes in [("first-secret", True), ("first-secret", False), ("second-secret", True)]:
        variables = {"YARD": camera.url.replace("//", f"//viewer:{password}@") + "/live\r"}
        for options in (["--dry-run"], ["--dry-run", "--json"], []):
            done = ctl("apply", "--fleet", path, *options, variables=variables)
            assert ("stream yard" in done.stdout) == changes
            assert "-secret" not in done.stdout + done.stderr


def test_a_peer_gets_a_key_that_only_detects(start, relays, path, tmp_path):
    edge, keys, sent = relays[0], [], []
    edge.before = lambda method, route, body: sent.append(body) if method == "PUT" else None
    for admin in ("the first admin key of the cloud", "the second admin key of the cloud"):
        (tmp_path / "cloud.key").write_bytes(f"\ufeff{admin}\r\n".encode())
        with start("--admin-key-file", tmp_path / "cloud.key", "--state-dir", tmp_path / "state") as cloud:
            nodes = [
                edge.entry(offload=["cloud"]),
                {"name": "cloud", "url": cloud.url, "key_file": "cloud.key"},
            ]
            apply(write_fleet(path, nodes=nodes))
            assert apply(path)[0] == []
            eventually(lambda: edge.node.status()["peers"][0]["usable"])
            keys.insert(0, {"Authorization": "Bearer " + json.loads(sent[-1])["peers"][0]["key"]})
            assert cloud.request("GET", "/v1/status", headers=keys[0]).status_code == 403
            assert all(cloud.request("GET", "/v1/offers", headers=old).status_code == 401 for old in keys[1:])


def test_watch_follows_the_file_and_outlasts_a_bad_one_and_a_lost_reply(relays, path, video, tmp_path):
    a, b, _ = relays
    log, streams = tmp_path / "log", [{"name": "yard", "url": video}]
    apply(write_fleet(path, nodes=[a.entry()], streams=streams))
    write_fleet(path, nodes=[a.entry(budget={"priority": 2}), b.entry()], streams=streams)
    with (
        log.open("w") as output,
        running("apply", "--fleet", path, "--watch", "--interval", 0.02, output=output),
    ):
        eventually(lambda: "a: budget: priority: - -> 2" in log.read_text())
        a.before = lambda *_: a.come_back() or "hang up"
        eventually(lambda: "no longer so: a: " in log.read_text())
        assert b.writes == []
        write_fleet(path, nodes="none")
        eventually(lambda: "the last good file holds" in log.read_text())
        a.node.set_budget(priority=5)
        eventually(lambda: a.budget() == {"priority": 2})
        a.go_away()
        eventually(lambda: b.streams() == ["yard"])
    assert log.read_text().count("warning: the last good file holds") == 1


@needs_namespaces
def test_nodes_come_and_go_with_their_dns_name(start, path, tmp_path):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=edge -days 2"
    make += " -addext subjectAltName=DNS:edge.test -keyout tls.key -out ca.pem"
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    (tmp_path / "key").write_text("an admin key for this test")
    locks = [
        "--admin-key-file",
        tmp_path / "key",
        "--tls-cert",
        tmp_path / "ca.pem",
        "--tls-key",
        tmp_path / "tls.key",
    ]
    port = start("--http", "127.0.0.2:0", *locks).address[1]
    start("--http", f"127.0.0.3:{port}", *locks)
    (tmp_path / "nsswitch.conf").write_text("hosts: files\n")
    (tmp_path / "host.conf").write_text("multi on\n")
    binds = [f'mount --bind "$0/{file}" /etc/{file}' for file in ("hosts", "nsswitch.conf", "host.conf")]
    binding = " && ".join([*binds, 'exec "$@"'])
    launcher = ["unshare", "-Urm", "sh", "-c", binding, str(tmp_path)]
    entry = {"name": "edge", "url": f"https://edge.test:{port}", "discover": True, "key_file": "key"}
    write_fleet(path, total={"max_watts": 4}, nodes=[entry | {"ca_file": "ca.pem"}])

    def shares(*addresses):
        (tmp_path / "hosts").write_text("".join(f"{address} edge.test\n" for address in addresses))
        apply(path, launcher=launcher)
        nodes = json.loads(ctl("budget", "--fleet", path, "--json", launcher=launcher).stdout)["nodes"]
        return {node["name"]: round(node["reply"]["max_watts"]) for node in nodes}

    assert shares("127.0.0.2") == {"edge/127.0.0.2": 4}
    assert shares("127.0.0.3", "127.0.0.2", "127.0.0.3") == {"edge/127.0.0.2": 2, "edge/127.0.0.3": 2}
    assert shares("127.0.0.3") == {"edge/127.0.0.3": 4}
    assert "certificate" in apply(write_fleet(path, nodes=[entry]), expect=1, launcher=launcher)[1]
    (tmp_path / "hosts").write_text("")
    assert "cannot look up edge.test" in apply(path, expect=1, launcher=launcher)[1]


@needs_namespaces
def test_a_fleet_converges_after_kills_restarts_and_a_partition(model):
    bench = [sys.executable, "-P", "-m", "fleet", "converge", "--nodes", "4", "--model", model]
    done = subprocess.run(
        ["unshare", "-Urn", *bench, "--", "--interval", "0.1", "--timeout", "1"],
        env=os.environ | {"PYTHONPATH": f"{ROOT}/bench:{ROOT}/training"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    figures = json.loads(done.stdout)
    assert figures["apply"]["again"]["changes"] == 0
    assert list(figures["seconds_to_repair"]) == ["killed", "restarted", "wiped", "partitioned", "rejoined"]
