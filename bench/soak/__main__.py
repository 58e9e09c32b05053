import argparse
import io
import random
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cameras.simulated import MjpegCamera
from load.link import Link
from load.node import Node
from offramp_cli import ROOT, OfframpError
from PIL import Image

from .activities import ACTIVITIES, EXPECTED, Scene, Step, bad_clients

PHOTO = ROOT / "pipeline/sample.jpg"
# What the last quarter's figures may exceed the second's by. The first is for caches to fill.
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


def repeat(step: Step, scene: Scene, chance: random.Random, pace: float, seconds: float) -> Counter[int]:
    statuses: Counter[int] = Counter()
    end = time.monotonic() + seconds
    while (pause := chance.uniform(0, 2 * ACTIVITIES[step] / pace)) < end - time.monotonic():
        time.sleep(pause)
        try:
            statuses[step(scene, chance)] += 1
        except OSError:
            statuses[NO_REPLY] += 1
    return statuses


def measure_at_rest(scene: Scene) -> tuple[float, float]:
    """Resident megabytes and descriptors. Under load they vary by more than a slow leak adds."""
    if scene.node.process.poll() is not None:
        raise OfframpError("the node has ended:\n" + "".join(scene.node.log[-20:]))
    scene.reset()
    samples = []
    for _ in range(9):
        time.sleep(0.5)
        descriptors = list(Path(f"/proc/{scene.node.process.pid}/fd").iterdir())
        samples.append((scene.node.resident_megabytes(), len(descriptors)))
    return statistics.median(sample[0] for sample in samples), statistics.median(
        sample[1] for sample in samples
    )


def soak(scene: Scene, seconds: float, pace: float) -> list[str]:
    """Prints the figures, and returns what is wrong with them."""
    chances = {step: random.Random(step.__name__) for step in ACTIVITIES}
    replies = {step: Counter[int]() for step in ACTIVITIES}
    quarters = []
    print("| After quarter | Resident MB | Descriptors |\n|---|---|---|")
    for number in range(1, 5):
        with ThreadPoolExecutor(len(ACTIVITIES)) as pool:
            runs = {
                step: pool.submit(repeat, step, scene, chances[step], pace, seconds / 4)
                for step in ACTIVITIES
            }
        for step, run in runs.items():
            replies[step] += run.result()
        quarters.append(measure_at_rest(scene))
        print(f"| {number} | {quarters[-1][0]:.1f} | {quarters[-1][1]:g} |", flush=True)
    faults = []
    print("\n| Activity | Replies by status |\n|---|---|")
    for step, statuses in replies.items():
        print(f"| {step.__name__} | {dict(sorted(statuses.items()))} |")
        if statuses.keys() - EXPECTED:
            faults.append(f"{step.__name__} had an unexpected status, or no reply")
        if 200 not in statuses and step is not bad_clients:
            faults.append(f"{step.__name__} never succeeded")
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
