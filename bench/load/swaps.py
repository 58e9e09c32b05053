"""Replaces a node's model again and again while clients keep it busy."""

import argparse
import statistics
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from offramp_cli import OfframpError

from load.node import Node

CLIENTS = 2


def send_frames(node: Node, photo: bytes, done: threading.Event) -> tuple[int, int]:
    """Gives the counts of answers and failures."""
    answered = failed = 0
    while not done.is_set():
        try:
            node.call("POST", "/v1/detect", photo)
            answered += 1
        except (OfframpError, OSError):
            failed += 1
    return answered, failed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="an ONNX file with no external data")
    parser.add_argument("photo", type=Path)
    parser.add_argument("--swaps", type=int, default=200)
    arguments = parser.parse_args()
    file, photo, done = arguments.model.read_bytes(), arguments.photo.read_bytes(), threading.Event()
    megabytes, seconds = [], []
    with (
        tempfile.TemporaryDirectory() as state,
        Node("--model", arguments.model, "--state-dir", state) as node,
        ThreadPoolExecutor() as pool,
    ):
        clients = [pool.submit(send_frames, node, photo, done) for _ in range(CLIENTS)]
        try:
            for _ in range(arguments.swaps):
                started = time.monotonic()
                node.call("PUT", "/v1/models/default", file)
                seconds.append(time.monotonic() - started)
                megabytes.append(node.resident_megabytes())
        finally:
            done.set()
        answered, failed = map(sum, zip(*(client.result() for client in clients), strict=True))
    quarter = max(arguments.swaps // 4, 1)
    medians = [statistics.median(megabytes[i : i + quarter]) for i in range(0, arguments.swaps, quarter)]
    print(f"{arguments.swaps} swaps, median {statistics.median(seconds):.2f} s each")
    print(f"{answered} frames answered, {failed} failed")
    print("Resident MB after a swap, median of each quarter:", *(f"{value:.1f}" for value in medians))
    raise SystemExit(failed > 0)


if __name__ == "__main__":
    main()
