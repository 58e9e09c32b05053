"""A real node with more frames than it can run. The policy itself is tested in tests/controller."""

import signal
from collections import Counter
from contextlib import ExitStack

from client import BEST, CHEAP, encoded, eventually, refusal, status_of
from load.generator import Frame, play

PATIENT = f"path={BEST}&deadline_ms=3000000"


def queue_up(node, photo, stack, count, query=PATIENT):
    """The node is paused while they are sent, so that they arrive together however slow the sender is."""
    node.process.send_signal(signal.SIGSTOP)
    peers = [stack.enter_context(node.begin(photo, query)) for _ in range(count)]
    node.process.send_signal(signal.SIGCONT)
    eventually(lambda: node.status()["queued_frames"] > 2)
    return peers


def test_a_deadline_picks_a_path_that_can_meet_it_or_drops_the_frame(slow_node, photo):
    assert "fastest" in refusal(slow_node.post(photo, deadline_ms=0.001), 504)
    deadline_ms = slow_node.row(BEST)["ms"] / 2
    reply = eventually(
        lambda: (response := slow_node.post(photo, deadline_ms=deadline_ms)).ok and response.json()
    )
    assert (reply["path"], reply["reason"]) == (CHEAP, "max_latency_ms")


def test_a_burst_slides_down_before_anything_is_refused(slow_node, photo):
    deadline_ms = max(500, 30 * slow_node.row(BEST)["ms"])
    frames = [Frame(0, 0, f"deadline_ms={deadline_ms}") for _ in range(100)]
    play(slow_node.address, [photo], frames)
    assert {frame.status for frame in frames} == {200}
    choices = Counter((frame.reply()["path"], frame.reply()["reason"]) for frame in frames)
    assert choices[CHEAP, "overload"] > 0
    assert eventually(lambda: slow_node.choice(photo) == (BEST, "best"))


def test_at_the_floor_a_burst_is_refused_before_decoding(slow_node, photo):
    deadline_ms = 10 * slow_node.row(BEST)["ms"]
    frames = [Frame(0, 0, f"deadline_ms={deadline_ms}&min_accuracy=0.9") for _ in range(100)]
    play(slow_node.address, [photo], frames)
    statuses = Counter(frame.status for frame in frames)
    assert statuses.keys() <= {200, 429, 504}
    assert statuses[429] > 0
    metrics = slow_node.metrics()
    assert metrics["offramp_drops_total", "overloaded"] == statuses[429]
    assert metrics["offramp_drops_total", "deadline_missed"] == statuses[504]
    assert slow_node.status()["usage"]["answered"] == statuses[200]


def test_a_higher_priority_goes_before_a_long_queue(slow_node, photo):
    slow_node.set_budget("door", priority=10)
    with ExitStack() as stack:
        queue_up(slow_node, photo, stack, 200)
        assert slow_node.choice(photo, source="door", deadline_ms=60000) == (BEST, "best")
        assert slow_node.status()["queued_frames"] > 50


def test_frames_whose_clients_have_gone_are_not_run(slow_node, photo):
    with ExitStack() as stack:
        queue_up(slow_node, photo, stack, 200)
    eventually(lambda: slow_node.status()["frame_bytes"] == 0)
    assert slow_node.metrics()["offramp_drops_total", "abandoned"] > 100


def test_frames_that_a_new_ceiling_holds_back_expire_with_nothing_running(slow_node, photo):
    deadline_ms = 100 * slow_node.row(BEST)["ms"]
    with ExitStack() as stack:
        peers = queue_up(slow_node, photo, stack, 40, f"path={BEST}&deadline_ms={min(deadline_ms, 8000)}")
        slow_node.set_budget(battery={"joules": 0.001, "until": "2999-01-01T00:00:00Z"})
        statuses = [status_of(peer) for peer in peers]
    assert 504 in statuses
    assert slow_node.status()["queued_frames"] == 0


def test_sigterm_answers_the_frames_in_hand(slow_node, photo):
    with ExitStack() as stack:
        peers = queue_up(slow_node, photo, stack, 60)
        slow_node.process.send_signal(signal.SIGTERM)
        statuses = [status_of(peer) for peer in peers]
    assert statuses.count(200) > 1
    assert set(statuses) <= {200, 503}
    assert slow_node.stop() == 0


def test_frames_that_wait_are_not_failed_by_a_budget_that_would_have_tiled_them(slow_node, scene):
    large = encoded(scene.picture.resize((256, 192)))
    with ExitStack() as stack:
        peers = queue_up(slow_node, large, stack, 40)
        slow_node.set_budget(min_object_px=20)
        assert {status_of(peer) for peer in peers} == {200}
    assert slow_node.detect(large, deadline_ms=60000)["tiles"] > 1
