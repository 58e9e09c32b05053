"""Nodes in network namespaces of their own, joined by a bridge. Run it in a namespace too: `unshare -Urn`."""

import http.client
import json
import secrets
import signal
import subprocess
from pathlib import Path
from typing import Any

from load.node import Node

BRIDGE, PORT = "lab", 8640


def ip(*commands: str, inside: list[str] | None = None) -> None:
    subprocess.run([*(inside or []), "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


class Machine:
    def __init__(self, number: int, model: Path, folder: Path) -> None:
        self.name, self.address = f"node{number}", f"10.64.0.{number + 2}"
        self.url = f"http://{self.address}:{PORT}"
        self.model, self.folder = model, folder
        self.key = (folder / "key").read_text()
        self.node: Node | None = None
        self.states = 0
        # It keeps the namespace while the node is down, and ends with its input.
        self.keeper = subprocess.Popen(
            ["unshare", "--net", "sh", "-c", "echo && exec cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self.keeper.stdout
        self.keeper.stdout.readline()
        self.inside = ["nsenter", "--net", "--target", str(self.keeper.pid)]
        # With a fixed neighbour, a partition is silence, and not a quick "no route to host".
        hardware = f"02:00:00:00:00:{number + 2:02x}"
        ip(
            f"link add name {self.name} type veth peer name eth0 address {hardware} netns {self.keeper.pid}",
            f"link set {self.name} master {BRIDGE} up",
            f"neighbour add {self.address} lladdr {hardware} dev {BRIDGE}",
        )
        ip(
            f"address add {self.address}/24 dev eth0",
            "link set eth0 up",
            "link set lo up",
            inside=self.inside,
        )

    def start(self, *, forgetting: bool = False) -> None:
        self.states += forgetting
        self.node = Node(
            *("--model", self.model, "--threads", 1, "--power-sensor", "none", "--grpc", "none"),
            *("--http", f"0.0.0.0:{PORT}", "--admin-key-file", self.folder / "key"),
            *("--state-dir", self.folder / f"{self.name}.{self.states}", "--name", self.name),
            launcher=self.inside,
        )

    def kill(self) -> None:
        if self.node:
            self.node.stop(signal.SIGKILL)
        self.node = None

    def cut_off(self) -> None:
        ip(f"link set {self.name} nomaster")

    def reconnect(self) -> None:
        ip(f"link set {self.name} master {BRIDGE}")

    def get(self, route: str) -> Any:
        connection = http.client.HTTPConnection(self.address, PORT, timeout=30)
        try:
            connection.request("GET", route, headers={"Authorization": f"Bearer {self.key}"})
            return json.load(connection.getresponse())
        finally:
            connection.close()

    def close(self) -> None:
        self.kill()
        self.keeper.communicate()


def prepare(folder: Path) -> None:
    if subprocess.check_output(["ip", "-oneline", "address"]):
        raise SystemExit("This changes the network, so it runs only in a namespace of its own.")
    (folder / "key").write_text(secrets.token_hex(24))
    ip(
        "link set lo up",
        f"link add name {BRIDGE} address 02:00:00:00:00:01 type bridge",
        f"address add 10.64.0.1/24 dev {BRIDGE}",
        f"link set {BRIDGE} up",
    )
