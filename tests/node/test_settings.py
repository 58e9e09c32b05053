"""Flags, variables, the settings file and the state folder."""

import sqlite3
from contextlib import closing

import pytest
from client import Client
from offramp_cli import OfframpError


@pytest.fixture
def start(model, tmp_path):
    def with_file(text, *arguments, encoding="utf-8", **variables):
        (tmp_path / "node.yaml").write_bytes(text.encode(encoding))
        return Client("--model", model, "--config", tmp_path / "node.yaml", *arguments, variables=variables)

    return with_file


def test_a_flag_beats_a_variable_which_beats_the_file(start):
    for arguments, variables, name in [
        ((), {"OFFRAMP_NAME": "", "OFFRAMP_PORT": "tcp://192.0.2.1:8640"}, "007"),
        ((), {"OFFRAMP_NAME": "variable\r"}, "variable"),
        (("--name", "flag"), {"OFFRAMP_NAME": "variable"}, "flag"),
    ]:
        with start("name: 007", *arguments, **variables) as node:
            assert node.status()["node"] == name


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_windows(start, model, tmp_path, encoding):
    lines = ["# Gate", "state-dir: state", "threads: 1", "budget: &slow", "  max_latency_ms: 9e3", "sources:"]
    lines += ["  café: {<<: *slow, model: no, boost: {labels: [couch]}}", "models:", f"  no: {model}", ""]
    with start("\r\n".join(lines), encoding=encoding) as node:
        assert node.status()["threads"] == 1
        budget = node.call("GET", "/v1/sources/caf%C3%A9/budget")
        assert budget == {"max_latency_ms": 9000, "model": "no", "boost": {"labels": ["couch"]}}
        assert (tmp_path / "state/settings.db").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("treads: 2", 'node.yaml: there is no setting "treads"; the nearest is threads'),
        ("threads: many", "threads takes a whole number"),
        ("budget: {max_wats: 2}", "budget: .*max_wats.*the nearest is max_watts"),
        ("sources: {yard: {priority: high}}", "sources: yard: priority must be a number"),
        ("budget: {target_accuracy: 60}", "target_accuracy"),
        ("max_watts: 2", "belongs under budget"),
        ("name: a\nname: b", "line 2: name is given twice"),
        ("budget:\n\tmax_watts: 2", "line 2.*tab"),
        ("name:\xa0gate\nthreads: 1", "line 2.*no-break spaces"),
        ("budget:\n  max_watts:\xa02", "line 2.*no-break spaces"),
        ("budget:\n\xa0\xa0max_watts: 2", "line 2.*no-break spaces"),
        ("name:gate", "a space after the colon"),
        ("name: a\n---\nname: b", "second document"),
        ("budget: &loop [*loop]", "nested too deeply"),
        ("open_detection: [192.0.2.0/33]", "not a network"),
    ],
)
def test_a_wrong_file_is_explained(start, text, cause):
    with pytest.raises(OfframpError, match=cause):
        start(text)


def test_a_path_may_start_from_the_home_folder(start, tmp_path):
    home = tmp_path / "home"
    with start("state_dir: ~/one", HOME=str(home)), start("", HOME=str(home), OFFRAMP_STATE_DIR="~/two"):
        assert {path.parent.name for path in home.rglob("settings.db")} == {"one", "two"}


@pytest.mark.parametrize("setting", ["admin_key_file", "mqtt_password_file"])
def test_a_secret_that_powershell_saved_is_refused(start, broker, tmp_path, setting):
    (tmp_path / "secret").write_text("a-secret-that-is-long-enough\n", "utf-16")
    with pytest.raises(OfframpError, match="save it as UTF-8"):
        start(f"mqtt: mqtt://user@127.0.0.1:{broker.port}\n{setting}: secret")


@pytest.mark.parametrize("text", ["\ufeff{}\r\n", "\n  {} \n\n", "{}"])
def test_a_key_file_may_have_a_mark_and_blank_lines(start, tmp_path, text):
    key = "a-secret-that-is-long-enough"
    (tmp_path / "ma clé.TXT").write_bytes(text.format(key).encode())
    with start("admin_key_file: ma clé.TXT") as node:
        assert node.request("GET", "/v1/keys", headers={"Authorization": f"Bearer {key}"}).ok


def test_a_mistyped_flag_or_variable_is_named(start):
    with pytest.raises(OfframpError, match="the nearest is --state-dir"):
        start("", "--statedir", "x")
    with pytest.raises(OfframpError, match="the nearest is OFFRAMP_ADMIN_KEY_FILE"):
        start("", OFFRAMP_ADMIN_KEYFILE="x")


def test_the_latest_change_wins_at_a_restart(start):
    def priorities(node):
        return [node.call("GET", f"/v1/sources/{name}/budget").get("priority") for name in "abc"]

    first = "state_dir: state\nsources: {a: {priority: 2}, b: {priority: 2}, c: {priority: 2}}"
    with start(first) as node:
        node.set_budget("a", priority=5)
        node.set_budget("b", priority=5)
    with pytest.raises(OfframpError, match="nowhere"):
        start("state_dir: state\nsources: {a: {path: nowhere}}")
    with start(first) as node:
        assert priorities(node) == [5, 5, 2]
    with start("state_dir: state\nsources: {a: {priority: 3}}") as node:
        assert priorities(node) == [3, 5, None]


def test_a_state_folder_has_one_node_and_one_format(start, tmp_path):
    with (
        start("state_dir: state"),
        pytest.raises(OfframpError, match="another node is using the state folder"),
    ):
        start("state_dir: state")
    with closing(sqlite3.connect(tmp_path / "state/settings.db")) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(OfframpError, match="has format 2, and this Offramp reads format 1"):
        start("state_dir: state")


def test_a_node_with_no_state_folder_leaves_nothing(start, model, tmp_path):
    (home := tmp_path / "home").mkdir()
    with start("", HOME=str(home), TMPDIR=str(home)) as node:
        node.call("PUT", "/v1/models/second", model.read_bytes())
    assert not list(home.iterdir())
