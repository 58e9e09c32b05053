import math

import pytest

from offramp_train.frontier import Row, choose_exits

ROWS = [Row(1, 1, 0.3), Row(2, 2, 0.29), Row(3, 4, 0.6), Row(4, 8, 0.7)]
BYTES = {1: 5, 2: 1, 3: 3, 4: 10}


@pytest.mark.parametrize(
    ("count", "size", "wanted"),
    [(math.inf, math.inf, [1, 3, 4]), (2, math.inf, [1, 4]), (1, math.inf, [4]), (math.inf, 14, [2, 3, 4])],
)
def test_the_best_set_within_the_limits(count, size, wanted):
    assert choose_exits(ROWS, BYTES, count, size) == wanted


def test_a_limit_below_the_full_path_is_refused():
    with pytest.raises(ValueError, match="full path alone"):
        choose_exits(ROWS, BYTES, 2, 9)
