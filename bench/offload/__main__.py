import argparse
import os
import statistics
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from load.average_precision import mean_average_precision
from load.generator import Frame
from load.link import Link
from load.node import Node
from load.rig import Rig, detections_of
from offramp_cli import ROOT, OfframpError
from printing import print_headings, report_failure_of


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/run-offload",
        description="Loads an edge node on one core, alone and with a peer on the others, over loopback.",
    )
    parser.add_argument("--data", type=Path, required=True, help="a VOC folder, whose test set is sent")
    parser.add_argument("--model", type=Path, default=ROOT / "models/default.onnx", help="a profiled model")
    parser.add_argument("--photos", type=int, default=1000, help="how many to use (default: 1000)")
    parser.add_argument(
        "--loads", type=float, nargs="+", default=[2, 3], help="over the best path's capacity"
    )
    parser.add_argument("--seconds", type=float, default=8, help="for each row (default: 8)")
    parser.add_argument("--deadline-ms", type=float, default=250, help="default: 250")
    parser.add_argument("--round-trip-ms", type=float, default=20, help="of the link (default: 20)")
    parser.add_argument(
        "--edge-cores", type=float, default=1, help="under 1, a max_cpu_cores for a weak edge"
    )
    return parser.parse_args()


@contextmanager
def edge_with(rig: Rig, link: Link | None, cores: float) -> Iterator[Node]:
    with rig.node() as edge:
        if link:
            link.is_cut = False
            edge.call("PUT", "/v1/peers", {"peers": [{"name": "cloud", "url": link.url}]})
            time.sleep(0.2)
            if not (peer := edge.call("GET", "/v1/status")["peers"][0])["usable"]:
                raise OfframpError(peer["error"])
        if cores < 1:
            edge.call("PUT", "/v1/budget", {"max_cpu_cores": cores})
        yield edge


def row_of(rig: Rig, frames: list[Frame], deadline_ms: float) -> str:
    """A frame that was late or refused finds nothing."""
    replies: list[Any] = [
        frame.reply() if frame.is_on_time(deadline_ms) else {"detections": []} for frame in frames
    ]
    found = [detections_of(reply["detections"]) for reply in replies]
    accuracy = mean_average_precision(found, [rig.truths[frame.photo] for frame in frames])
    on_time = statistics.fmean(frame.is_on_time(deadline_ms) for frame in frames)
    offloaded = statistics.fmean("answered_by" in reply for reply in replies)
    profiled = statistics.fmean(reply.get("profiled_accuracy", 0) for reply in replies)
    failed = sum(frame.status != 200 for frame in frames)
    shares = f"{on_time:.1%} | {offloaded:.0%}"
    return f"{100 * accuracy:.1f} | {100 * profiled:.1f} | {shares} | {failed} of {len(frames)}"


def main() -> None:
    options = parse_options()
    first, *others = sorted(os.sched_getaffinity(0))
    rig = Rig(options.model, options.data, options.photos, [first])
    print(f"The edge carries {rig.best[1] * options.edge_cores:.3g} frames/s on {rig.best[0]}.\n")
    print_headings("Load", "Edge", "On-time mAP", "By Z", "On time", "Answered by the peer", "Failed")
    with (
        Node("--model", options.model, cores=others or [first]) as cloud,
        Link(cloud.address, options.round_trip_ms) as link,
    ):
        cloud.wait_until_idle()
        for load in options.loads:
            for name, used, cut in [
                ("Alone", None, 0),
                ("With the peer", link, 0),
                ("Link cut halfway", link, 1),
            ]:
                frames = rig.frames(
                    load * options.edge_cores, options.seconds, deadline_ms=options.deadline_ms
                )
                with edge_with(rig, used, options.edge_cores) as edge:
                    if cut:
                        threading.Timer(options.seconds / 2, setattr, [link, "is_cut", True]).start()
                    rig.play(edge, frames)
                print(f"| {load:g}x | {name} | {row_of(rig, frames, options.deadline_ms)} |", flush=True)


report_failure_of(main)
