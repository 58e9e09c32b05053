"""Times a node from JPEG to boxes. docs/serving-speed.md has the method."""

import argparse
import os
import statistics
import tempfile
from pathlib import Path

from load.node import Node
from peers.subject import Subject, choose_photos
from printing import report_failure_of

from serving import frames, protocols, rates


def named(name: str, files: list[bytes]) -> dict[str, list[bytes]]:
    return {f"{name}, {statistics.mean(map(len, files)) / 1e3:.0f} kB": files}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run serving", description=__doc__)
    parser.add_argument("model", type=Path, help="a float YOLO11 or YOLOv8")
    parser.add_argument(
        "--photos", type=Path, required=True, help="a folder of JPEGs, to calibrate on and to send"
    )
    parser.add_argument("--only", choices=["protocols", "rates"])
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=5, help="turns for each server")
    parser.add_argument("--seconds", type=float, default=0.5, help="of each turn, at least")
    arguments = parser.parse_args()

    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: arguments.threads])
    subject = Subject(arguments.model, arguments.photos, choose_photos(arguments.photos))
    photos = frames.photos(arguments.photos)
    full_hd = named("1080p enlarged", frames.enlarged(photos)) | named("1080p mosaic", frames.mosaics(photos))
    options = "--model", subject.profiled, "--threads", arguments.threads
    with tempfile.TemporaryDirectory() as state, Node(*options, "--state-dir", state) as node:
        node.call("PUT", "/v1/budget", {"path": f"exit{subject.last_exit}-{subject.size}-int8"})
        node.wait_until_idle()
        if arguments.only != "rates":
            protocols.report(node, full_hd, 200)
        if arguments.only != "protocols":
            race = rates.Race(node, subject, arguments.threads)
            race.report(named("Photos", photos) | full_hd, arguments.rounds, arguments.seconds)


report_failure_of(main)
