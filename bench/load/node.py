"""A node in a process of its own, on a loopback port that the system chooses."""

import http.client
import json
import os
import re
import signal
import subprocess
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from offramp_cli import PROGRAM, OfframpError


class Node:
    def __init__(
        self,
        *arguments: object,
        cores: Collection[int] = (),
        variables: dict[str, str] | None = None,
        launcher: Collection[str] = (),
    ) -> None:
        # The user's own settings, such as a state folder, must not reach this node.
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("OFFRAMP_") or name == "OFFRAMP_ISA"
        } | (variables or {})
        pinning = ["taskset", "-c", ",".join(map(str, cores))] if cores else []
        command = [*pinning, *launcher, str(PROGRAM), "serve", "--http", "127.0.0.1:0", *map(str, arguments)]
        started = time.monotonic()
        self.process = subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, errors="replace", env=environment
        )
        assert self.process.stderr
        self.log: list[str] = []
        for line in self.process.stderr:
            self.log.append(line)
            if found := re.search(r"ready at (https?://(\S+):(\d+))", line):
                break
        else:
            self.process.communicate()
            raise OfframpError("".join(self.log))
        self.ready_seconds = time.monotonic() - started
        self.address = (found[2].strip("[]"), int(found[3]))
        self.url = found[1]
        self.log_reader = threading.Thread(target=self.log.extend, args=[self.process.stderr], daemon=True)
        self.log_reader.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.process.returncode is None and self.stop() != 0:
            raise OfframpError("".join(self.log))

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        self.process.send_signal(how)
        try:
            return self.process.wait(30)
        finally:
            self.process.kill()
            self.log_reader.join()
            self.process.communicate()

    @property
    def grpc_address(self) -> tuple[str, int]:
        return self.address[0], int(re.findall(r"gRPC is at \S+:(\d+)", "".join(self.log))[0])

    def read(self, path: str, method: str = "GET", body: object = None) -> bytes:
        """For requests that must succeed."""
        connection = http.client.HTTPConnection(*self.address, timeout=60)
        try:
            connection.request(
                method, path, body if body is None or isinstance(body, bytes) else json.dumps(body)
            )
            response = connection.getresponse()
            reply = response.read()
        finally:
            connection.close()
        if response.status != http.HTTPStatus.OK:
            raise OfframpError(json.loads(reply)["error"]["message"])
        return reply

    def call(self, method: str, path: str, body: object = None) -> Any:
        return json.loads(self.read(path, method, body))

    def cpu_seconds(self) -> float:
        """As the kernel counts it. The clock's id is what clock_getcpuclockid(3) would give."""
        return time.clock_gettime(~self.process.pid << 3 | 2)

    def thread_seconds(self, name: str) -> float:
        """The CPU time of the threads of that name."""
        nanoseconds = 0
        for thread in Path(f"/proc/{self.process.pid}/task").iterdir():
            # A thread that served a request may be gone by now.
            with suppress(OSError):
                if (thread / "comm").read_text() == f"{name}\n":
                    nanoseconds += int((thread / "schedstat").read_text().split()[0])
        return nanoseconds * 1e-9

    def resident_megabytes(self, field: str = "VmRSS") -> float:
        """With "VmHWM", the most that it has been."""
        found = re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())
        assert found
        return int(found[1]) * 1024 / 1e6

    def wait_until_idle(self) -> None:
        """A new node times its paths for a moment."""
        while True:
            before = self.cpu_seconds()
            time.sleep(0.1)
            if self.cpu_seconds() - before < 0.002:
                return
