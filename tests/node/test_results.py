import csv
import http.client
import io
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import requests
from client import WORST, Client, eventually, refusal
from feeds import events, exported, ids_of, next_results, page, parse_events, send_many
from rpc import api, channel_to, failure, stub_on

BULKY = {"min_score": 0}


@pytest.fixture
def small_node(model):
    with Client("--model", model, "--threads", 1, "--results-size", 1) as client:
        yield client


def test_the_log_holds_each_reply_of_each_transport(node, photo, blank):
    replies = [node.detect(photo, source="drive", frame_id="é 1"), node.detect(blank)]
    assert [reply["stored"] for reply in replies] == [True, True]
    assert page(node)["results"] == replies
    with channel_to(node) as channel:
        stub = stub_on(channel)
        called = stub.Detect(api.DetectRequest(image=photo))
        (streamed,) = stub.DetectStream(iter([api.DetectRequest(image=photo)]))
        assert list(stub.ListResults(api.ResultsRequest(after="2")).results) == [called, streamed.result]
    assert node.request("POST", "/v1/vision/detection", files={"image": photo}).json()["success"]
    refusal(node.post(b"no image"), 400)
    assert ids_of(page(node)["results"]) == [1, 2, 3, 4, 5]
    assert node.status()["results"].items() >= {"storing": True, "first_id": 1, "last_id": 5}.items()


def test_filters_and_pages_agree_with_the_replies(node, photo, blank):
    replies = [
        node.detect(blank if n % 3 == 0 else photo, source=f"cam'{n % 4}", target_accuracy=0.7 + n % 2 / 10)
        for n in range(140)
    ]
    since, until = replies[30]["received_at"], replies[135]["received_at"]

    def has_person(reply):
        return any(found["label"] == "person" for found in reply["detections"])

    for query, wanted in [
        ({"after": "", "source": ""}, lambda _: True),
        ({"source": "cam'1"}, lambda reply: reply["source"] == "cam'1"),
        ({"label": "person"}, has_person),
        ({"label": "person", "source": "cam'2"}, lambda _: False),
        ({"label": "PERSON"}, has_person),
        ({"with_objects": "true"}, lambda reply: reply["detections"]),
        ({"since": since, "until": until}, lambda reply: since <= reply["received_at"] < until),
    ]:
        expected, found, reply = list(filter(wanted, replies)), [], {"next": "", "more": True}
        while reply["more"]:
            reply = page(node, **query | {"after": reply["next"], "limit": 17})
            found += reply["results"]
        assert found == expected == exported(node, **query)
        assert page(node, after=reply["next"])["results"] == []
        assert page(node, last=20, **query)["results"] == expected[-20:]
    assert len(page(node)["results"]) == 100


def test_a_request_that_makes_no_sense_says_why(node, slow_node, photo):
    node.detect(photo)
    foreign = page(slow_node)["next"]
    for path in ["/v1/results", "/v1/events", "/v1/results.csv"]:
        for query, status, cause in [
            ({"after": foreign}, 400, "another log"),
            ({"after": "2"}, 400, "past this log's last result"),
            ({"after": "9" * 30}, 400, "past this log's last result"),
            ({"after": "-1"}, 400, "neither a cursor"),
            ({"after": "1 OR 1"}, 400, "neither a cursor"),
            ({"since": "2027-01-02"}, 400, "since: "),
            ({"last": 0}, 422, "from 1 to 1000"),
            ({"lable": "cat"}, 400, "unknown field"),
        ]:
            assert cause in refusal(node.request("GET", path, params=query), status)
    assert "from 1 to 1000" in refusal(node.request("GET", "/v1/results?limit=1001"), 422)
    assert "another log" in refusal(
        node.request("GET", "/v1/events", headers={"Last-Event-ID": foreign}), 400
    )
    with channel_to(node) as channel:
        feed = stub_on(channel).FollowResults(api.ResultsRequest(after=foreign))
        assert "another log" in failure("INVALID_ARGUMENT", next, feed)


def test_a_follower_starts_from_now_and_sees_only_its_filter(node, photo, blank):
    node.detect(photo, source="door")
    with events(node, source="door", label="person") as feed:
        start = next(feed)
        node.detect(blank, source="door")
        node.detect(photo, source="yard")
        reply = node.detect(photo, source="door")
        assert next_results(feed, 1) == [reply]
    with events(node, after=start.cursor) as feed:
        assert ids_of(next_results(feed, 3)) == [2, 3, 4]
    with events(node, last=2) as feed:
        assert ids_of(next_results(feed, 2)) == [3, 4]


def test_followers_resume_under_load_with_no_gap_or_repeat(node, photo):
    def follow_events(cursor, count):
        with events(node, {"Last-Event-ID": cursor}, after="0") as feed:
            next(feed)
            taken = [next(feed) for _ in range(count)]
        return [event.data["id"] for event in taken], taken[-1].cursor

    def follow_grpc(cursor, count):
        feed = stub_on(channel).FollowResults(api.ResultsRequest(after=cursor), timeout=30)
        assert next(feed).cursor == cursor
        taken = [next(feed) for _ in range(count)]
        feed.cancel()
        return [event.result.id for event in taken], taken[-1].cursor

    seen, cursor = [], page(node)["next"]
    with ThreadPoolExecutor() as pool, channel_to(node) as channel:
        senders = [pool.submit(send_many, node, photo, 100) for _ in range(3)]
        for follow in [follow_events, follow_grpc] * 10:
            ids, cursor = follow(cursor, 15)
            seen += ids
    assert all(sender.result() for sender in senders)
    assert seen == list(range(1, 301))
    eventually(lambda: node.detect(photo) and node.status()["results"]["followers"] == 0)


def test_a_stop_ends_a_feed_after_its_last_result(node, photo):
    with events(node) as feed:
        reply = node.detect(photo)
        assert node.stop() == 0
        assert [event.data for event in feed] == [None, reply]


def test_revoking_a_key_ends_its_feed(model, photo, tmp_path):
    (tmp_path / "key").write_text(secret := "an-admin-key-for-this-test-only")
    admin = {"Authorization": f"Bearer {secret}"}
    with Client("--model", model, "--admin-key-file", tmp_path / "key") as node:
        for path in ["/v1/results", "/v1/events", "/v1/results.csv", "/v1/results.jsonl"]:
            refusal(node.request("GET", path), 401)
        key = node.request("POST", "/v1/keys", json={"name": "wall", "role": "read"}, headers=admin).json()
        with events(node, {"Authorization": f"Bearer {key['key']}"}) as feed:
            next(feed)
            assert node.request("DELETE", "/v1/keys/wall", headers=admin).ok
            assert node.request("POST", "/v1/detect", data=photo, headers=admin).ok
            with pytest.raises(requests.RequestException):
                next(feed)


def test_the_log_keeps_to_its_size_and_tells_a_reader_of_the_gap(small_node, photo):
    node = small_node
    node.detect(photo)
    cursor = page(node)["next"]
    last = send_many(node, photo, 300, **BULKY)["id"]
    log = node.status()["results"]
    assert 0 < log["bytes"] <= log["max_bytes"] == 1_000_000
    assert ids_of(exported(node)) == list(range(log["first_id"], last + 1))
    missed = log["first_id"] - 2
    assert missed > 0

    assert page(node, limit=1)["missed"] == 0
    behind = page(node, after=cursor, limit=1)
    assert (behind["missed"], ids_of(behind["results"])) == (missed, [log["first_id"]])
    assert page(node, after=behind["next"], limit=1)["missed"] == 0
    assert node.request("HEAD", f"/v1/results.csv?after={cursor}").headers["Offramp-Missed"] == str(missed)
    with events(node, after=cursor) as feed:
        gap = next(feed)
        assert (gap.kind, gap.data) == ("gap", {"missed": missed})
        assert next(feed).data["id"] == log["first_id"]
    with channel_to(node) as channel:
        feed = stub_on(channel).FollowResults(api.ResultsRequest(after=cursor))
        assert (next(feed).missed, next(feed).result.id) == (missed, log["first_id"])


@contextmanager
def stalled(node, path):
    """A response that has begun. Small segments keep the kernel from buffering megabytes of it."""
    with socket.socket() as peer:
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 8192)
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1000)
        peer.settimeout(30)
        peer.connect(node.address)
        peer.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        with http.client.HTTPResponse(peer) as response:
            response.begin()
            yield response


def test_readers_that_stall_hold_nothing_up_and_miss_nothing_unawares(small_node, photo):
    node = small_node
    with stalled(node, "/v1/events") as feed:
        send_many(node, photo, 60, **BULKY)
        with stalled(node, "/v1/results.jsonl") as export:
            last = send_many(node, photo, 200, **BULKY)["id"]
            with pytest.raises(http.client.IncompleteRead):
                export.read()
        counted, gaps = 0, 0
        for event in parse_events(line.rstrip() for line in feed):
            if event.kind == "gap":
                counted, gaps = counted + event.data["missed"], gaps + 1
            elif event.data:
                counted += 1
                assert event.data["id"] == counted
            if counted == last:
                break
    assert counted == last
    assert gaps > 0


def test_csv_has_a_row_for_each_detection_and_no_formula(node, photo, blank):
    names = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", 'a;=1;"=1"', 'say "hi", café']
    first = node.detect(photo, frame_id="one\r\n=2\t=3")
    for name in names:
        node.detect(blank, source=name)
    response = node.request("GET", "/v1/results.csv")
    text = response.content.decode()
    rows = list(csv.DictReader(io.StringIO(text, newline="")))
    for row, found in zip(rows[:3], first["detections"], strict=True):
        assert (row["id"], row["label"], row["path"]) == ("1", found["label"], first["path"])
        assert float(row["score"]) == pytest.approx(found["score"], rel=1e-4)
        assert {edge: float(row[edge]) for edge in found["box"]} == pytest.approx(found["box"], rel=1e-4)
    assert [row["source"].replace("'", "") for row in rows[3:]] == names
    assert (rows[-1]["source"], rows[-1]["label"], rows[-1]["y_max"]) == (names[-1], "", "")
    for separator in ",;\t":
        for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator):
            assert not [cell for cell in row if cell.lstrip().startswith(("=", "+", "-", "@"))]
    later = node.detect(photo)
    assert exported(node, after=response.headers["Offramp-Next"]) == [later]


def test_a_restart_keeps_the_log_and_its_cursors(model, photo, tmp_path):
    with Client("--model", model, "--state-dir", tmp_path) as node:
        send_many(node, photo, 300, **BULKY)
        cursor = page(node, last=1)["next"]
        assert (tmp_path / "results.db-wal").stat().st_size < 3_000_000
    assert (tmp_path / "results.db").stat().st_size > 1_500_000
    with Client("--model", model, "--state-dir", tmp_path, "--results-size", 1) as node:
        reply = node.detect(photo)
        assert reply["id"] == 301
        assert page(node, after=cursor)["results"] == [reply]
    assert (tmp_path / "results.db").stat().st_size <= 1_000_000


def test_with_no_state_folder_nothing_is_left_behind(model, photo, tmp_path):
    with Client("--model", model, variables={"TMPDIR": str(tmp_path)}) as node:
        send_many(node, photo, 600, path=WORST)  # Past a checkpoint.
        assert len(exported(node)) == 600
        assert not list(tmp_path.iterdir())


def test_a_size_of_0_stores_nothing_and_still_publishes(model, photo, broker):
    subscriber = broker.subscribe()
    with Client("--model", model, "--results-size", 0, "--mqtt", broker.url) as node:
        eventually(lambda: node.status()["mqtt"]["connected"])
        reply = node.detect(photo)
        assert (reply["stored"], page(node)["results"]) == (False, [])
        assert subscriber.next()[1] == reply
        assert node.status()["results"]["error"] == "--results-size is 0"
