from itertools import islice

import numpy as np
import pytest
from PIL import ExifTags, Image

from offramp_train import cli, frames
from offramp_train.data import hold_out, read_labelled

VIEWS = frames.Views({160: 1, 224: 1})


def test_voc_boxes_count_from_zero_and_labels_match_other_spellings(voc_folder):
    assert read_labelled(voc_folder).labels == ("sofa",)
    data = read_labelled(voc_folder, ["dog", "couch"])
    assert [(sample.boxes.tolist(), sample.classes.tolist()) for sample in data.samples] == [
        ([[20, 30, 80, 70]], [1])
    ] * 12


def test_yolo_boxes_are_in_pixels_of_the_upright_image(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    stored = Image.new("RGB", (100, 200))
    stored.paste("white", (0, 100, 100, 200))
    stored.save(tmp_path / "caf\u00e9 1.JPG", exif=exif)
    (tmp_path / "caf\u00e9 1.txt").write_bytes(b"\xef\xbb\xbf1 0.25 0.5 0.5 1\r\n\r\n")
    (tmp_path / "classes.txt").write_text("cat\ndog\n")
    data = read_labelled(tmp_path)
    (sample,) = data.samples
    assert (data.labels[sample.classes[0]], sample.boxes.tolist()) == ("dog", [[0, 0, 100, 100]])
    frame = frames.served_frame(sample, 160, VIEWS)
    assert frame[:, :75].min() > 200 > frame[:, 85:].max()


def test_an_unreadable_image_is_named_and_left_out(voc_folder, capfd):
    (voc_folder / "JPEGImages/000003.jpg").write_text("<html>")
    assert len(read_labelled(voc_folder).samples) == 11
    assert "000003.jpg" in capfd.readouterr().err


def test_holdout_is_disjoint_and_ignores_the_order(voc_folder):
    samples = read_labelled(voc_folder).samples
    training, held = ({sample.image for sample in part} for part in hold_out(samples, 4))
    assert (len(training), len(held), len(training | held)) == (8, 4, 12)
    assert {sample.image for sample in hold_out(samples[::-1], 4)[1]} == held


def test_holdout_command_makes_a_coco_set_of_the_same_boxes(voc_folder, tmp_path):
    output = tmp_path / "holdout"
    cli.main(["holdout", "--data", str(voc_folder), "--holdout", "4", "--output", str(output)])
    linked, held = (
        {sample.image.resolve(): sample.boxes.tolist() for sample in samples}
        for samples in (read_labelled(output).samples, hold_out(read_labelled(voc_folder).samples, 4)[1])
    )
    assert linked == held


def test_holdout_replaces_its_own_links_and_nothing_else(voc_folder, tmp_path):
    command = ["holdout", "--data", str(voc_folder), "--output"]
    for count in (6, 3):
        cli.main([*command, str(tmp_path / "holdout"), "--holdout", str(count)])
        assert len(list(tmp_path.glob("holdout/images/*"))) == count
    (voc_folder / "annotations.json").write_text("{}")
    with pytest.raises(SystemExit, match="holds other files"):
        cli.main([*command, str(voc_folder), "--holdout", "3"])
    assert (voc_folder / "annotations.json").read_text() == "{}"


def test_too_small_a_data_set_is_named(voc_folder, tmp_path):
    with pytest.raises(SystemExit, match="12 images: too few to hold out 500"):
        cli.main(["holdout", "--data", str(voc_folder), "--output", str(tmp_path)])


def test_served_frame_is_top_left_and_padded(voc_folder):
    frame = frames.served_frame(read_labelled(voc_folder).samples[1], 320, VIEWS)
    assert frame.shape == (208, 320, 3)
    assert (frame[200:] == frames.PAD).all()
    assert frame[199].max() < 10


@pytest.mark.parametrize("square", [False, True])
def test_boxes_and_origins_follow_their_pixels(voc_folder, square):
    samples = read_labelled(voc_folder).samples
    views = frames.Views({160: 1, 224: 1}, spliced_share=0.5, square=square)
    shapes = np.array([(sample.width, sample.height) for sample in samples])
    checked = 0
    for batch in islice(frames.training_batches(samples, views, np.random.default_rng(0)), 4):
        red = batch.pixels[..., 0].astype(int) - batch.pixels[..., 1] > 60
        for index, mask in enumerate(red):
            for left, top, right, bottom in batch.boxes[index][batch.classes[index] >= 0].round().astype(int):
                assert mask[top + 1 : bottom - 1, left + 1 : right - 1].mean() > 0.95
                checked += 1
        x, y = np.moveaxis(batch.origins[..., 1:] * shapes[batch.origins[..., 0].astype(int)], -1, 0)
        assert (red[:, 8::16, 8::16] == ((x > 20) & (x < 80) & (y > 30) & (y < 70))).mean() > 0.98
    assert checked > 30
