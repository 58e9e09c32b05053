"""A damaged state folder, and work that stalls."""

import random
import time

import pytest
from client import Client, eventually, frozen, refusal, status_of
from feeds import exported, ids_of, page, send_many
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub
from offramp_cli import OfframpError
from rpc import channel_to

# ---- The state folder


@pytest.fixture(scope="module")
def state(model, photo, tmp_path_factory):
    """The files of a folder that has been used, by name."""
    folder = tmp_path_factory.mktemp("state")
    with Client("--model", model, "--threads", 1, "--state-dir", folder) as node:
        node.set_budget(max_watts=100)
        node.call("POST", "/v1/keys", {"name": "door", "role": "detect"})
        node.call("PUT", "/v1/models/other", model.read_bytes())
        send_many(node, photo, 200)
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def start_on(model, folder, files):
    folder.mkdir(exist_ok=True)
    for name, contents in files.items():
        (folder / name).write_bytes(contents)
    return Client("--model", model, "--threads", 1, "--state-dir", folder)


DAMAGE = {
    "overwritten": lambda file: random.Random(1).randbytes(len(file)),
    "zeroed": lambda file: bytes(len(file)),
    "cut off": lambda file: file[: len(file) // 3],
}


@pytest.mark.parametrize("how", DAMAGE)
def test_a_damaged_log_is_set_aside_and_the_node_comes_back(model, photo, state, tmp_path, how):
    damaged = DAMAGE[how](state["results.db"])
    with start_on(model, tmp_path, state | {"results.db": damaged}) as node:
        assert node.call("GET", "/v1/budget") == {"max_watts": 100}
        reply = node.detect(photo)
        assert page(node)["results"] == [reply]
    assert "results.db.damaged" in "".join(node.log)
    assert (tmp_path / "results.db.damaged").read_bytes() == damaged


@pytest.mark.parametrize("how", DAMAGE)
@pytest.mark.parametrize("prefix", ["settings.db", "uploaded-model."])
def test_damaged_settings_stop_the_node_with_the_file_and_a_remedy(model, state, tmp_path, prefix, how):
    (name,) = (name for name in state if name.startswith(prefix))
    files = state | {name: DAMAGE[how](state[name])}
    with pytest.raises(OfframpError, match=f"{name}.*(move it away|delete that file)"):
        start_on(model, tmp_path, files)
    assert all((tmp_path / name).read_bytes() == contents for name, contents in files.items())
    (tmp_path / name).unlink()
    with start_on(model, tmp_path, {}) as node:
        assert node.status()["results"]["last_id"] == 200


@pytest.mark.parametrize("name", ["settings.db", "results.db"])
def test_the_loss_of_any_one_page_is_survived_or_named(model, photo, state, tmp_path, name):
    file, size = state[name], 4096
    for start in range(0, min(len(file), 12 * size), size):
        damaged = file[:start] + random.Random(start).randbytes(size) + file[start + size :]
        try:
            node = start_on(model, tmp_path / str(start), state | {name: damaged})
        except OfframpError as error:
            refused = str(error)
            assert name == "settings.db"
            assert "move it away" in refused
            continue
        with node:
            assert len(node.detect(photo)["detections"]) == 3
            assert node.call("GET", "/v1/budget") == {"max_watts": 100}
            response = node.request("GET", "/v1/results?limit=1000")
            assert response.ok or "move it away" in refusal(response, 500)


def test_a_log_whose_wal_is_garbage_keeps_what_was_written_before(model, state, tmp_path):
    with start_on(model, tmp_path, state | {"results.db-wal": random.Random(2).randbytes(50_000)}) as node:
        assert ids_of(exported(node)) == list(range(1, 201))


# ---- Stalls


@pytest.mark.parametrize(("thread", "cause"), [("worker", "1 of 1 workers"), ("results", "results log")])
def test_the_probes_fail_while_work_makes_no_progress(model, photo, thread, cause):
    with Client("--model", model, "--threads", 1, "--stall-seconds", 0.3) as node:
        node.detect(photo)
        node.wait_until_idle()
        with frozen(node, thread):
            time.sleep(0.4)
            assert node.request("GET", "/healthz").ok
            waiting = node.begin(photo, "deadline_ms=60000")
            eventually(lambda: not node.request("GET", "/healthz").ok)
            for route in ["/healthz", "/readyz"]:
                assert cause in refusal(node.request("GET", route), 503)
            with channel_to(node) as channel:
                health = HealthStub(channel).Check(HealthCheckRequest(), timeout=30)
            assert health.status == HealthCheckResponse.NOT_SERVING
            for route in ["/v2/health/live", "/v2/health/ready"]:
                assert node.request("GET", route).status_code == 503
        assert status_of(waiting) == 200
        assert node.request("GET", "/healthz").ok
