"""What reuse saves on a video, and what it changes, against --every-frame on the same path."""

import json
import re
import subprocess
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from offramp_cli import children_seconds, run
from printing import print_row

from .scoring import CONFIDENT, Replies, found_share, people_precision, read_people

HEADINGS = ["Video", "Frames", "Whole", "Regions", "Fewer MACs", "Less CPU", "Confident", "Found", "Real"]
HEADINGS += ["All found", "All real", "AP"]


def decoding_seconds(video: Path) -> float:
    command = ["ffmpeg", "-nostdin", "-benchmark", "-threads", "1", "-i", f"file:{video}"]
    command += ["-an", "-f", "null", "-"]
    log = subprocess.run(command, capture_output=True, text=True, errors="replace", check=True).stderr
    return sum(map(float, re.findall(r"bench: utime=(\S+)s stime=(\S+)s", log)[-1]))


def detect(*arguments: object) -> tuple[Replies, float]:
    before = children_seconds()
    lines = run("detect", *arguments, "--threads", 1, "--json")
    return [json.loads(line) for line in lines.splitlines()], children_seconds() - before


def measure(name: str, video: Path, options: Sequence[object], runs: int, labels: Path | None = None) -> None:
    """The two sides take turns, and the least time of each counts, since noise only adds to it."""
    turns = [(detect(video, *options, "--every-frame"), detect(video, *options)) for _ in range(runs)]
    (wholes, _), (replies, _) = turns[0]
    decoding = min(decoding_seconds(video) for _ in range(runs))
    whole_seconds, seconds = (min(turn[side][1] for turn in turns) - decoding for side in (0, 1))
    whole_gmacs, gmacs = (sum(reply["cost"]["gmacs"] for reply in side) for side in (wholes, replies))
    looks = Counter(reply["reuse"]["looked_at"] for reply in replies)
    cells = [
        name,
        len(replies),
        *(f"{looks[kind] / len(replies):.0%}" for kind in ("frame", "regions")),
        f"{whole_gmacs / gmacs:.2f}x",
        f"{whole_seconds / seconds:.2f}x",
        sum(found["score"] >= CONFIDENT for reply in wholes for found in reply["detections"]),
        *(
            f"{found_share(one, other, least):.1%}"
            for least in (CONFIDENT, 0)
            for one, other in ((wholes, replies), (replies, wholes))
        ),
        " to ".join(f"{100 * people_precision(side, read_people(labels)):.1f}" for side in (wholes, replies))
        if labels
        else "",
    ]
    print_row(*cells)
