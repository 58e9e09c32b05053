"""The plain way from pixels to detections, to hold the engine's against."""

import numpy as np
from drivers import run_reference


def noise(height, width, seed=0):
    """Blocks of random colours, so that features differ from cell to cell at every stride."""
    random = np.random.default_rng(seed)
    blocks = random.integers(0, 200, (height // 6 + 1, width // 6 + 1, 3)).repeat(6, 0).repeat(6, 1)
    return (blocks[:height, :width] + random.integers(0, 56, (height, width, 3))).astype(np.uint8)


def letterbox(image, height, width, pad, is_centered):
    """Gives the padded image, and the corner at which the frame lies."""
    top, left = (np.array([height, width]) - image.shape[:2]) // 2 * is_centered
    canvas = np.full((height, width, 3), pad, np.uint8)
    canvas[top : top + image.shape[0], left : left + image.shape[1]] = image
    return canvas, (left, top)


def planes(image, mean=0, std=255, is_bgr=False):
    return (
        ((image[..., :: -1 if is_bgr else 1] - np.array(mean)) / std)
        .transpose(2, 0, 1)[None]
        .astype(np.float32)
    )


def overlaps(box, boxes):
    def area(x):
        return np.prod(np.maximum(x[..., 2:4] - x[..., :2], 0), axis=-1)

    shared = area(np.hstack([np.maximum(box[:2], boxes[:, :2]), np.minimum(box[2:4], boxes[:, 2:4])]))
    return shared / np.maximum(area(box) + area(boxes) - shared, 1e-9)


def suppress(boxes, scores, iou, image, corner=(0, 0), min_score=0.25, limit=300, is_agnostic=False):
    """Gives rows of left, top, right, bottom, score and class, in the image's pixels."""
    kept, found = np.zeros((0, 5)), []
    for index in np.argsort(-scores.ravel(), kind="stable"):
        row, label = divmod(index, scores.shape[1])
        if scores[row, label] < min_score or len(found) == limit:
            break
        clipped = np.clip(boxes[row] - np.tile(corner, 2), 0, image.shape[1::-1] * 2)
        rivals = kept[is_agnostic | (kept[:, 4] == label)]
        if all(clipped[2:] > clipped[:2]) and not any(overlaps(boxes[row], rivals) > iou):
            kept = np.vstack([kept, [*boxes[row], label]])
            found.append([*clipped, scores[row, label], label])
    return np.reshape(found, (-1, 6))


def voted(boxes, scores, iou, image, min_score):
    """As `suppress`, with box voting."""
    found = []
    for label, column in enumerate(scores.T):
        left = np.ones(len(boxes), bool)
        while (column * left).max() >= min_score:
            best = (column * left).argmax()
            box = boxes[best].clip(0, image.shape[1::-1] * 2)
            if all(box[2:] > box[:2]):
                group = left & (overlaps(boxes[best], boxes) > iou)
                weights = group * column**2 * (column >= 0.3 * column[best])
                mean = weights @ boxes / weights.sum()
                found.append([*mean.clip(0, image.shape[1::-1] * 2), column[best], label])
                left &= ~group
            left[best] = False
    return np.array(found)


def expected_detections(export, image, height, width, **limits):
    canvas, corner = letterbox(image, height, width, export.pad, export.is_centered)
    x = planes(canvas, export.mean, export.std, export.is_bgr)
    x = x[0] if len(export.net.input.type.tensor_type.shape.dim) == 3 else x
    boxes, scores = run_reference(export.net.model([export.boxes, export.scores]), [x])
    return suppress(boxes, scores, export.iou, image, corner, is_agnostic=export.is_agnostic, **limits)


def assert_same_detections(got, expected, pixels=0.02, score=1e-4):
    """Detections of almost equal score may come in either order."""
    assert len(got) == len(expected) > 0
    assert all(np.diff(got[:, 4]) <= 0)
    is_close = (np.abs(got[:, None] - expected[None]) <= [pixels] * 4 + [score, 0]).all(axis=2)
    assert is_close.any(axis=0).all(), expected[~is_close.any(axis=0)]
    assert is_close.any(axis=1).all(), got[~is_close.any(axis=1)]
