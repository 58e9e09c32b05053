"""Calls the offramp program, which does all that needs no gradient."""

import os
import subprocess
from pathlib import Path


def offramp(*arguments: str | Path) -> str:
    """Returns its output. Its notes and errors go to standard error."""
    program = os.environ.get("OFFRAMP", "offramp")
    try:
        done = subprocess.run([program, *arguments], stdout=subprocess.PIPE, encoding="utf-8", check=False)
    except FileNotFoundError:
        raise OSError(f"cannot find {program}: put offramp on the PATH, or name it in OFFRAMP") from None
    if done.returncode:
        raise ValueError(f"`offramp {arguments[0]}` failed")
    return done.stdout
