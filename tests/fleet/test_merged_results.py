import json
import random
import subprocess
import threading

from client import eventually
from feeds import send_many
from fleet.ctl import CTL, ctl, running, write_fleet


def places(text):
    return [(one["fleet_node"], one["id"]) for one in map(json.loads, whole_results(text))]


def whole_results(text):
    return [line for line in text.splitlines(keepends=True) if line.startswith("{") and line.endswith("\n")]


def results(path, *options, expect=0):
    done = ctl("results", "--fleet", path, "--json", "--timeout", 60, *options)
    assert done.returncode == expect, done.stderr
    return places(done.stdout)


def send(relay, photo, **query):
    return relay.name, relay.node.detect(photo, deadline_ms=60000, **query)["id"]


def in_small_pages(relay):
    def before(method, route, body):
        return relay.forward(method, route.replace("limit=500", "limit=3"), body, {})

    relay.before = before


def test_logs_are_merged_by_time_across_pages(relays, path, photo):
    write_fleet(path, nodes=[relay.entry() for relay in relays])
    chance = random.Random(1)
    sent = [send(chance.choices(relays, [6, 3, 1])[0], photo, source=f"s{n % 2} &") for n in range(40)]
    for relay in relays:
        in_small_pages(relay)
    merged = list(map(json.loads, ctl("results", "--fleet", path, "--json").stdout.splitlines()))
    assert sorted((one["fleet_node"], one["id"]) for one in merged) == sorted(sent)
    assert merged == sorted(merged, key=lambda one: one["received_at"])
    assert sorted(results(path, "--source", "s1 &", "--label", "person")) == sorted(sent[1::2])
    assert sorted(results(path, "--last", 1)) == sorted(dict(sent).items())
    assert len(results(path, "--since", merged[30]["received_at"])) in range(10, 13)
    assert "person" in ctl("results", "--fleet", path, "--last", 1).stdout


def test_a_cursor_file_skips_and_repeats_nothing(relays, start, path, photo, tmp_path):
    a, b, _ = relays
    write_fleet(path, nodes=[a.entry(), b.entry()])
    cursor = ("--cursor", tmp_path / "cursor")
    first = [send(a, photo), send(b, photo)]
    with open("/dev/full", "w") as full:  # noqa: PTH123
        assert (
            subprocess.run([CTL, "results", "--fleet", path, *cursor], stdout=full, check=False).returncode
            == 1
        )
    assert results(path, *cursor) == first
    assert results(path, *cursor) == []
    second = [send(a, photo), send(b, photo)]
    b.go_away()
    assert results(path, *cursor, expect=3) == second[:1]
    b.come_back()
    assert results(path, *cursor) == second[1:]
    b.node = start()
    renewed = send(b, photo)
    assert results(path, *cursor) == [renewed]
    before = path.read_text()
    assert "not a cursor file" in ctl("results", "--fleet", path, "--cursor", path).stderr
    assert path.read_text() == before


def test_results_that_left_the_log_unread_are_told_of(start, path, photo, tmp_path):
    node = start("--results-size", 1)
    write_fleet(path, nodes=[{"name": "a", "url": node.url}])
    cursor = ("--cursor", tmp_path / "cursor")
    assert results(path, *cursor) == []
    while node.status()["results"]["first_id"] <= 1:
        send_many(node, photo, 50, min_score=0, deadline_ms=60000)
    log = node.status()["results"]
    done = ctl("results", "--fleet", path, "--json", *cursor)
    assert (done.returncode, places(done.stdout)[-1]) == (3, ("a", log["last_id"]))
    assert f"a: {places(done.stdout)[0][1] - 1} results left its log" in done.stderr


def test_following_goes_on_while_a_node_is_silent(relays, path, photo, tmp_path):
    a, b, _ = relays
    write_fleet(path, nodes=[a.entry(), b.entry()])
    log, polls, released = tmp_path / "log", [], threading.Event()
    send(a, photo)
    a.before = lambda *_: polls.append(True)
    b.before = lambda *_: released.wait(60) and "hang up"
    with (
        log.open("w") as output,
        running("results", "--fleet", path, "--json", "--follow", "--timeout", 60, output=output),
    ):
        eventually(lambda: len(polls) > 1)
        sent = [send(a, photo)]
        eventually(lambda: places(log.read_text()) == sent)
        released.set()
        eventually(lambda: "offrampctl: b: " in log.read_text())
        sent.append(send(b, photo))
        b.come_back()
        eventually(lambda: places(log.read_text()) == sent)


def test_following_resumes_where_it_was_stopped(relays, path, photo, tmp_path):
    write_fleet(path, nodes=[relay.entry() for relay in relays])
    log, sent = tmp_path / "log", []
    for _ in range(2):
        sent += [send(relay, photo) for relay in relays]
        options = ("--json", "--follow", "--cursor", tmp_path / "cursor")
        with log.open("a") as output, running("results", "--fleet", path, *options, output=output):
            sent += [send(relay, photo) for relay in relays]
            eventually(lambda sent=sent: len(places(log.read_text())) >= len(sent))
    assert sorted(places(log.read_text())) == sorted(sent)
