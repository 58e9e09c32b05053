"""Runs the programs under test. OFFRAMP_BUILD names the build folder."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("OFFRAMP_BUILD", ROOT / "build")).resolve()
SAMPLE = ROOT / "pipeline/sample.jpg"


def offramp(*arguments, status=0, **options):
    done = subprocess.run(
        [BUILD / "bin/offramp", *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=120,
        **options,
    )
    assert done.returncode == status, done.stderr
    assert "Sanitizer" not in done.stderr, done.stderr
    assert "runtime error" not in done.stderr, done.stderr
    return done


def refusal(*arguments):
    return offramp(*arguments, status=1).stderr


def replies(*arguments):
    return [json.loads(line) for line in offramp(*arguments, "--json").stdout.splitlines()]


def report(*arguments):
    (only,) = replies(*arguments)
    return only
