"""Gates alone on footage: fitted on a video's first half with no labels, and measured on its second."""

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from offramp_cli import run

from .measure import detect, print_table, tradeoffs

FRAMES = 250


def halves(video: Path, folder: Path) -> list[Path]:
    probe = (
        "ffprobe -v error -select_streams v:0 -count_packets -show_entries stream=nb_read_packets -of csv=p=0"
    )
    middle = int(subprocess.run([*probe.split(), video], capture_output=True, check=True).stdout) // 2
    parts = {folder / "first.mp4": f"end_frame={middle}", folder / "second.mp4": f"start_frame={middle}"}
    for part, trim in parts.items():
        coding = f"-an -vf trim={trim},setpts=PTS-STARTPTS -c:v libx264 -preset ultrafast -crf 16"
        subprocess.run(["ffmpeg", "-v", "error", "-y", "-i", video, *coding.split(), part], check=True)
    return list(parts)


def measure(model: Path, video: Path, sizes: str | None) -> list[list[object]]:
    with tempfile.TemporaryDirectory() as folder:
        first, second = halves(video, Path(folder))
        profiled = Path(folder) / "profiled.onnx"
        options = ["--precisions", "int8", "--limit", FRAMES, *(["--sizes", sizes] if sizes else [])]
        run("profile", "--model", model, "--data", first, "--test", second, "--output", profiled, *options)
        z = tradeoffs(profiled)
        plain = sorted((row for row in z.values() if not row["stages"]), key=lambda row: row["gmacs"])
        cascades = [row for row in z.values() if row["stages"]]
        if not cascades:
            return [[video.name, "none", *[""] * 5]]
        full = z[cascades[0]["stages"][-1]["path"]]
        full_seconds = detect(profiled, full["id"], [second]).cpu_seconds
        rows: list[list[object]] = []
        for row in cascades:
            rival = next(other for other in plain if other["accuracy"] >= row["accuracy"])
            stages = ", ".join(f"{stage['path']} {stage['share']:.0%}" for stage in row["stages"])
            speedup = full_seconds / detect(profiled, row["id"], [second]).cpu_seconds
            savings = [f"{other['gmacs'] / row['gmacs']:.2f}x" for other in (full, rival)]
            rows.append(
                [video.name, row["id"], stages, f"{row['accuracy']:.3f}", *savings, f"{speedup:.2f}x"]
            )
        return rows


def main(model: Path, videos: Sequence[Path], sizes: str | None) -> None:
    heads = ["Video", "Row", "Answers from", "Agreement", "Fewer MACs than its last stage"]
    heads += ["Than the cheapest plain path as good", "Less CPU than its last stage"]
    print_table(heads, [row for video in videos for row in measure(model, video, sizes)])
