import argparse
import io
import random
import statistics
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cameras.simulated import MjpegCamera
from load.link import Link
from load.node import Node
from offramp_cli import ROOT, OfframpError
from PIL import Image

from .activities import ACTIVITIES, EXPECTED, Scene, bad_clients

PHOTO = ROOT / "pipeline/sample.jpg"
# What the last quarter's median may exceed the second's by. The first is for caches to fill.
MEMORY_GROWTH, DESCRIPTOR_GROWTH = 0.05, 4
NO_REPLY = 0


def make_photos() -> list[bytes]:
    photos = []
    with Image.open(PHOTO) as photo:
        for size, kind in [
            ((320, 240), "PNG"),
            ((480, 640), "WEBP"),
            ((1920, 1080), "JPEG"),
            ((640, 360), "JPEG"),
        ]:
            photo.resize(size).save(file := io.BytesIO(), kind)
            photos.append(file.getvalue())
    return photos


def make_video(path: Path) -> str:
    source = ["-loop", "1", "-i", str(PHOTO), "-t", "4", "-r", "5", "-vf", "scale=640:360,scroll=h=0.01"]
    subprocess.run(["ffmpeg", "-v", "error", *source, "-pix_fmt", "yuv420p", path], check=True)
    return path.as_uri()


def repeat(
    step: Callable[[Scene, random.Random], int], scene: Scene, pace: float, is_over: threading.Event
) -> Counter[int]:
    statuses: Counter[int] = Counter()
    chance = random.Random(step.__name__)
    while not is_over.wait(chance.uniform(0, 2 * ACTIVITIES[step] / pace)):
        try:
            statuses[step(scene, chance)] += 1
        except OSError:
            statuses[NO_REPLY] += 1
    return statuses


def watch(node: Node, seconds: float) -> tuple[float, float]:
    """The medians of resident megabytes and of descriptors, of the moments with no second model."""
    samples, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        if node.process.poll() is not None:
            raise OfframpError("the node has ended:\n" + "".join(node.log[-20:]))
        if len(node.call("GET", "/v1/models")["models"]) == 1:
            samples.append(
                (node.resident_megabytes(), len(list(Path(f"/proc/{node.process.pid}/fd").iterdir())))
            )
        time.sleep(0.5)
    if not samples:
        raise OfframpError("the run is too short: the node had a second model for a whole quarter")
    megabytes, descriptors = zip(*samples, strict=True)
    return statistics.median(megabytes), statistics.median(descriptors)


def soak(scene: Scene, seconds: float, pace: float) -> list[str]:
    """Prints the figures, and returns what is wrong with them."""
    is_over, quarters = threading.Event(), []
    with ThreadPoolExecutor(len(ACTIVITIES)) as pool:
        runs = {step.__name__: pool.submit(repeat, step, scene, pace, is_over) for step in ACTIVITIES}
        print("| Quarter | Resident MB | Descriptors |\n|---|---|---|")
        try:
            for number in range(1, 5):
                quarters.append(watch(scene.node, seconds / 4))
                print(f"| {number} | {quarters[-1][0]:.1f} | {quarters[-1][1]:g} |", flush=True)
        finally:
            is_over.set()
    faults = []
    print("\n| Activity | Replies by status |\n|---|---|")
    for name, run in runs.items():
        statuses = dict(sorted(run.result().items()))
        print(f"| {name} | {statuses} |")
        if statuses.keys() - EXPECTED:
            faults.append(f"{name} had an unexpected status, or no reply")
        if 200 not in statuses and name != bad_clients.__name__:
            faults.append(f"{name} never succeeded")
    if quarters[3][0] > quarters[1][0] * (1 + MEMORY_GROWTH):
        faults.append("memory grew")
    if quarters[3][1] > quarters[1][1] + DESCRIPTOR_GROWTH:
        faults.append("descriptors grew")
    return faults + [line.strip() for line in scene.node.log if " error" in line[:40].lower()]


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="bench/run-soak",
        description="Keeps a node on loopback under a light mixed load, and looks for leaks.",
    )
    parser.add_argument(
        "model", type=Path, help="a profiled detector of people, in one file as `offramp pack` writes"
    )
    parser.add_argument("--minutes", type=float, default=30, help="default: 30")
    parser.add_argument("--pace", type=float, default=1, help="a factor on every activity's rate; default: 1")
    options = parser.parse_args()
    photos = make_photos()
    with (
        tempfile.TemporaryDirectory() as folder,
        MjpegCamera(lambda: photos[-1], fps=5) as camera,
        Node("--model", options.model, "--threads", 1) as cloud,
        Link(cloud.address) as link,
        Node("--model", options.model, "--threads", 2, "--state-dir", folder, "--results-size", 2) as node,
    ):
        urls = [camera.url, make_video(Path(folder, "video.mp4"))]
        node.call("PUT", "/v1/streams/steady", {"url": urls[1], "max_fps": 2, "loop": True})
        faults = soak(Scene(node, options.model, photos, urls, link), options.minutes * 60, options.pace)
        status, offloaded = (
            node.call("GET", "/v1/status"),
            cloud.call("GET", "/v1/status")["usage"]["answered"],
        )
        print(f"\n{status['usage']['answered']} frames were answered, and the peer ran {offloaded}.")
    if faults:
        raise OfframpError("; ".join(faults))


try:
    main()
except (OfframpError, FileNotFoundError) as error:
    raise SystemExit(f"bench/run-soak: {error}") from None
