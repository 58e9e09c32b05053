"""What the benchmark's cameras see: a still scene with sensor noise, which a person crosses."""

import subprocess
from pathlib import Path

from offramp_cli import ROOT

from .simulated import FFMPEG

SECONDS = 4
SCENE = (
    "[0]scale=1280:720[a];[0]scale=480:-2[b];[a][b]overlay=x=t*200:y=300,noise=alls=4:allf=t,format=yuv420p"
)


def h264(path: Path, fps: int) -> Path:
    """As cameras code it: 2 Mbit/s, no reordering, and a key frame every two seconds."""
    source = ["-loop", "1", "-r", str(fps), "-t", str(SECONDS), "-i", str(ROOT / "pipeline/sample.jpg")]
    coding = f"-c:v libx264 -preset veryfast -profile:v main -bf 0 -g {2 * fps} -sc_threshold 0 -aud 1"
    rate = "-b:v 2M -maxrate 2M -bufsize 2M"
    subprocess.run(
        [*FFMPEG, *source, "-filter_complex", SCENE, *coding.split(), *rate.split(), path], check=True
    )
    return path


def first_jpeg(video: Path) -> bytes:
    command = [*FFMPEG, "-i", str(video), "-frames:v", "1", "-q:v", "5", "-f", "mjpeg", "-"]
    return subprocess.run(command, capture_output=True, check=True).stdout
