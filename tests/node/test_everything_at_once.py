"""Every kind of call at the same time, and then a stop. Under ThreadSanitizer, this is where races show."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

from client import Client, eventually, status_of
from feeds import events, exported, ids_of, next_results
from rpc import api, channel_to, stub_on
from videos import film

ROUNDS = 8
REPORTS = "/v1/status /metrics /healthz /readyz /v1/tradeoffs /v1/offers /v1/models /v1/streams /v1/keys"


def duties_on(node, stub, peer, model, photo, clip):
    """Each is called again and again, with a count."""

    def ask(verb, route, allowed=(), **options):
        response = node.request(verb, route, **options)
        assert response.status_code in (200, *allowed), response.text

    def over_http(count):
        ask("POST", f"/v1/detect?source=s{count % 3}&deadline_ms=600000", data=photo)
        ask("POST", "/v1/vision/detection?deadline_ms=600000", files={"image": photo})

    def over_grpc(count):
        frames = [api.DetectRequest(image=photo, source=f"s{count % 3}", deadline_ms=600000)] * 3
        assert [reply.error.message for reply in stub.DetectStream(iter(frames))] == [""] * 3

    def leaving(_):
        node.begin(photo).close()
        stub.Detect.future(api.DetectRequest(image=photo)).cancel()
        assert status_of(node.begin(photo, "deadline_ms=5")) in (200, 429, 504)

    def budgets(count):
        battery = {"joules": 1e6 + count, "until": "2999-01-01T00:00:00Z"}
        budget = {
            "priority": 1 + count % 5,
            "audit_share": 1,
            "boost": {"labels": ["couch"], "seconds": 0.01},
        }
        ask("PUT", f"/v1/sources/s{count % 3}/budget", json=budget | {"target_accuracy": 0.7 + count % 2 / 5})
        ask("PUT", "/v1/sources/unused/budget", json={"battery": battery})
        ask("POST", "/v1/boost?source=s0&seconds=0.01")

    def models(count):
        ask("PUT", f"/v1/models/{'default' if count % 2 else 'other'}", data=model.read_bytes())
        ask("DELETE", "/v1/models/other", [404])

    def streams(count):
        ask("PUT", f"/v1/streams/yard{count % 2}", json=clip | {"max_fps": 5 + count, "labels": ["couch"]})
        ask("GET", f"/v1/streams/yard{1 - count % 2}/frame", [404])
        if count % 4 == 3:
            ask("DELETE", "/v1/streams/yard0")

    def keys_and_peers(count):
        ask("POST", "/v1/keys", json={"name": "door", "role": "detect"})
        ask("DELETE", "/v1/keys/door")
        ask("PUT", "/v1/peers", json={"peers": [{"name": f"p{count // 2}", "url": peer.url}][: count % 5]})

    def offloaded(count):
        node.set_budget("far", target_accuracy=0.9, max_gmacs_per_frame=0.001 + count * 1e-6)
        ask("POST", "/v1/detect?source=far&deadline_ms=600000", data=photo)

    def reports(_):
        for route in [*REPORTS.split(), "/v1/results?label=couch&last=20", "/v1/results.csv?last=20"]:
            ask("GET", route)

    def feeds(_):
        feed = stub.FollowResults(api.ResultsRequest())
        with events(node) as followed:
            next_results(followed, 2)
        next(feed)
        feed.cancel()

    return [
        over_http,
        over_grpc,
        leaving,
        budgets,
        models,
        streams,
        keys_and_peers,
        offloaded,
        reports,
        feeds,
    ]


def test_no_call_harms_another_and_a_stop_among_them_is_clean(model, photo, scene, broker, tmp_path):
    clip = {"url": film(tmp_path / "still.mp4", [scene.picture] * 5).as_uri(), "loop": True}
    rounds, stopping = {}, threading.Event()

    def repeat(duty):
        try:
            for rounds[duty] in itertools.count():
                duty(rounds[duty])
        except Exception:
            if not stopping.is_set():
                raise

    # Nine workers have two threads for HTTP.
    options = ["--model", model, "--threads", 9, "--state-dir", tmp_path / "state", "--mqtt", broker.url]
    with (
        ThreadPoolExecutor(16) as pool,
        Client("--model", model, "--threads", 1) as peer,
        Client(*options, "--drain-seconds", 0) as node,
        channel_to(node) as channel,
    ):
        duties = duties_on(node, stub_on(channel), peer, model, photo, clip)
        running = [pool.submit(repeat, duty) for duty in duties]
        eventually(
            lambda: any(one.done() for one in running) or all(rounds.get(one, 0) >= ROUNDS for one in duties),
            300,
        )
        stored = ids_of(exported(node))
        stopping.set()
        assert node.stop() == 0
        channel.close()  # grpcio may wait for ever to retry a stream that GOAWAY has turned away.
        for one in running:
            one.result()
    assert stored == list(range(1, len(stored) + 1))
    assert len(stored) > 5 * ROUNDS
    assert not [line for line in node.log if " error: " in line]
