"""Data sets as their tools and their users save them. Each should give the same perfect result."""

import json
import shutil

import onnx
import pytest
import squares
from layouts import coco_document, voc_text, write, write_coco, write_images, write_voc, write_yolo
from PIL import Image
from programs import offramp, refusal, report

TRAIN = [squares.scene(seed) for seed in range(5)]
TEST = [squares.scene(seed) for seed in range(5, 8)]
NAMES = squares.LABELS[::-1]  # A data set's numbers are not the model's.


def edit(root, pattern, change):
    for path in root.rglob(pattern):
        write(path, change(path.read_text()))
    return root


def voc(root):
    return write_voc(root, trainval=TRAIN, test=TEST)


def voc_devkit_with_masks(root):
    write_images(voc(root / "VOCdevkit/VOC2007") / "SegmentationClass", TEST)
    return root


def voc_list(root):
    return write(voc(root) / "ImageSets/Main/mine.txt", "\n".join(f"{scene.name}.png" for scene in TEST))


def voc_beside_the_images(root):
    for scene in TEST:
        write(root / f"{scene.name}.xml", voc_text(scene))
    write(root / "__MACOSX/._scene5.xml", "\0")
    return write_images(root, TEST)


def voc_with_parts(root):
    corners = "<xmin>1</xmin><ymin>1</ymin><xmax>2</xmax><ymax>2</ymax>"
    part = f"<part><name>head</name><bndbox>{corners}</bndbox></part>"
    return edit(voc(root), "*.xml", lambda text: text.replace("</object>", f"{part}</object>"))


def voc_typed_by_hand(root):
    def retype(text):
        text = text.replace("<name>sofa", "<name> Sofa ").replace("</xmax>", ".0</xmax>")
        return text.replace("<difficult>0</difficult>", "").replace(f">{squares.WIDTH}</width", ">0</width")

    return edit(voc(root), "*.xml", retype)


def coco(root):
    write_coco(root / "train2017", root / "annotations/instances_train2017.json", TRAIN)
    write_coco(root / "val2017", root / "annotations/instances_val2017.json", TEST)
    write(root / "annotations/captions_val2017.json", '{"annotations": [{"caption": "squares"}]}')
    return root


def coco_file(root):
    return coco(root) / "annotations/instances_val2017.json"


def coco_from_roboflow(root):
    for split, scenes in (("train", TRAIN), ("valid", TEST)):
        write_coco(root / split, root / split / "_annotations.coco.json", scenes)
    return root


def coco_from_windows_with_corners_swapped(root):
    document = coco_document(TEST)
    for image in document["images"]:
        image["file_name"] = f"C:\\photos\\{image['file_name']}"
    for annotation in document["annotations"]:
        left, top, width, height = annotation["bbox"]
        annotation["bbox"] = [left + width, top, -width, height]
    write_images(root / "images", TEST)
    return write(root / "result.json", json.dumps(document))


def yolo_splits(root, val="val"):
    for split, scenes in (("train", TRAIN), (val, TEST)):
        write_yolo(root / "images" / split, root / "labels" / split, scenes, NAMES)
    return root


def yolo(root):
    names = "".join(f"  {number}: {name}\n" for number, name in enumerate(NAMES))
    write(
        root / "data.yaml",
        f"path: /content/gone\ntrain: images/train\nval: images/val\ntest:\nnames:\n{names}",
    )
    return yolo_splits(root)


def yolo_split_folder(root):
    return yolo(root) / "images/val"


def yolo_described_elsewhere(root):
    yolo_splits(root / "sets/mine", "aside")
    return write(root / "cfg/mine.yaml", f"path: ../sets/mine\nval: [images/aside]\nnames: {NAMES}\n")


def yolo_listed(root):
    write(root / "chosen.txt", "".join(f"./images/aside/{scene.name}.png\n" for scene in TEST))
    return write(yolo_splits(root, "aside") / "data.yaml", f"val: chosen.txt\nnames: {NAMES}\n")


def yolo_outlines_from_roboflow(root):
    for split, scenes in (("train", TRAIN), ("valid", TEST)):
        write_yolo(root / split / "images", root / split / "labels", scenes, NAMES, outline=True)
    write(root / "data.yaml", f"train: ../train/images\nval: ../valid/images\nnc: 3\nnames: {NAMES}\n")
    return root


def yolo_from_labelimg(root):
    write_yolo(root, root, TEST, NAMES)
    write(root / "classes.txt", "\n".join(NAMES))
    return root


def voc_with_a_backup(root):
    for scene in TEST:
        write(voc(root) / f"Annotations_old/{scene.name}.xml", voc_text(TRAIN[0]))
    return root


def voc_listed_by_paths(root):
    lines = [
        "# Checked",
        *(f"D:\\set\\JPEGImages\\{scene.name}.PNG" for scene in TEST),
        "Annotations/scene5.xml",
    ]
    return write(voc(root) / "ImageSets/Main/mine.txt", "\n".join(lines))


def voc_with_the_images_extensions(root):
    for scene in TEST:
        write(root / f"{scene.name}.png.xml", voc_text(scene))
    return write_images(root, TEST)


def coco_of_cameras(root):
    """Each camera numbers its frames from 1, and one folder's name is in the others'."""
    document = coco_document(TEST)
    for image, scene, folder in zip(document["images"], TEST, ["cam1", "cam10", "a/cam1"], strict=True):
        image |= {"file_name": f"{folder}/1.png", "width": 128.0, "height": "96"}
        (write_images(root / folder, [scene]) / f"{scene.name}.png").rename(root / folder / "1.png")
    return write(root / "annotations/all.json", json.dumps(document))


def yolo_described_on_windows(root):
    write(root / "classes.txt", "\n".join(NAMES))
    write(root / "data.yaml", f"path: C:\\Users\\Zoë\\set\nval: images\\aside\nnames: {NAMES}\n")
    return yolo_splits(root, "aside")


def yolo_listed_elsewhere(root):
    yolo_listed(root)
    return edit(root, "chosen.txt", lambda text: text.replace("./", "/content/drive/set/"))


def yolo_in_capitals(root):
    for split, scenes in (("Training", TRAIN), ("Testing", TEST)):
        write_yolo(root / split / "Images", root / split / "Labels", scenes, NAMES)
    write(root / "Classes.txt", "# Mine\n" + "".join(f"{n}. {name}\n" for n, name in enumerate(NAMES, 1)))
    return root


def yolo_of_poses(root):
    edit(yolo(root), "scene*.txt", lambda text: text.replace("\n", " 0.1 0.1 2 0.9 0.9 1\n"))
    return edit(root, "data.yaml", lambda text: f"{text}kpt_shape: [2, 3]\n")


LAYOUTS = [
    *(voc_with_a_backup, voc_listed_by_paths, voc_with_the_images_extensions, coco_of_cameras),
    *(yolo_described_on_windows, yolo_listed_elsewhere, yolo_in_capitals, yolo_of_poses),
    *(voc, voc_devkit_with_masks, voc_list, voc_beside_the_images, voc_with_parts, voc_typed_by_hand),
    *(coco, coco_file, coco_from_roboflow, coco_from_windows_with_corners_swapped),
    *(yolo, yolo_split_folder, yolo_described_elsewhere, yolo_listed),
    *(yolo_outlines_from_roboflow, yolo_from_labelimg),
]


def as_written(root):
    return root


def on_windows(root):
    for kind in ("txt", "xml", "json", "yaml"):
        edit(root, f"*.{kind}", lambda text: "\ufeff" + text.replace("\n", " \r\n\r\n") + "\r\n")


def renamed(root):
    """With spaces, dots and accents in names, and extensions in capitals."""
    for kind in ("txt", "json"):
        edit(root, f"*.{kind}", lambda text: text.replace("scene", "la scène.n°"))
    for path in list(root.rglob("scene*")):
        path.rename(path.with_name(path.stem.replace("scene", "la scène.n°") + path.suffix.upper()))


def littered(root):
    """As macOS, Windows and a network drive leave it."""
    for path in [path for path in root.rglob("*") if path.is_file()]:
        for name in (f"._{path.name}", ".DS_Store", "Thumbs.db", "desktop.ini"):
            write(path.with_name(name), "\0\5\26\7")
        for folder in (path.parent / "@eaDir", root / "$RECYCLE.BIN"):
            folder.mkdir(exist_ok=True)
            shutil.copy(path, folder)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("saved", [as_written, on_windows, renamed, littered])
def test_every_layout_gives_the_same_result(detector, tmp_path, layout, saved):
    data = layout(tmp_path / "mes données")
    saved(tmp_path / "mes données")
    result = report("eval", "--model", detector, "--data", data)
    assert result["images"] == len(TEST)
    assert result["class_ap"] == dict.fromkeys(squares.LABELS, 1)
    assert result["coco_ap"] == pytest.approx(1)


@pytest.mark.parametrize("layout", [voc_devkit_with_masks, coco_file, yolo])
def test_ignoring_labels_keeps_to_the_split(detector, tmp_path, layout):
    result = report("eval", "--model", detector, "--data", layout(tmp_path), "--unlabelled")
    assert (result["images"], result["metric"]) == (len(TEST), "agreement with exit2-128-fp32")


@pytest.mark.parametrize("layout", [voc, coco, yolo])
def test_a_profile_is_fitted_on_the_training_split(detector, tmp_path, layout):
    data, output = layout(tmp_path / "data"), tmp_path / "out.onnx"
    done = offramp("profile", "--model", detector, "--data", data, "--test", data, "--output", output)
    assert f"Fitting: {len(TRAIN)} frames" in done.stderr
    assert report("inspect", "--model", output)["data"].endswith(f", {len(TEST)} images")


def test_a_split_that_is_not_there_is_named(detector, tmp_path):
    edit(yolo(tmp_path), "data.yaml", lambda text: text.replace("images/val", "valid/images"))
    done = offramp("eval", "--model", detector, "--data", tmp_path)
    assert "there is no valid/images" in done.stderr
    assert "val, 3 images" in done.stdout


def test_numbers_and_declarations_may_be_loosely_written(tmp_path):
    def first_sample(data):
        return json.loads(offramp("dataset", "--data", data).stdout.splitlines()[1])

    edit(
        coco(tmp_path / "coco"),
        "*.json",
        lambda text: text.replace('"iscrowd": 0', '"iscrowd": "1"').replace("128,", "128.0,"),
    )
    sample = first_sample(tmp_path / "coco")
    assert (sample["width"], sample["objects"][0]["crowd"]) == (128, True)
    edit(
        voc(tmp_path / "voc"),
        "*.xml",
        lambda text: '\n<?xml version="1.0"?>' + text.replace(">0</diff", ">1.0</diff"),
    )
    assert first_sample(tmp_path / "voc")["objects"][0]["difficult"]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("\ufeff# Classes\r\n\r\n  fire engine \r\nvélo\r#3", ["fire engine", "vélo", "#3"]),
        ("0: a\n1\tb c\n2,d", ["a", "b c", "d"]),
        ("1. a\n2) b\n3 c\n", ["a", "b", "c"]),
        ("0  a\n2  c\n", ["a", "1", "c"]),
        ("1 euro\n2 euro\n3 euro", ["1 euro", "2 euro", "3 euro"]),
        ("30 km/h\n50 km/h\n70 km/h", ["30 km/h", "50 km/h", "70 km/h"]),
        ("0.5 l\n1.5 l\n2.5 l", ["0.5 l", "1.5 l", "2.5 l"]),
        ("0\n1\n2", ["0", "1", "2"]),
    ],
)
def test_a_label_file_as_people_type_it(detector, tmp_path, text, labels):
    file = write(tmp_path / "mes étiquettes.TXT", text)
    assert report("inspect", "--model", detector, "--labels", file)["labels"] == labels


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_label_file_in_another_encoding_is_refused(detector, tmp_path, encoding):
    (tmp_path / "labels").write_text("a\nvélo\nc", encoding)
    assert "as UTF-8" in refusal("inspect", "--model", detector, "--labels", tmp_path / "labels")


def test_unnamed_yolo_classes_are_the_model_s_and_it_says_so(detector, tmp_path):
    write_yolo(tmp_path / "set/a/b", tmp_path / "set/a/b", TEST, squares.LABELS)
    done = offramp("eval", "--model", detector, "--data", tmp_path / "set/a/b")
    assert "mAP: 1.0000" in done.stdout
    assert "taken for the model's" in done.stderr


def test_a_label_that_the_model_lacks_is_left_out(detector, tmp_path):
    edit(voc(tmp_path), "*.xml", lambda text: text.replace("sofa", "giraffe"))
    done = offramp("eval", "--model", detector, "--data", tmp_path, "--json")
    assert json.loads(done.stdout)["class_ap"] == {"airplane": 1, "person": 1}
    assert "left out: giraffe" in done.stderr


def test_images_that_cannot_be_judged_are_named_and_left_out(detector, tmp_path):
    images = voc(tmp_path) / "JPEGImages"
    write(images / "scene5.png", "gone")
    TEST[1].picture.resize((64, 48)).save(images / "scene6.png")
    done = offramp("eval", "--model", detector, "--data", tmp_path)
    (images / "link.png").symlink_to("gone.png")
    assert "link.png: No such file" in refusal("detect", images, "--model", detector)
    assert "scene5.png: this is text" in done.stderr
    assert "scene6.png: it is 64x48 when upright but was labelled as 128x96" in done.stderr
    assert "1 image\n" in done.stdout


@pytest.mark.parametrize(
    ("layout", "file", "text", "cause"),
    [
        (voc, "Annotations/scene5.xml", "<annotation>\n<object>", "scene5.xml: line 2"),
        (
            voc,
            "Annotations/scene5.xml",
            "<a><object><name>sofa</name></object></a>",
            "lacks its <name> or a corner",
        ),
        (voc, "Annotations/scene5.xml", "<a><object><b><xmin>1,5</xmin></b></object></a>", '<xmin> is "1,5"'),
        (voc, "ImageSets/Main/test.txt", "scene99", 'no .xml annotation named "scene99"'),
        (coco, "annotations/instances_val2017.json", '{"annotations": [', "instances_val2017.json: line 1"),
        (coco, "annotations/instances_val2017.json", '{"annotations": [{"bbox": [1]}]}', "no bbox"),
        (
            voc,
            "Annotations/scene5.xml",
            voc_text(TEST[0]).replace("</xmax>", "e35</xmax>").replace("</ymax>", "e35</ymax>"),
            "far too large",
        ),
        (yolo, "labels/val/scene5.txt", "0 10 20 30 40", "from 0 to 1"),
        (yolo, "labels/val/scene5.txt", "0 0,5 0,5 0,1 0,1", "from 0 to 1"),
        (yolo, "labels/val/scene5.txt", "3 0.5 0.5 0.1 0.1", "classes run from 0 to 2"),
        (yolo, "data.yaml", "names: [ant, bee, cat]", "are not the model's (airplane, couch, person)"),
        (voc_beside_the_images, "old/scene5.xml", "<annotation/>", "old/scene5.xml and"),
        (yolo, "data.yaml", "names: {0: person, 2: airplane}", "class 1, which has no name"),
        (yolo, "data.yaml", "names: [ant", "data.yaml: line"),
    ],
)
def test_a_fault_is_named_and_the_images_can_still_be_used(detector, tmp_path, layout, file, text, cause):
    write(layout(tmp_path) / file, text)
    assert cause in refusal("eval", "--model", detector, "--data", tmp_path)
    assert report("eval", "--model", detector, "--data", tmp_path, "--unlabelled")["accuracy"] == 1


def test_a_folder_with_nothing_to_measure_says_why(detector, tmp_path):
    arguments = "eval", "--model", detector, "--data"
    assert "No such file" in refusal(*arguments, tmp_path / "gone")
    assert "has no JPEG, PNG, WebP or BMP files" in refusal(*arguments, tmp_path)
    Image.new("RGB", (64, 64)).save(tmp_path / "black.png")
    assert "the model finds no objects" in refusal(*arguments, tmp_path)


def test_a_classifier_s_truth_is_the_folder(tmp_path):
    onnx.save(squares.classifier(), model := tmp_path / "classifier.onnx")
    labels = write(tmp_path / "labels.txt", "\ufeff0 fire engine\r\n1 train\r\n2 sky\r\n\r\n")
    for folder, colour in (("fire_engine", "red"), ("train", "lime"), ("Sky", "blue"), ("Sky", "red")):
        (tmp_path / "data" / folder).mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (50, 40), colour).save(tmp_path / "data" / folder / f"{colour}.jpg")
    result = report("eval", "--model", model, "--labels", labels, "--data", tmp_path / "data")
    assert (result["metric"], result["images"], result["accuracy"]) == ("top-1", 4, 0.75)
