"""A reader's terminal, in a copy of the checkout, on a network where nothing else exists.

The shell has network, mount and process namespaces of its own. So the manual's ports, addresses and folders
are free, and all that it started ends with it.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from cameras.simulated import FFMPEG, MEDIAMTX
from client import eventually
from manual import PAGES, text_of
from programs import BUILD, ROOT

ISOLATED = [
    "unshare",
    "--map-root-user",
    "--net",
    "--mount",
    "--pid",
    "--fork",
    "--mount-proc",
    "--kill-child",
]
HOSTS = sorted({host for page in PAGES for host in re.findall(r"[\w.-]+\.(?:example|svc)\b", text_of(page))})
ADDRESSES = {host: f"127.0.1.{number}" for number, host in enumerate(HOSTS, 1)}
CAMERA = "192.168.1.20"
KEY = "the-key-that-the-manuals-other-nodes-know"
PATIENCE_SECONDS = 20

SET_UP = f"""
ip link set lo up && ip address add {CAMERA} dev lo
mount -t tmpfs none /run && mount -t tmpfs none /var/lib
mount --bind "$HOME/hosts" /etc/hosts
mkdir /run/secrets && echo {KEY} >/run/secrets/admin-key && echo {KEY}-to-detect >/run/secrets/detect-key
"""


class Job:
    """A command that goes on until it is stopped."""

    def __init__(self, desk, command):
        self.desk, self.command = desk, command
        self.log = desk.home / f"job{len(list(desk.home.glob('job*')))}"
        self.log.touch()
        self.pid = int(desk.run(f"{{ exec {command}\n}} >>{self.log} 2>&1 & echo $!"))

    def wait_for(self, pattern, meanwhile="true"):
        def has_come():
            assert self.desk.attempt(f"kill -0 {self.pid}")[0] == 0, f"{self.command}\n{self.log.read_text()}"
            self.desk.run(meanwhile)
            return re.search(pattern, self.log.read_text())

        eventually(has_come, 120)
        return self

    def stop(self):
        status, _ = self.desk.attempt(f"kill {self.pid}; wait {self.pid}")
        assert status in (0, 143), f"{self.command}\n{self.log.read_text()}"


class Desk:
    def __init__(self, folder, stand_ins):
        if subprocess.run([*ISOLATED, "true"], check=False).returncode:
            pytest.skip("this user may not make namespaces")
        self.home, self.folder = folder / "home", shutil.copytree(stand_ins, folder / "offramp")
        self.node, self.others, self.camera = None, {}, None
        self.furnish()
        programs = [BUILD / "bin", Path(sys.executable).parent, *ROOT.glob("build/*/bin")]
        variables = {
            "PATH": os.pathsep.join([*map(str, programs), os.environ["PATH"], "/usr/sbin"]),
            "HOME": str(self.home),
            "PYTHONPATH": str(ROOT / "clients/python"),
            "GATE_KEY": KEY,
            "DRIVE_RTSP": f"rtsp://viewer:secret@{CAMERA}/live",
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        shell = [*ISOLATED, "bash", "-o", "pipefail"]
        self.shell = subprocess.Popen(shell, cwd=self.folder, env=variables, text=True, bufsize=1, **pipes)
        for line in SET_UP.strip().splitlines():
            self.run(line)

    def furnish(self):
        self.home.mkdir()
        (self.home / ".curlrc").write_text("fail-with-body\nsilent\nshow-error\n")
        hosts = {"localhost": "127.0.0.1", "NODE": "127.0.0.1", **ADDRESSES}
        (self.home / "hosts").write_text("".join(f"{address} {host}\n" for host, address in hosts.items()))
        for name in ("clients", "deploy", "pipeline", "proto"):
            shutil.copytree(ROOT / name, self.folder / name, ignore=shutil.ignore_patterns("*.[ch]", "keys"))
        (self.folder / "build").mkdir()
        (self.folder / "build/bin").symlink_to(BUILD / "bin")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.shell.kill()
        self.shell.communicate()

    def attempt(self, command):
        output = self.home / "output"
        self.shell.stdin.write(f"{{ {command}\n}} >{output} 2>&1 </dev/null; echo $?\n")
        status = self.shell.stdout.readline()
        assert status, f"the shell ended at: {command}"
        return int(status), output.read_text(errors="replace")

    def run(self, command):
        """A failure is tried again, since a busy machine misses deadlines and a camera takes a moment."""
        end = time.monotonic() + PATIENCE_SECONDS
        while (done := self.attempt(command))[0] != 0:
            assert time.monotonic() < end, f"{command}\n{done[1][-2000:]}"
            time.sleep(0.25)
        return done[1]

    def python(self, program):
        (self.home / "program.py").write_text(program)
        return self.run("python ~/program.py")

    def start(self, command):
        return Job(self, command)

    def serve(self, command):
        """The reader stops one node before starting the next."""
        if self.node:
            self.node.stop()
        self.node = self.start(command).wait_for("ready at")

    def need_node(self):
        if not self.node:
            self.serve("offramp serve")

    def need_node_at(self, url):
        parts = urlsplit(url)
        if parts.hostname not in ADDRESSES:
            return self.need_node()
        if url in self.others:
            return None
        command = f"offramp serve --http {ADDRESSES[parts.hostname]}:{parts.port} --threads 1"
        command += " --admin-key-file /run/secrets/admin-key --detect-key-file /run/secrets/detect-key"
        if parts.scheme == "https":
            command += self.certify(parts.hostname)
        self.others[url] = self.start(command).wait_for("ready at")
        return None

    def certify(self, host):
        self.run(
            f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN={host} "
            f"-addext subjectAltName=DNS:{host} -keyout ~/{host}.key -out ~/{host}.pem"
        )
        self.run("cat ~/*.pem >~/trusted && mount --bind ~/trusted /etc/ssl/certs/ca-certificates.crt")
        return f" --tls-cert ~/{host}.pem --tls-key ~/{host}.key"

    def need_camera(self):
        if self.camera:
            return
        if not MEDIAMTX:
            pytest.skip("mediamtx is not installed")
        user = {
            "user": "viewer",
            "pass": "secret",
            "permissions": [{"action": "publish"}, {"action": "read"}],
        }
        settings = {"rtspAddress": f"{CAMERA}:554", "authInternalUsers": [user], "paths": {"live": {}}}
        (self.home / "camera.yml").write_text(json.dumps(settings))
        self.camera = self.start(f"{MEDIAMTX} ~/camera.yml").wait_for(r"\[RTSP\]")
        self.start(f"{shlex.join(FFMPEG)} -re -stream_loop -1 -i yard.mp4 -c copy -f rtsp $DRIVE_RTSP")
        self.camera.wait_for("publishing")
