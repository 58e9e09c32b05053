"""Writes scenes in the layouts of data sets."""

import json

from squares import HEIGHT, LABELS, WIDTH

VOC_SPELLINGS = {"airplane": "aeroplane", "couch": "sofa"}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def write_images(folder, scenes):
    folder.mkdir(parents=True, exist_ok=True)
    for scene in scenes:
        scene.picture.save(folder / f"{scene.name}.png")
    return folder


def voc_text(scene):
    objects = []
    for square in scene.squares:
        left, top, right, bottom = square.box
        corners = f"<xmin>{left + 1}</xmin><ymin>{top + 1}</ymin><xmax>{right}</xmax><ymax>{bottom}</ymax>"
        objects.append(
            f"<object>\n<name>{VOC_SPELLINGS.get(square.label, square.label)}</name>\n"
            f"<difficult>{int(square.difficult)}</difficult>\n<bndbox>{corners}</bndbox>\n</object>\n"
        )
    size = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"
    return f"<annotation>\n{size}\n{''.join(objects)}</annotation>\n"


def write_voc(root, **splits):
    for split, scenes in splits.items():
        write_images(root / "JPEGImages", scenes)
        write(root / f"ImageSets/Main/{split}.txt", "".join(f"{scene.name}\n" for scene in scenes))
        for scene in scenes:
            write(root / f"Annotations/{scene.name}.xml", voc_text(scene))
    return root


def coco_document(scenes):
    """The ids are not the model's, and have gaps, as COCO's do."""
    ids = {label: 90 - 7 * index for index, label in enumerate(LABELS)}
    images, annotations = [], []
    for number, scene in enumerate(scenes, 1):
        images.append({"id": number, "file_name": f"{scene.name}.png", "width": WIDTH, "height": HEIGHT})
        for square in scene.squares:
            left, top, right, bottom = square.box
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": ids[square.label],
                    "bbox": [left, top, right - left, bottom - top],
                    "area": (right - left) * (bottom - top),
                    "iscrowd": 0,
                }
            )
    categories = [{"id": number, "name": label} for label, number in ids.items()]
    return {"info": {}, "images": images, "annotations": annotations, "categories": categories}


def write_coco(images, annotations, scenes):
    write_images(images, scenes)
    return write(annotations, json.dumps(coco_document(scenes)))


def yolo_line(square, names, outline):
    left, top, right, bottom = (
        edge / side for edge, side in zip(square.box, [WIDTH, HEIGHT] * 2, strict=True)
    )
    numbers = [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top]
    if outline:
        numbers = [left, top, right, top, right, bottom, left, bottom]
    return f"{names.index(square.label)} {' '.join(f'{number:.6f}' for number in numbers)}\n"


def write_yolo(images, labels, scenes, names, outline=False):
    write_images(images, scenes)
    for scene in scenes:
        write(
            labels / f"{scene.name}.txt", "".join(yolo_line(each, names, outline) for each in scene.squares)
        )
