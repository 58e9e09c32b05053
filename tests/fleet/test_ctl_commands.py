"""The commands that show or change one thing, and the fleet file as people write it."""

import json
import os
import re
import subprocess
import threading
import time

import pytest
from fleet.ctl import ctl, write_fleet


def replies(*arguments, **more):
    done = ctl(*arguments, "--json", "--timeout", 60, **more)
    assert done.returncode == 0, done.stderr
    return {node["name"]: node["reply"] for node in json.loads(done.stdout)["nodes"]}


def rows(*arguments):
    titles, *lines = (re.split(r"  +", line) for line in ctl(*arguments).stdout.splitlines())
    return [dict(zip(titles, line, strict=True)) for line in lines]


def test_the_exit_status_tells_partial_failure(relays, path):
    write_fleet(path, nodes=[relay.entry() for relay in relays])
    relays[0].node.set_budget(max_watts=6)
    assert [row["MAX_WATTS"] for row in rows("status", "--fleet", path)] == ["6.00", "-", "-"]
    for away, expected in enumerate([0, 3, 3, 1]):
        for relay in relays[:away]:
            relay.go_away()
        done = ctl("status", "--fleet", path, "--json")
        assert done.returncode == expected
        assert [node["ok"] for node in json.loads(done.stdout)["nodes"]] == [False] * away + [True] * (
            3 - away
        )
        assert len(done.stderr.splitlines()) == away
    for wrong in (
        ["status"],
        ["statos"],
        ["status", "--fleet", path, "--jsno"],
        ["keys", "--fleet", path, "revoke"],
    ):
        assert ctl(*wrong).returncode == 2


def test_selectors(relays, path):
    labels = [{"site": "north", "indoor": "no"}, {"site": "Zürich West"}, {}]
    write_fleet(path, nodes=[relay.entry(labels=own) for relay, own in zip(relays, labels, strict=True)])
    for selector, names in {
        "site=north": "a",
        " site == Zürich West ": "b",
        "site!=north": "bc",
        "site, name!=a": "b",
        "indoor=no": "a",
    }.items():
        assert "".join(replies("budget", "--fleet", path, "--selector", selector)) == names
    for selector, cause in {
        "site=south": "no node matches",
        "stie!=north": "no node has",
        "site=a,": "terms",
    }.items():
        assert cause in ctl("budget", "--fleet", path, "--selector", selector, "priority=2").stderr
    assert not any(relay.writes for relay in relays)


def test_budgets_and_boosts(start):
    node = start()
    on = ("--node", node.url.removeprefix("http://"))
    replies("budget", *on, "max_watts=6", "boost={labels: [person], seconds: 3}", "priority=2")
    etag = json.loads(ctl("budget", *on, "--json").stdout)["nodes"][0]["etag"]
    replies("budget", *on, "--if-match", etag, "max_watts=")
    assert ctl("budget", *on, "--if-match", etag, "max_watts=1").returncode == 1
    assert node.call("GET", "/v1/budget") == {"boost": {"labels": ["person"], "seconds": 3}, "priority": 2}
    assert [row["FIELD"] for row in rows("budget", *on, "--replace", "priority=3")] == ["priority"]
    replies("budget", *on, "--source", "a/b?c é", "priority=4")
    replies("boost", *on, "--source", "a/b?c é", "--seconds", 600)
    assert node.usage("a/b?c é")["boost_seconds_left"] > 500
    for words, cause in {
        "max_wats=1": "nearest is max_watts",
        "max_watts=x": "a number",
        "six": "FIELD=VALUE",
    }.items():
        assert cause in ctl("budget", *on, words).stderr


def test_streams_and_models(start, model, video):
    node = start()
    on = ("--node", node.url)
    replies(
        "streams",
        *on,
        "set",
        "yard",
        "url_env=YARD",
        "max_fps=2",
        "labels=[person]",
        variables={"YARD": video},
    )
    assert [(row["STREAM"], row["MAX_FPS"], row["URL"]) for row in rows("streams", *on)] == [
        ("yard", "2", video)
    ]
    assert "cannot be a name" in ctl("streams", *on, "remove", "..").stderr
    replies("streams", *on, "remove", "yard")
    assert rows("streams", *on, "list") == []
    replies("models", *on, "put", "second", model)
    assert [row["MODEL"] for row in rows("models", *on)] == ["default", "second"]
    replies("models", *on, "remove", "second")
    assert len(node.call("GET", "/v1/models")["models"]) == 1


def test_keys(start, tmp_path):
    (tmp_path / "key").write_text("an admin key for this test\n")
    on = ("--node", start("--admin-key-file", tmp_path / "key").url)
    admin = (*on, "--key-file", tmp_path / "key")
    assert "give --key-file" in ctl("keys", *on).stderr
    reader = {"OFFRAMPCTL_KEY": rows("keys", *admin, "create", "viewer", "read")[0]["KEY"]}
    assert [row["NAME"] for row in rows("keys", *admin)] == ["admin", "viewer"]
    replies("status", *on, variables=reader)
    assert ctl("budget", *on, "priority=2", variables=reader).returncode == 1
    replies("keys", *admin, "revoke", "viewer")
    assert ctl("status", *on, variables=reader).returncode == 1


def test_time_spent_reading_authorities_is_not_taken_for_a_silent_node(start, tmp_path):
    certificate, key, slow_file = tmp_path / "node.pem", tmp_path / "node.key", tmp_path / "slow.pem"
    request = "req -x509 -newkey ed25519 -noenc -subj /CN=node -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split(), "-out", certificate, "-keyout", key], check=True)
    command = (
        "status",
        "--node",
        start("--tls-cert", certificate, "--tls-key", key).url,
        "--ca-file",
        slow_file,
    )
    assert f"cannot read {slow_file}" in ctl(*command).stderr

    def write_after_the_timeout():
        with slow_file.open("w") as pipe:
            time.sleep(3.2)
            pipe.write(certificate.read_text())

    os.mkfifo(slow_file)
    threading.Thread(target=write_after_the_timeout, daemon=True).start()
    done = ctl(*command, "--timeout", 3)
    assert done.returncode == 0, done.stderr


def test_answers_that_are_not_a_nodes(relays, path):
    a, b, _ = relays
    b.before = lambda *_: b.writes.append("reached")
    released = threading.Event()
    for answer, cause in [
        (lambda *_: (307, {"Location": b.url + "/v1/status"}, b""), "redirects are not followed"),
        (lambda *_: (200, {}, b"<html>"), "not an Offramp node's"),
        (lambda *_: (200, {}, b"{}"), "node is missing"),
        (lambda *_: (200, {}, b" " * (65 << 20)), "the reply has over"),
    ]:
        a.before = answer
        done = ctl(
            "status", "--node", a.url, "--timeout", 60, variables={"http_proxy": b.url, "no_proxy": ""}
        )
        assert (done.returncode, cause in done.stderr) == (1, True), done.stderr
    assert b.writes == []
    a.before = lambda *_: released.wait(30) and None
    assert "no reply within 0.05 s" in ctl("status", "--node", a.url, "--timeout", 0.05).stderr
    released.set()
    a.before = lambda *_: (200, {}, b'{"priority": 2, "from_a_newer_node": 1}')
    assert replies("budget", "--fleet", write_fleet(path, nodes=[a.entry()])) == {"a": {"priority": 2}}


def test_text_stays_text_and_columns_line_up(relays, path):
    a, b, c = relays
    b.before = lambda *_: (200, {}, json.dumps({"path": "\x1b[2J\x9b\u202e\n"}).encode())
    c.before = lambda *_: (400, {}, json.dumps({"error": {"message": "\x1b]0;%n\x07"}}).encode())
    done = ctl("budget", "--fleet", write_fleet(path, nodes=[a.entry(name="北門é"), b.entry(), c.entry()]))
    assert done.stdout.splitlines() == ["NODE   FIELD  VALUE", "北門é  -      -", "b      path   ?[2J???"]
    assert done.stderr == "offrampctl: c: ?]0;%n?\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_windows(start, path, encoding):
    node = start()
    text = f"# Düsseldorf\n\nnodes:  \n  - name: 007 \n\n    url: {node.url}/\n"
    text += "    budget:\n      priority: 2\nstreams:\n"
    path.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert ctl("apply", "--fleet", path).returncode == 0
    assert replies("budget", "--fleet", path) == {"007": {"priority": 2}}


MISTAKES = {
    "": "it lists no nodes",
    "nodes: {a: 1}": "nodes must be a list",
    "node: []": "the nearest is nodes",
    "nodes: [a]": "number 1: expected lines",
    "nodes:\n\t- a": "this is a tab",
    "nodes: [{url: URL}]": "it needs a name",
    "nodes: [{name: a}]": "a: it needs a url",
    "nodes: [NODE, {name: b, url: URL}]": "b: an earlier one has the same url",
    "nodes: [NODE, NODE]": "the same name",
    "nodes: [{name: a, url: 'file:///hunter2'}]": "must be like http",
    "nodes: [{name: a, url: 'http://me:hunter2@127.0.0.1:1'}]": "cannot have a user",
    "nodes: [NODE]\ndefaults: {wieght: 2}": "the nearest is weight",
    "nodes: [NODE]\ndefaults: {weight: 0}": "weight takes a number from",
    "nodes: [NODE]\ndefaults: {weight: .nan}": "weight takes a number from",
    "nodes: [NODE]\ndefaults: {key_env: hunter2}": "the variable that key_env names is not set",
    "nodes: [NODE]\ndefaults: {key_file: hunter2}": "key_file names: No such file",
    "nodes: [NODE]\ndefaults: {key: hunter2}": "the nearest is key_env",
    "nodes: [NODE]\ndefaults: {offload: [b]}": 'there is no node "b"',
    "nodes: [NODE]\ndefaults: {budget: {max_watt: 2}}": "the nearest is max_watts",
    "nodes: [NODE]\ndefaults: {labels: [a]}": "labels must be like",
    "nodes: [NODE]\ntotal: {max_watts: 20 W}": "max_watts takes a number",
    "nodes: [NODE]\ntotal: {}": "total: it needs max_watts",
    "nodes: [NODE]\nstreams: [{name: s}]": "it needs url, url_env or url_file",
    "nodes: [NODE]\nstreams: [{name: s, url: hunter2, url_env: A}]": "more than one way",
    "nodes: [NODE]\nstreams: [{name: s, url: hunter2, max_fsp: 1}]": "the nearest is max_fps",
    "nodes: [NODE]\nstreams: [{name: s, url: hunter2, selector: name=b}]": "no node matches",
    "#" * (17 << 20): "larger than the limit",
}


def test_a_mistake_is_named_before_any_node_is_called(relays, path):
    relay = relays[0]
    relay.before = lambda *_: relay.writes.append("reached")
    for text, cause in MISTAKES.items():
        path.write_text(text.replace("NODE", "{name: a, url: URL}").replace("URL", f"'{relay.url}'"))
        done = ctl("apply", "--fleet", path)
        assert (done.returncode, cause in done.stderr, "hunter2" in done.stderr) == (1, True, False), (
            done.stderr
        )
    assert relay.writes == []
