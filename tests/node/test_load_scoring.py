import numpy as np
import pytest
from load.average_precision import Detections, Truth, mean_average_precision

LEFT, RIGHT, ELSEWHERE = (0, 0, 10, 10), (20, 0, 30, 10), (50, 50, 60, 60)


@pytest.mark.parametrize(
    ("ranked_boxes", "right_is_difficult", "expected"),
    [
        ([LEFT, RIGHT], False, 1),
        ([], False, 0),
        ([LEFT], False, 6 / 11),
        ([ELSEWHERE, LEFT, RIGHT], False, 2 / 3),
        ([LEFT, LEFT, RIGHT], False, (6 + 5 * 2 / 3) / 11),
        ([RIGHT, LEFT], True, 1),
        ([LEFT], True, 1),
    ],
)
def test_eleven_points(
    ranked_boxes: list[tuple[int, ...]], right_is_difficult: bool, expected: float
) -> None:
    boxes, difficult = np.array([LEFT, RIGHT], np.float32), np.array([False, right_is_difficult])
    truth = Truth(boxes, np.zeros(2, np.int64), difficult)
    count = len(ranked_boxes)
    found = Detections(
        np.array(ranked_boxes, np.float32).reshape(-1, 4),
        np.linspace(0.9, 0.1, count, dtype=np.float32),
        np.zeros(count, np.int64),
    )
    assert mean_average_precision([found], [truth]) == pytest.approx(expected)
