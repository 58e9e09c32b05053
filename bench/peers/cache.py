"""Files that are slow to make, kept under OFFRAMP_BENCH_CACHE by the content that they came from."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path


def fingerprint(*files: Path) -> str:
    digest = hashlib.sha256()
    for file in files:
        digest.update(file.read_bytes())
    return digest.hexdigest()[:12]


def folder(name: str) -> Path:
    path = Path(os.environ["OFFRAMP_BENCH_CACHE"]).resolve() / name
    path.mkdir(parents=True, exist_ok=True)
    return path


def cached(path: Path, make: Callable[[Path], object]) -> Path:
    """Calls `make` unless the file is there. It may write companions beside the path that it is given."""
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            make(Path(scratch, path.name))
            # The file itself comes last, so that an interrupted run leaves nothing that looks whole.
            for made in sorted(Path(scratch).iterdir(), key=lambda made: made.name == path.name):
                made.replace(path.parent / made.name)
    return path
