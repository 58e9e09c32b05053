"""Boxes to learn from: the data set's, and the model's own for each class that has none there."""

import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from PIL import Image
from tqdm import tqdm

from ..data import DataSet, Sample
from ..frames import scaled_image
from .detector import Detector, Session

MIN_SCORE = 0.25  # What a node reports by default.


def model_labelled(
    sample: Sample, labelled_classes: Sequence[int], detector: Detector, session: Session
) -> Sample:
    # The engine does the last of the scaling, as it does on a node.
    scale = min(1, 2 * max(detector.width, detector.height) / max(sample.width, sample.height))
    shape = max(1, round(sample.width * scale)), max(1, round(sample.height * scale))
    session.begin(
        np.asarray(scaled_image(sample, shape, Image.Resampling.BILINEAR)), 0, detector.fastest_precision
    )
    found = session.detect(0, MIN_SCORE)
    found = found[~np.isin(found[:, 5], labelled_classes)]
    boxes = found[:, :4] * np.tile(np.divide((sample.width, sample.height), shape), 2)
    return replace(
        sample,
        boxes=np.concatenate((sample.boxes, boxes), dtype=np.float32),
        classes=np.concatenate((sample.classes, found[:, 5].astype(np.int64))),
    )


def label(data: DataSet, detector: Detector, threads: int, seconds: float) -> list[Sample]:
    """If time runs out first, the result is a random part of the data set."""
    samples = data.samples
    if not data.labelled:
        samples = [replace(sample, boxes=sample.boxes[:0], classes=sample.classes[:0]) for sample in samples]
    labelled_classes = sorted({number for sample in samples for number in sample.classes.tolist()})
    if len(labelled_classes) == detector.class_count:
        return samples
    waiting = [samples[index] for index in np.random.default_rng(0).permutation(len(samples))]
    end = time.monotonic() + seconds

    def work(share: Sequence[Sample]) -> list[Sample]:
        done = []
        with Session(detector) as session:
            for sample in share:
                if time.monotonic() > end:
                    break
                try:
                    done.append(model_labelled(sample, labelled_classes, detector, session))
                except OSError as error:
                    bar.write(f"offramp-train: left out an image: {error}", sys.stderr)
                bar.update()
        return done

    with tqdm(desc="labelling", total=len(waiting), unit="image") as bar, ThreadPoolExecutor(threads) as pool:
        try:
            shares = list(pool.map(work, (waiting[first::threads] for first in range(threads))))
        finally:
            end = 0  # Stops the threads if this one is interrupted.
    samples = [sample for share in shares for sample in share]
    if not any(len(sample.classes) for sample in samples):
        raise ValueError(
            f"the model finds nothing in these {len(samples)} images, so there is nothing to learn"
        )
    return samples
