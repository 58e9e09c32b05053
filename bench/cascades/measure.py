"""Running offramp with its CPU time and memory taken."""

import json
import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from offramp_cli import PROGRAM, OfframpError, report
from printing import print_headings, print_row


@dataclass(frozen=True)
class Pass:
    replies: list[Any]
    cpu_seconds: float
    peak_megabytes: float


def detect(model: Path, path: str, inputs: Sequence[Path], *options: str) -> Pass:
    """On one core, with no reuse between frames."""
    arguments = ["--model", model, "--path", path, "--threads", "1", "--every-frame", "--json", *options]
    command = [PROGRAM, "detect", *inputs, *arguments]
    with subprocess.Popen([*map(str, command)], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        replies = [json.loads(line) for line in process.stdout]
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise OfframpError(f"offramp detect failed on {path} of {model}")
    return Pass(replies, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def tradeoffs(model: Path) -> dict[str, Any]:
    return {row["id"]: row for row in report("inspect", "--model", model)["paths"]}


def print_table(heads: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    print_headings(*heads)
    for cells in rows:
        print_row(*cells)
    print()
