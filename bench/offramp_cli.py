"""Runs the offramp program for the benchmarks. OFFRAMP_BUILD names the build folder."""

import json
import os
import resource
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = Path(os.environ.get("OFFRAMP_BUILD", ROOT / "build")).resolve() / "bin" / "offramp"


class OfframpError(Exception):
    """The program failed, and this is what it said."""


def children_seconds() -> float:
    """The CPU time of every process that this one has waited for."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(*arguments: object, environment: Mapping[str, str] | None = None) -> str:
    if not PROGRAM.exists():
        raise SystemExit(f"There is no {PROGRAM}. Run scripts/build, or set OFFRAMP_BUILD.")
    done = subprocess.run(
        [PROGRAM, *map(str, arguments)],
        capture_output=True,
        text=True,
        env={**os.environ, **(environment or {})},
        check=False,
    )
    if done.returncode != 0:
        raise OfframpError((done.stderr.splitlines() or [f"offramp ended with {done.returncode}"])[-1])
    return done.stdout


def report(*arguments: object, environment: Mapping[str, str] | None = None) -> Any:
    return json.loads(run(*arguments, "--json", environment=environment))
