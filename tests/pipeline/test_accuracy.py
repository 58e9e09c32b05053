"""`offramp eval` against pycocotools, which is given the boxes that `offramp detect` prints."""

import json

import numpy as np
import pytest
import squares
from layouts import coco_document, write, write_images, write_voc
from load.voc import LABELS, read_truth
from programs import ROOT, replies, report
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

SHARED = ROOT.parent / "shared/data"


def mislabelled_scene(seed):
    """Its labels are shifted, swapped, missing or difficult, so that every kind of match occurs."""
    random, scene = np.random.default_rng(1000 + seed), squares.scene(seed)
    for square in scene.squares:
        square.box = tuple(int(edge) for edge in square.box + random.integers(-6, 7, 4))
        square.difficult = bool(random.random() < 0.15)
        if random.random() < 0.1:
            square.label = str(random.choice(squares.LABELS))
    scene.squares = [square for square in scene.squares if random.random() < 0.85]
    return scene


SCENES = [mislabelled_scene(seed) for seed in range(60)]
DIFFICULT = [square.difficult for scene in SCENES for square in scene.squares]


def reference(detector, images, document, *options):
    ids = {category["name"]: category["id"] for category in document["categories"]}
    files = [images / image["file_name"] for image in document["images"]]
    found = []
    for reply in replies(
        "detect", "--model", detector, "--min-score", 0.001, "--max-detections", 100, *options, *files
    ):
        for detection in (one for one in reply["detections"] if one["label"] in ids):
            left, top, right, bottom = detection["box"].values()
            where = {"image_id": reply["id"], "bbox": [left, top, right - left, bottom - top]}
            found.append({"category_id": ids[detection["label"]], "score": detection["score"], **where})
    truths = COCO()
    truths.dataset = document
    truths.createIndex()
    return COCOeval(truths, truths.loadRes(found), "bbox")


def precisions(evaluation):
    """By overlap, recall and class."""
    evaluation.evaluate()
    evaluation.accumulate()
    return evaluation.eval["precision"][..., 0, -1]


def test_voc_map(detector, tmp_path):
    write_voc(tmp_path, test=SCENES)
    document = coco_document(SCENES)
    # pycocotools ignores an object whose area is out of range, as VOC ignores a difficult one.
    for annotation, difficult in zip(document["annotations"], DIFFICULT, strict=True):
        annotation["area"] = 1e12 if difficult else annotation["area"]
    evaluation = reference(detector, tmp_path / "JPEGImages", document)
    evaluation.params.iouThrs, evaluation.params.recThrs = np.array([0.5]), np.arange(0, 1.1, 0.1)
    expected = precisions(evaluation)[0].mean(axis=0)
    labels = [category["name"] for category in evaluation.cocoGt.loadCats(list(evaluation.params.catIds))]

    result = report("eval", "--model", detector, "--data", tmp_path)
    assert 0.3 < result["accuracy"] < 0.9
    assert result["accuracy"] == pytest.approx(expected.mean(), abs=1e-5)
    assert result["class_ap"] == pytest.approx(dict(zip(labels, expected, strict=True)), abs=1e-5)


def test_coco_ap_with_crowds(detector, tmp_path):
    document = coco_document(SCENES)
    for annotation, difficult in zip(document["annotations"], DIFFICULT, strict=True):
        annotation["iscrowd"] = int(difficult)
    write(tmp_path / "boxes.json", json.dumps(document))
    expected = precisions(reference(detector, write_images(tmp_path, SCENES), document))

    result = report("eval", "--model", detector, "--data", tmp_path)
    assert result["coco_ap"] == pytest.approx(expected.mean(), abs=1e-5)
    assert result["coco_ap50"] == pytest.approx(expected[0].mean(), abs=1e-5)


def voc_as_coco(folder):
    """Difficult objects get an area that pycocotools ignores."""
    images, annotations, ids = [], [], {}
    for number, path in enumerate(sorted(folder.glob("Annotations/*.xml")), 1):
        images.append({"id": number, "file_name": f"{path.stem}.jpg"})
        truth = read_truth(folder, path.stem)
        objects = zip(truth.boxes.tolist(), truth.classes, truth.difficult, strict=True)
        for (left, top, right, bottom), class_id, difficult in objects:
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": ids.setdefault(LABELS[class_id], len(ids) + 1),
                    "bbox": [left, top, right - left, bottom - top],
                    "area": 1e12 if difficult else 1,
                    "iscrowd": 0,
                }
            )
    categories = [{"id": number, "name": name} for name, number in ids.items()]
    return {"info": {}, "images": images, "annotations": annotations, "categories": categories}


@pytest.mark.skipif(not SHARED.is_dir(), reason="../shared/data is absent")
def test_coco_ap_of_a_real_detector_on_real_photos():
    model, data = SHARED / "models/yolo11n_int8.onnx", SHARED / "voc07-test-200"
    result = report("eval", "--model", model, "--data", data)
    expected = precisions(reference(model, data / "JPEGImages", voc_as_coco(data), "--path", result["path"]))
    assert result["coco_ap"] == pytest.approx(expected.mean(), abs=1e-3)
    assert result["coco_ap50"] == pytest.approx(expected[0].mean(), abs=1e-3)


def test_the_number_of_threads_changes_nothing(detector, tmp_path):
    arguments = "eval", "--model", detector, "--data", write_voc(tmp_path, test=SCENES), "--threads"
    assert report(*arguments, 1)["class_ap"] == report(*arguments, 5)["class_ap"]
