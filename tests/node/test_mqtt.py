import json
import select
import signal
import socket
import subprocess
import threading
from contextlib import suppress
from urllib.parse import quote

import pytest
from broker import Broker, free_port
from client import Client, eventually
from feeds import send_many
from programs import refusal

PASSWORD = "p@ss:w/rd#%zz"


class Link:
    """Between a node and a broker. It can be cut, and it can hold back the broker's acknowledgements."""

    PUBACK = 0x40

    def __init__(self, broker):
        self.broker, self.listener = broker, socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self.listener.getsockname()[1]}"
        self.is_up, self.holds, self.is_closed = False, False, False
        self.thread = threading.Thread(target=self.serve)
        self.thread.start()

    def serve(self):
        while not self.is_closed:
            if select.select([self.listener], [], [], 0.05)[0]:
                with suppress(ConnectionError), self.listener.accept()[0] as node:
                    self.relay(node)

    def relay(self, node):
        held = b""
        with socket.create_connection(("127.0.0.1", self.broker.port)) as broker:
            while self.is_up:
                for end in select.select([node, broker], [], [], 0.01)[0]:
                    if not (data := end.recv(1 << 16)):
                        return
                    if end is node:
                        broker.sendall(data)
                    else:
                        held += data
                if held and not (self.holds and held[0] == self.PUBACK):
                    node.sendall(held)
                    held = b""


@pytest.fixture
def link(broker):
    made = Link(broker)
    yield made
    made.is_up, made.is_closed = False, True
    made.thread.join()
    made.listener.close()


def publisher(model, url, *options, **more):
    return Client("--model", model, "--threads", 1, "--name", "gate", "--mqtt", url, *options, **more)


def mqtt_status(node, field):
    return eventually(lambda: node.status()["mqtt"].get(field))


def test_results_with_objects_are_published_and_a_name_stays_one_level(model, broker, photo, blank):
    subscriber = broker.subscribe("offramp/gate/+")
    levels = {"front door": "front door", "café": "café", "a/+/#%": "a%2F%2B%2F%23%25", "\ufffe": "%EF%BF%BE"}
    with publisher(model, broker.url) as node:
        for source, level in levels.items():
            node.detect(blank, source=source)
            reply = node.detect(photo, source=source)
            assert subscriber.next() == (f"offramp/gate/{level}", reply)
        eventually(lambda: node.status()["mqtt"]["sent_through_id"] == reply["id"])
        assert node.metrics()["offramp_mqtt_published_total",] == len(levels)


def test_after_an_outage_live_results_go_before_the_backlog(model, broker, link, photo):
    subscriber = broker.subscribe()
    link.is_up = True
    with publisher(model, link.url) as node:
        node.detect(photo)
        assert subscriber.ids(1) == [1]
        mqtt_status(node, "published")
        link.is_up = False
        mqtt_status(node, "error")
        send_many(node, photo, 100)
        link.holds = link.is_up = True
        first_batch = subscriber.ids(20)
        live = node.detect(photo)["id"]
        link.holds = False
        assert first_batch + subscriber.ids(81) == [*range(2, 22), live, *range(22, 102)]
        eventually(lambda: node.status()["mqtt"]["sent_through_id"] == live)
        assert subscriber.messages.empty()


def test_the_backlog_outlasts_a_crash_and_is_sent_once(model, broker, link, photo, tmp_path):
    subscriber, state = broker.subscribe(), ["--state-dir", tmp_path / "state"]
    with Client("--model", model, *state) as node:
        node.detect(photo)  # From before there was a broker.
    with publisher(model, link.url, *state) as node:
        send_many(node, photo, 3)
        node.stop(signal.SIGKILL)
    for expected in ([2, 3, 4], []):
        with publisher(model, broker.url, *state) as node:
            assert subscriber.ids(len(expected)) == expected
            assert [node.detect(photo)["id"]] == subscriber.ids(1)


def test_a_password_works_as_typed_or_encoded_or_from_a_file_and_is_never_shown(model, photo, tmp_path):
    (tmp_path / "secret").write_bytes(b"\xef\xbb\xbf" + PASSWORD.encode() + b"\r\n")
    with Broker(tmp_path, login=("cam", PASSWORD)) as broker:
        subscriber = broker.subscribe()
        for login, options, is_right in [
            (f"cam:{PASSWORD}", [], True),
            (f"cam:{quote(PASSWORD, safe='')}", [], True),
            ("cam", ["--mqtt-password-file", tmp_path / "secret"], True),
            (f"cam:{PASSWORD}2", [], False),
        ]:
            url = f"mqtt://{login}@localhost:{broker.port}"
            with publisher(model, url, "--mqtt-topic", "home/eyes/", *options) as node:
                reply = node.detect(photo)
                if is_right:
                    assert subscriber.next() == ("home/eyes/default", reply)
                else:
                    assert "not authorised" in mqtt_status(node, "error")
                shown = json.dumps(node.status()) + node.request("GET", "/metrics").text
            assert f"mqtt://localhost:{broker.port}" in shown
            assert "rd#" not in shown + "".join(node.log)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--mqtt", "http://cam:hunter2@localhost"], "must be mqtt://"),
        (["--mqtt", "mqtt://cam:hunter2"], "must be mqtt://"),
        (["--mqtt", "mqtt://cam:hunter2@localhost:70000"], "must be mqtt://"),
        (["--mqtt", "mqtt://localhost/topic"], "--mqtt-topic sets the topic"),
        (["--mqtt", "mqtt://localhost", "--mqtt-topic", "home/#"], "no + or #"),
        (["--mqtt", "mqtt://cam@localhost", "--mqtt-password-file", "/missing"], "No such file"),
        (["--mqtt-topic", "home"], "need a broker"),
    ],
)
def test_a_wrong_setting_stops_the_start(model, options, cause):
    message = refusal("serve", "--model", model, "--http", "127.0.0.1:0", *options)
    assert cause in message
    assert "hunter2" not in message


def test_tls_needs_a_certificate_that_is_trusted_and_for_the_host(model, photo, tmp_path):
    certificate, key, port = tmp_path / "cert.pem", tmp_path / "key.pem", free_port()
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    trusting = {"SSL_CERT_FILE": str(certificate)}
    with Broker(tmp_path, f"listener {port} 127.0.0.1\ncertfile {certificate}\nkeyfile {key}") as broker:
        subscriber = broker.subscribe()
        for host, variables in [("localhost", {}), ("127.0.0.1", trusting)]:
            with publisher(model, f"mqtts://{host}:{port}", variables=variables) as node:
                node.detect(photo)
                assert "certificate" in mqtt_status(node, "error")
        with publisher(model, f"mqtts://localhost:{port}", variables=trusting) as node:
            assert node.detect(photo) == subscriber.next()[1]


def test_a_broker_that_never_answers_holds_up_neither_frames_nor_a_stop(model, photo):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        with publisher(model, f"mqtt://127.0.0.1:{silent.getsockname()[1]}") as node:
            assert node.detect(photo)["stored"]
            assert not node.status()["mqtt"]["connected"]
        assert node.process.returncode == 0


def test_a_broker_may_insist_on_a_client_id(model, photo, tmp_path):
    with (
        Broker(tmp_path, "allow_zero_length_clientid false") as broker,
        Client("--model", model, "--mqtt", broker.url) as node,
    ):
        node.detect(photo)
        eventually(lambda: node.status()["mqtt"]["published"] == 1)
