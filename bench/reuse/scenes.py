"""Hard cases, composed from PETS 2009's footage."""

import subprocess
from pathlib import Path

from cameras.simulated import FFMPEG


def held(frame: int) -> str:
    return f"trim=start_frame={frame}:end_frame={frame + 1},loop=199:1,setpts=N/25/TB"


FILTERS = {
    # People stand, walk for a tenth of the time, and stand again, under sensor noise.
    "still": "trim=start_frame=100:end_frame=160,loop=270:1,loop=270:1:329,setpts=N/25/TB,"
    "noise=alls=6:allf=t",
    "moving": "trim=end_frame=300,setpts=N/25/TB,scale=1152:864,"
    "crop=768:576:x='192+190*sin(n/10)':y='144+140*cos(n/10)'",
    # The light fades to 15%, and then a lamp comes on.
    "dusk": "trim=start_frame=200:end_frame=400,setpts=N/25/TB,eq=eval=frame"
    ":contrast='1-0.85*min(n/100,1)+0.6*gte(n,170)':brightness='-0.42*min(n/100,1)+0.3*gte(n,170)',"
    "noise=alls=3:allf=t",
    "noisy": "trim=start_frame=400:end_frame=550,setpts=N/25/TB,noise=alls=25:allf=t",
    # A quarter of a pixel in each frame.
    "drift": f"{held(300)},scale=3072:2304,crop=2800:2100:x=n:y=n/2,scale=768:576",
    # Other people fade in, to half their contrast.
    "newcomers": f"split[a][b];[a]{held(150)}[c];[b]{held(500)},format=yuva420p,fade=in:0:400:alpha=1[d];"
    "[c][d]overlay,noise=alls=4:allf=t",
}


def compose(name: str, pets: Path, folder: Path) -> Path:
    path = folder / f"{name}.mp4"
    coding = ["-r", "25", "-c:v", "libx264", "-preset", "veryfast", "-g", "50", "-pix_fmt", "yuv420p"]
    subprocess.run([*FFMPEG, "-i", pets, "-filter_complex", FILTERS[name], *coding, path], check=True)
    return path
