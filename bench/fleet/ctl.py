"""Runs offrampctl."""

import json
import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from offramp_cli import PROGRAM

CTL = PROGRAM.with_name("offrampctl")


def environment(variables: Mapping[str, str] | None = None) -> dict[str, str]:
    """The user's own key must not reach these nodes."""
    return {name: value for name, value in os.environ.items() if name != "OFFRAMPCTL_KEY"} | {
        **(variables or {})
    }


def ctl(
    *arguments: object, variables: Mapping[str, str] | None = None, launcher: Sequence[str] = ()
) -> subprocess.CompletedProcess[str]:
    command = [*launcher, str(CTL), *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, env=environment(variables), timeout=120, check=False
    )


def write_fleet(path: Path, **fleet: Any) -> Path:
    """In one step, since it may be watched. JSON is YAML too."""
    draft = path.with_suffix(".draft")
    draft.write_text(json.dumps(fleet, ensure_ascii=False))
    return draft.replace(path)


@contextmanager
def running(
    *arguments: object, output: IO[str], launcher: Sequence[str] = ()
) -> Iterator[subprocess.Popen[bytes]]:
    """A command that goes on until SIGTERM, which it must take well."""
    command = [*launcher, str(CTL), *map(str, arguments)]
    with subprocess.Popen(command, stdout=output, stderr=output, env=environment()) as process:
        try:
            yield process
            process.terminate()
            if process.wait(60) != 0:
                raise ChildProcessError(f"offrampctl ended with {process.returncode}")
        finally:
            process.kill()
