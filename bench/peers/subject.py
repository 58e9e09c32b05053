"""One model, with the files that Offramp and the peers need to be timed on it."""

import sys
from pathlib import Path

import numpy as np
import offramp_cli
import onnxruntime
from PIL import Image, ImageOps

from peers import cache, graphs

PHOTO_COUNT = 20
PROFILE_IMAGES = 64
IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp"}


def choose_photos(source: Path) -> Path:
    """Gives a folder of links to photos that are spread evenly over those under `source`."""
    found = sorted(
        path.resolve()
        for path in source.rglob("*")
        if path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")
    )
    if len(found) < PHOTO_COUNT:
        raise SystemExit(f"{source} has {len(found)} photos, and the benchmark takes {PHOTO_COUNT}.")
    chosen = [found[index * len(found) // PHOTO_COUNT] for index in range(PHOTO_COUNT)]
    links = cache.folder(f"photos-{cache.fingerprint(*chosen)}")
    for index, photo in enumerate(chosen):
        link = links / f"{index:02}{photo.suffix}"
        link.unlink(missing_ok=True)
        link.symlink_to(photo)
    return links


class Subject:
    def __init__(self, model: Path, data: Path, photos: Path) -> None:
        self.name, self.photos = model.stem, photos
        info = offramp_cli.report("inspect", "--model", model)
        self.width, self.height, self.task = info["width"], info["height"], info["task"]
        # A peer's time does not depend on the values, so they need only be of the size that the model knows.
        self.brightest = 255 if info["family"] == "yolox" else 1
        self.last_exit = len(info["exits"])
        sources = [model, *graphs.external_files(model), *sorted(photos.iterdir())]
        self.folder = cache.folder(f"{model.stem}-{cache.fingerprint(*sources)}")
        self.graph = cache.cached(self.folder / "float.onnx", lambda path: self.write_graph(model, path))
        self.samples = cache.cached(self.folder / "samples.npz", self.write_samples)
        self.profiled = model if "metric" in info else self.profile(model, data)

    def write_graph(self, model: Path, target: Path) -> None:
        offramp_cli.run("pack", "--model", model, "--exact", "--output", target)
        graphs.write_for_peers(target, self.width, self.height, target)

    def write_samples(self, target: Path) -> None:
        """The peers' inputs, and the outputs that they should give for the first."""
        session = onnxruntime.InferenceSession(self.graph)
        (port,) = session.get_inputs()
        size = self.width, self.height
        pictures = (ImageOps.exif_transpose(Image.open(path)) for path in sorted(self.photos.iterdir()))
        inputs = np.stack([np.asarray(picture.convert("RGB").resize(size)) for picture in pictures])
        if port.shape[-1] != 3:
            inputs = inputs.transpose(0, 3, 1, 2)
        if port.type == "tensor(float)":
            inputs = inputs * np.float32(self.brightest / 255)
        inputs = np.ascontiguousarray(inputs).reshape(-1, *port.shape)
        expected = np.concatenate([output.ravel() for output in session.run(None, {port.name: inputs[0]})])
        np.savez(target, inputs=inputs, expected=expected)

    def profile(self, model: Path, data: Path) -> Path:
        """Another build of Offramp may calibrate differently, so it gets a file of its own."""
        path = self.folder / f"offramp-{cache.fingerprint(offramp_cli.PROGRAM)}.onnx"
        for stale in set(self.folder.glob("offramp-*.onnx")) - {path}:
            stale.unlink()
        options = ["--data", data, "--unlabelled", "--limit", PROFILE_IMAGES, "--sizes", self.size]
        try:
            return cache.cached(
                path,
                lambda target: offramp_cli.run("profile", "--model", model, *options, "--output", target),
            )
        except offramp_cli.OfframpError as error:
            # It has no known head, or untrained weights. `offramp bench` then calibrates it.
            print(f"{self.name} is timed with no profile: {error}", file=sys.stderr)
            return model

    @property
    def size(self) -> int:
        return int(max(self.width, self.height))

    def accuracy(self, test: Path, precision: str) -> float | None:
        """Of the very file that is timed. Integer results are the same on every tier."""
        path = f"exit{self.last_exit}-{self.size}-{precision}"
        try:
            return float(
                offramp_cli.report("eval", "--model", self.profiled, "--data", test, "--path", path)[
                    "accuracy"
                ]
            )
        except offramp_cli.OfframpError as error:
            print(f"{self.name} has no accuracy in {precision}: {error}", file=sys.stderr)
            return None
