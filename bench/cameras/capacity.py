"""How many 720p RTSP cameras a node carries at 5 frames a second, and where its time goes."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from load.node import Node
from printing import print_headings, print_row

from . import footage
from .simulated import RtspCamera

FPS, WANTED_FPS = 25, 5
# A camera is carried if it gets this share of its rate.
CARRIED_SHARE = 0.95
# Cameras share this many servers, which start at different times, so that not all frames come at once.
SERVERS = 4
SETTLING_SECONDS = 4


def streams_of(node: Node) -> list[dict[str, Any]]:
    return list(node.call("GET", "/v1/streams")["streams"])


def results_between(node: Node, first_id: int, last_id: int) -> list[dict[str, Any]]:
    results, query = [], "limit=1000"
    while page := (reply := node.call("GET", f"/v1/results?{query}"))["results"]:
        results += [result for result in page if first_id < result["id"] <= last_id]
        query = f"limit=1000&after={reply['next']}" if page[-1]["id"] < last_id else ""
        if not query:
            break
    return results


def measure_step(node: Node, seconds: float) -> bool:
    """Prints a row, and returns whether every camera was carried."""
    before, cpu_before, started = streams_of(node), node.cpu_seconds(), time.monotonic()
    receiving = -node.thread_seconds("camera-receive")
    time.sleep(seconds)
    receiving += node.thread_seconds("camera-receive")
    after, cpu_seconds = streams_of(node), node.cpu_seconds() - cpu_before
    seconds = time.monotonic() - started

    def gains(field: str) -> list[float]:
        return [late[field] - early[field] for early, late in zip(before, after, strict=True)]

    first_id, last_id = (max(stream.get("last_result_id", 0) for stream in side) for side in (before, after))
    results = results_between(node, first_id, last_id)
    decoding = sum(gains("decode_cpu_seconds"))
    shares = [part / cpu_seconds for part in (receiving, decoding, cpu_seconds - receiving - decoding)]
    slowest = min(gains("answered")) / seconds
    cells = [
        len(after),
        f"{slowest:.1f}",
        Counter(result["path"] for result in results).most_common(1)[0][0],
        f"{sum(result.get('profiled_accuracy', 0) for result in results) / len(results):.3f}",
        f"{cpu_seconds / seconds:.2f}",
        *(f"{share:.0%}" for share in shares),
        f"{node.resident_megabytes():.0f}",
    ]
    print_row(*cells)
    return slowest >= CARRIED_SHARE * WANTED_FPS


def measure(
    model: Path,
    folder: Path,
    seconds: float,
    counts: Sequence[int],
    video: Path | None,
    settings: dict[str, bool],
) -> None:
    video = video or footage.h264(folder / "camera.mp4", FPS)
    print_headings(
        "Cameras", "Least frames/s", "Usual path", "Accuracy", "Cores", "Receive", "Decode", "Detect", "MB"
    )
    with ExitStack() as stack:
        servers = [stack.enter_context(RtspCamera(folder, video)) for _ in range(SERVERS)]
        node = stack.enter_context(Node("--model", model))
        node.wait_until_idle()
        for count in sorted(counts):
            for number in range(len(streams_of(node)), count):
                node.call(
                    "PUT", f"/v1/streams/camera{number}", {"url": servers[number % SERVERS].url, **settings}
                )
            time.sleep(SETTLING_SECONDS)
            if not measure_step(node, seconds):
                break
