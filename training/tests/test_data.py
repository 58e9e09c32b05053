from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from offramp_train import cli, frames, voc


def test_boxes_count_from_zero_and_skip_parts(voc_folder: Path) -> None:
    sample = voc.read_sample(voc_folder, "000001")
    assert sample.boxes.tolist() == [[20, 30, 80, 70]]
    assert voc.LABELS[sample.classes[0]] == "couch"


def test_holdout_is_disjoint_and_ignores_the_order_of_the_list(voc_folder: Path) -> None:
    training, held = ({sample.image for sample in part} for part in voc.read_trainval(voc_folder, 4))
    assert (len(training), len(held), len(training | held)) == (8, 4, 12)
    listing = voc_folder / "ImageSets/Main/trainval.txt"
    listing.write_text("\n".join(reversed(listing.read_text().split())))
    assert {sample.image for sample in voc.read_trainval(voc_folder, 4)[1]} == held


def test_holdout_command_makes_a_readable_test_set(voc_folder: Path, tmp_path: Path) -> None:
    output = tmp_path / "holdout"
    cli.main(["holdout", "--data", str(voc_folder), "--holdout", "4", "--output", str(output)])
    names = (output / "ImageSets/Main/test.txt").read_text().split()
    linked = {voc.read_sample(output, name).image.resolve() for name in names}
    assert linked == {sample.image.resolve() for sample in voc.read_trainval(voc_folder, 4)[1]}


def test_too_small_a_data_set_is_named(voc_folder: Path, tmp_path: Path) -> None:
    with pytest.raises(SystemExit, match="12 trainval images: too few to hold out 500"):
        cli.main(["holdout", "--data", str(voc_folder), "--output", str(tmp_path)])


def test_served_frame_is_top_left_and_padded(voc_folder: Path) -> None:
    frame = frames.served_frame(voc.read_sample(voc_folder, "000001"), 320)
    assert frame.shape == (208, 320, 3)
    assert (frame[200:] == frames.PAD).all()
    assert frame[199].max() < 10


def test_augmented_boxes_follow_their_pixels(voc_folder: Path) -> None:
    samples, _ = voc.read_trainval(voc_folder, 1)
    checked = 0
    for batch in islice(frames.training_batches(samples, np.random.default_rng(0)), 6):
        for pixels, boxes, classes in zip(batch.pixels.astype(int), batch.boxes, batch.classes, strict=True):
            if classes[0] >= 0:
                rows, columns = np.nonzero(pixels[..., 0] - pixels[..., 1] > 60)
                red = (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
                assert boxes[0] == pytest.approx(red, abs=3)
                checked += 1
    assert checked > 30
