import json

import families
import numpy as np
from drivers import detect, run_reference
from expected_boxes import assert_same_detections, noise, overlaps, planes

HEIGHT, WIDTH, IOU = 96, 128, 0.3


def voted(boxes, scores, min_score):
    found = []
    for label, column in enumerate(scores.T):
        left = np.ones(len(boxes), bool)
        while (column * left).max() >= min_score:
            best = (column * left).argmax()
            box = boxes[best].clip(0, [WIDTH, HEIGHT] * 2)
            if all(box[2:] > box[:2]):
                group = left & (overlaps(boxes[best], boxes) > IOU)
                weights = group * column**2 * (column >= 0.3 * column[best])
                mean = weights @ boxes / weights.sum()
                found.append([*mean.clip(0, [WIDTH, HEIGHT] * 2), column[best], label])
                left &= ~group
            left[best] = False
    return np.array(found)


def test_a_box_is_the_mean_of_those_that_it_drops_at_any_threshold():
    export, image = families.own(HEIGHT, WIDTH), noise(HEIGHT, WIDTH)
    x = planes(image, export.mean, export.std)
    boxes, scores = run_reference(export.net.model([export.boxes, export.scores]), [x])

    def detections(votes, min_score):
        settings = json.loads(export.metadata["offramp.model"]) | {"box_voting": votes, "nms_iou": IOU}
        export.metadata["offramp.model"] = json.dumps(settings)
        return detect(export.model(), image, min_score=min_score)

    for min_score in (0.25, 0.5):
        assert_same_detections(detections(True, min_score), voted(boxes, scores, min_score))
    assert np.abs(detections(True, 0.25) - detections(False, 0.25)).max() > 0.5
