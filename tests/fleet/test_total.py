"""A total of watts, on real nodes whose Z has steady costs."""

import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from client import BEST, CHEAP, eventually
from fleet.ctl import ctl, running, write_fleet
from relay import HANG_UP, JOULES, apply

FPS, HEADROOM = 20, 1.15
FLOOR, TOP = (HEADROOM * FPS * JOULES[path] for path in (CHEAP, BEST))


def fleet(path, relays, total, weights=(1, 2, 3), **more):
    nodes = [relay.entry(weight=weight, fps=FPS) for relay, weight in zip(relays, weights, strict=False)]
    for node in nodes:
        node |= more.get(node["name"], {})
    return write_fleet(path, total={"max_watts": total}, nodes=nodes)


def ceilings(relays):
    return [relay.watts() for relay in relays]


def near(*watts):
    return pytest.approx(list(watts), abs=0.01)


def record_sums(relays):
    sums = []
    for relay in relays:
        relay.after_write = lambda: sums.append(sum(ceilings(relays)))
    return sums


def test_watts_go_where_they_buy_the_most_and_then_stay(relays, path):
    apply(fleet(path, relays, 2))
    assert ceilings(relays) == near(FLOOR, 2 - FLOOR - TOP, TOP)
    relays[2].joules[BEST] *= 1.01
    assert apply(path)[0] == []
    relays[2].joules[BEST] *= 2
    apply(path)
    assert ceilings(relays) == near(FLOOR, TOP, 2 - FLOOR - TOP)


def test_floors_targets_and_a_nodes_own_ceiling_hold(relays, path):
    own = {"a": {"budget": {"min_accuracy": 0.9}}, "c": {"budget": {"target_accuracy": 0.7}}}
    apply(fleet(path, relays, 2, **own))
    assert ceilings(relays) == near(TOP, 2 - TOP - FLOOR, FLOOR)
    apply(fleet(path, relays, 30, c={"budget": {"max_watts": 0.5}}))
    assert ceilings(relays)[2] == 0.5
    assert 29.99 < sum(ceilings(relays)) <= 30
    assert apply(path)[0] == []
    assert "too little for their floors" in apply(fleet(path, relays, 0.3, a={"budget": {}}), expect=3)[1]
    assert ceilings(relays) == near(0.05, 0.1, 0.15)


def test_unlike_metrics_share_by_weight_alone(relays, path):
    relays[1].z = {"metric": "agreement"}
    relays[2].z = {"metric": None}
    apply(fleet(path, relays[:2], 1.06, weights=(1, 2)))
    assert ceilings(relays[:2]) == near(FLOOR + 0.2, FLOOR + 0.4)
    apply(fleet(path, relays, 20))
    assert 19.99 < sum(ceilings(relays)) <= 20


def test_frames_that_a_node_has_seen_draw_watts_to_it(relays, path, photo):
    for _ in range(30):
        relays[0].node.detect(photo, deadline_ms=60000)
    nodes = [relay.entry() for relay in relays]
    ctl("apply", "--fleet", write_fleet(path, total={"max_watts": 0.06}, nodes=nodes))
    busy, *idle = ceilings(relays)
    assert busy > 1.5 * max(idle)


def test_budgets_are_lowered_before_others_are_raised(relays, path):
    for relay, watts in zip(relays, (1.5, 0.3, 0.2), strict=True):
        relay.node.set_budget(max_watts=watts)
    sums = record_sums(relays)
    for weights in [(1, 2, 3), (3, 2, 1), (1, 3, 2)]:
        apply(fleet(path, relays, 2, weights))
    assert len(sums) > 6
    assert max(sums) <= 2 + 1e-9


@pytest.mark.parametrize("answer", [HANG_UP, (500, {}, b"")])
def test_what_could_not_be_lowered_is_not_given_to_others(relays, path, answer):
    apply(fleet(path, relays, 2))
    sums = record_sums(relays)
    relays[2].before = lambda method, *_: answer if method != "GET" else None
    changes, said = apply(fleet(path, relays, 2, (3, 1, 2)), expect=3)
    assert ("c", "budget", "failed") in changes
    assert "not raised in full" in said
    assert relays[0].watts() > FLOOR + 0.3
    assert max(sums) <= 2
    relays[2].come_back()
    apply(path)
    assert relays[0].watts() == pytest.approx(TOP, abs=0.01)


def test_an_absent_nodes_share_stays_reserved(relays, path):
    apply(fleet(path, relays, 2))
    relays[2].go_away()
    assert apply(path, expect=3)[0] == []
    for total, expected in [(2, 2), (4, 2), (2, 2), (1.7, 1.7), (2, 1.7)]:
        apply(fleet(path, relays, total, (9, 1, 1)), expect=3)
        assert expected - 0.01 < sum(ceilings(relays)) <= expected
    assert ceilings(relays)[1:] == near(FLOOR, TOP)
    relays[2].come_back()
    apply(path)
    assert 1.99 < sum(ceilings(relays)) <= 2


def test_a_ceiling_set_by_hand_does_not_eat_the_reserve(relays, path):
    apply(fleet(path, relays, 2))
    relays[2].go_away()
    relays[0].node.call("PATCH", "/v1/budget", {"max_watts": 50})
    apply(path, expect=3)
    assert 1.99 < sum(ceilings(relays)) <= 2


def test_both_sides_of_a_partition_keep_to_a_raised_total(relays, path):
    apply(fleet(path, relays, 2))
    fleet(path, relays, 3)
    for absent in (relays[:1], relays[1:]):
        for relay in relays:
            relay.go_away() if relay in absent else relay.come_back()
        apply(path, expect=3)
    assert sum(ceilings(relays)) <= 3


def test_watch_gives_a_node_that_lost_its_state_its_share_back(relays, start, path, tmp_path):
    a, b, _ = relays
    apply(fleet(path, [a, b], 1.5, (1, 2)))
    share, asked, log = a.watts(), [], tmp_path / "log"
    a.before = lambda _method, route, _body: asked.append(route)
    with (
        log.open("w") as output,
        running("apply", "--fleet", path, "--watch", "--interval", 0.02, output=output),
    ):
        eventually(lambda: asked.count("/v1/streams") > 1)
        b.go_away()
        eventually(lambda: "warning: b: " in log.read_text())
        a.node = start()
        eventually(lambda: a.budget().get("share", {}).get("watts"))
    assert a.watts() == share


def test_a_node_that_was_never_seen_is_reserved_its_weight(relays, path):
    relays[2].go_away()
    assert "their part by weight" in apply(fleet(path, relays, 6), expect=3)[1]
    assert sum(ceilings(relays[:2])) == pytest.approx(3, abs=0.01)


def test_a_second_writer_between_lowering_and_raising_cannot_pass_the_total(relays, path):
    apply(fleet(path, relays, 2))
    sums, once = record_sums(relays), threading.Lock()
    rival = fleet(path.with_name("rival.yaml"), relays, 2, (1, 2, 3))

    def let_the_rival_in(method, _path, body):
        is_raise = method != "GET" and json.loads(body)["max_watts"] > 1
        if is_raise and once.acquire(blocking=False):
            ctl("apply", "--fleet", rival)

    relays[0].before = let_the_rival_in
    changes, _ = apply(fleet(path, relays, 2, (3, 2, 1)), expect=3)
    assert ("a", "budget", "conflict") in changes
    assert max(sums) <= 2


def test_a_stalled_raise_does_not_pass_for_a_later_writers_claim(relays, path):
    rival = fleet(path.with_name("rival.yaml"), relays, 2, (1, 2, 3))
    apply(rival)
    sums, (a, _, c) = record_sums(relays), relays

    def is_raise(method, body):
        return method != "GET" and "claimed_watts" not in json.loads(body)["share"]

    def stall(method, _path, body):
        if is_raise(method, body):
            a.come_back()
            apply(rival)
            # The third writer makes the same claim, and then fails both to make room and to raise.
            a.before = c.before = lambda method, _path, body: HANG_UP if is_raise(method, body) else None
            apply(path, expect=3)

    a.before = stall
    changes, _ = apply(fleet(path, relays, 2, (3, 2, 1)), expect=3)
    assert ("a", "budget", "conflict") in changes
    assert max(sums) <= 2


def test_racing_writers_and_lost_writes_never_pass_the_total(relays, path):
    apply(fleet(path, relays, 2))
    sums, chance = record_sums(relays), random.Random(1)
    files = [
        fleet(path.with_name(f"{number}.yaml"), relays, 2, weights)
        for number, weights in enumerate([(1, 2, 3), (3, 2, 1), (2, 3, 1)])
    ]
    for relay in relays:
        relay.before = lambda method, *_: HANG_UP if method != "GET" and chance.random() < 0.1 else None
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda file: ctl("apply", "--fleet", file, "--timeout", 60), files * 12))
    assert len(sums) > 30
    assert max(sums) <= 2
    for relay in relays:
        relay.come_back()
    apply(path)
    assert ceilings(relays) == near(FLOOR, 2 - FLOOR - TOP, TOP)


def test_leaving_the_total_lifts_the_ceiling_and_keeps_the_rest(relays, path):
    relays[0].node.set_budget(max_latency_ms=900)
    apply(fleet(path, relays, 2))
    apply(fleet(path, relays, 2, a={"in_total": False}))
    assert relays[0].budget() == {"max_latency_ms": 900}
    assert 1.99 < sum(ceilings(relays[1:])) <= 2
