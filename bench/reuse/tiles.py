"""What tiles find on a wall of 20 frames of PETS 2009."""

import subprocess
import tempfile
from pathlib import Path

from cameras.simulated import FFMPEG
from offramp_cli import report
from printing import print_headings, print_row

from .scoring import Box, people_precision, read_people

COLUMNS, ROWS, EVERY = 5, 4, 32
WIDTH, HEIGHT = 768, 576


def measure(model: Path, pets: Path) -> None:
    by_frame = read_people(pets / "gt.txt")
    people: list[Box] = []
    for place in range(COLUMNS * ROWS):
        x, y = WIDTH * (place % COLUMNS), HEIGHT * (place // COLUMNS)
        people += [[box[0] + x, box[1] + y, box[2] + x, box[3] + y] for box in by_frame[1 + place * EVERY]]
    print_headings("`min_object_px`", "Path", "Tiles", "GMAC", f"People, of {len(people)}", "AP")
    with tempfile.TemporaryDirectory() as folder:
        wall = Path(folder) / "wall.jpg"
        filters = f"select='not(mod(n,{EVERY}))',tile={COLUMNS}x{ROWS}"
        subprocess.run(
            [*FFMPEG, "-i", pets / "video.mp4", "-vf", filters, "-frames:v", "1", "-q:v", "3", wall],
            check=True,
        )
        for height in (None, 60, 40, 20):
            reply = report(
                "detect",
                wall,
                "--model",
                model,
                "--threads",
                1,
                *(["--min-object-px", height] if height else []),
            )
            cells = [
                height or "Unset",
                reply["path"],
                reply.get("tiles", ""),
                f"{reply['cost']['gmacs']:.0f}",
                sum(found["label"] == "person" for found in reply["detections"]),
                f"{100 * people_precision([reply], {1: people}):.1f}",
            ]
            print_row(*cells)
