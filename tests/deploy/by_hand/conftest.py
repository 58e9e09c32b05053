import os
import subprocess

import pytest
from programs import ROOT
from shipping import run


@pytest.fixture(scope="session")
def kept():
    folder = ROOT / "build/checks"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@pytest.fixture(scope="session")
def debian(kept):
    """A root with as little in it as debian:12-slim has."""
    if not (kept / "debian").exists():
        run("debootstrap", "--variant=minbase", "bookworm", kept / "debian.partial")
        run("chroot", kept / "debian.partial", "apt-get", "clean")
        (kept / "debian.partial").rename(kept / "debian")
    return kept / "debian"


class Island:
    """A network namespace with only loopback, and the servers that were started in it."""

    def __init__(self, logs):
        self.logs, self.servers = logs, []
        self.name = f"offramp-check-{os.getpid()}"
        run("ip", "netns", "add", self.name)
        self.enter = ["nsenter", f"--net=/run/netns/{self.name}"]
        self.run("ip", "link", "set", "lo", "up")

    def run(self, *command, **options):
        return run(*self.enter, *command, **options)

    def start(self, *command, **options):
        with (self.logs / f"server{len(self.servers)}.log").open("w") as log:
            server = subprocess.Popen([*self.enter, *map(str, command)], stdout=log, stderr=log, **options)
        self.servers.append(server)
        return server

    def close(self):
        for server in reversed(self.servers):
            server.terminate()
            try:
                server.wait(30)
            except subprocess.TimeoutExpired:
                server.kill()
                server.wait()
        run("ip", "netns", "delete", self.name)


@pytest.fixture(scope="module")
def island(tmp_path_factory):
    made = Island(tmp_path_factory.mktemp("logs"))
    yield made
    made.close()
