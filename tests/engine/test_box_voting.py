import json

import families
import numpy as np
from drivers import detect, run_reference
from expected_boxes import assert_same_detections, noise, planes, voted

HEIGHT, WIDTH, IOU = 96, 128, 0.3


def test_a_box_is_the_mean_of_those_that_it_drops_at_any_threshold():
    export, image = families.own(HEIGHT, WIDTH), noise(HEIGHT, WIDTH)
    x = planes(image, export.mean, export.std)
    boxes, scores = run_reference(export.net.model([export.boxes, export.scores]), [x])

    def detections(votes, min_score):
        settings = json.loads(export.metadata["offramp.model"]) | {"box_voting": votes, "nms_iou": IOU}
        export.metadata["offramp.model"] = json.dumps(settings)
        return detect(export.model(), image, min_score=min_score)

    for min_score in (0.25, 0.5):
        assert_same_detections(detections(True, min_score), voted(boxes, scores, IOU, image, min_score))
    assert np.abs(detections(True, 0.25) - detections(False, 0.25)).max() > 0.5
