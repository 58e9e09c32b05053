"""A real mosquitto on loopback, and Paho's client to hear what is published."""

import json
import queue
import socket
import subprocess
import threading

from client import eventually
from paho.mqtt import client as paho

PATIENCE_SECONDS = 30


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Subscriber:
    def __init__(self, port, topic, login):
        self.messages = queue.Queue()
        subscribed = threading.Event()
        self.client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        self.client.on_connect = lambda client, *_: client.subscribe(topic, qos=1)
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.on_message = lambda _client, _data, message: self.messages.put(message)
        self.client.username_pw_set(*login)
        self.client.connect("127.0.0.1", port)
        self.client.loop_start()
        assert subscribed.wait(PATIENCE_SECONDS)

    def next(self):
        """The topic and the result of the next message."""
        message = self.messages.get(timeout=PATIENCE_SECONDS)
        return message.topic, json.loads(message.payload)

    def ids(self, count):
        return [self.next()[1]["id"] for _ in range(count)]

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()


class Broker:
    """`settings` are more lines of mosquitto.conf. With a `login`, it takes only that user and password."""

    def __init__(self, folder, settings="", login=None):
        self.port, self.login, self.subscribers = free_port(), login or (None, None), []
        self.url = f"mqtt://127.0.0.1:{self.port}"
        access = "allow_anonymous true"
        if login:
            subprocess.run(["mosquitto_passwd", "-c", "-b", folder / "passwords", *login], check=True)
            access = f"password_file {folder / 'passwords'}"
        # Started as root, it would otherwise become a user who cannot read this folder.
        lines = ["user root", "log_dest none", access, f"listener {self.port} 127.0.0.1", settings]
        (folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")
        self.process = subprocess.Popen(["/usr/sbin/mosquitto", "-c", folder / "mosquitto.conf"])
        eventually(self.is_listening)

    def is_listening(self):
        assert self.process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def subscribe(self, topic="#"):
        self.subscribers.append(Subscriber(self.port, topic, self.login))
        return self.subscribers[-1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for subscriber in self.subscribers:
            subscriber.close()
        self.process.kill()
        self.process.wait()
