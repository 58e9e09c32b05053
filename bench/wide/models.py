"""Opening, packing and uploading models, by the size of their weights."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import offramp
import offramp_cli
from fleet.ctl import CTL
from load.node import Node
from offramp_cli import PROGRAM, ROOT

from . import inputs, meters
from .table import Cost, Row, Table

# By their megabytes: the tiny model, and the default one as packages have it and with exact weights.
PACKINGS: dict[int, list[object]] = {
    3: [meters.MODEL],
    29: [ROOT / "models/default.onnx"],
    105: [ROOT / "models/default.onnx", "--exact"],
}


def model(megabytes: int) -> Path:
    return inputs.kept(
        f"{megabytes}-MB.onnx",
        lambda path: offramp_cli.run("pack", "--model", *PACKINGS[megabytes], "--output", path),
    )


def command(name: str, *options: Callable[[Path], object]) -> Row:
    def measure(megabytes: int) -> Cost:
        with tempfile.TemporaryDirectory() as folder:
            arguments = ["--model", model(megabytes), *(option(Path(folder)) for option in options)]
            return meters.best_of(lambda: meters.command(PROGRAM, name, *arguments))

    return measure


def serve(megabytes: int) -> Cost:
    with Node("--model", model(megabytes)) as node:
        return meters.since_start(node)


def upload(megabytes: int) -> Cost:
    with meters.fresh_node() as node, offramp.Client(node.url) as client:
        file = model(megabytes)
        return meters.spent(node, lambda: bool(client.put_model("new", file)), meters.with_client(node))


def upload_with_ctl(megabytes: int) -> Cost:
    with meters.fresh_node() as node:
        return meters.command(CTL, "models", "--node", node.url, "put", "new", model(megabytes))


TABLES = [
    Table(
        "Models",
        "ms",
        tuple(PACKINGS),
        "{} MB".format,
        {
            "`inspect`": command("inspect"),
            "`detect`, one photo": command("detect", lambda _: inputs.image(640)),
            "`pack`": command("pack", lambda folder: f"--output={folder}/packed.onnx"),
            "`serve`, until ready": serve,
            "Upload from Python, with the node's time": upload,
            "Upload with `offrampctl`, its own time": upload_with_ctl,
        },
        job=lambda megabytes: megabytes,
        shows_cores=True,
    )
]
