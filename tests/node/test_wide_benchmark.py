"""The wide benchmark gives each protocol the same job, and flags the rows that it should."""

import io

import pytest
from PIL import Image
from programs import SAMPLE
from serving import callers
from wide import meters, protocols
from wide.table import Cost, Table


def test_every_protocol_carries_the_same_frame_and_options():
    file, picture = io.BytesIO(), Image.open(SAMPLE).resize((160, 90))
    picture.save(file, "PNG")
    tensor = callers.Tensor("UINT8", [90, 160, 3], picture.tobytes())
    with meters.fresh_node() as node:
        requests = [make(file.getvalue(), 200) for make in protocols.FOR_FILES.values()]
        requests += [make(tensor) for make in protocols.FOR_PIXELS.values()]
        for request in requests:
            with protocols.caller(node, request) as call:
                call()
        found = [result["detections"] for result in node.call("GET", "/v1/results")["results"]]
    many = found[0]
    confident = [one for one in many if one["score"] >= 0.25]
    assert len(many) == 200
    assert confident
    assert found == [many] * len(protocols.FOR_FILES) + [confident] * len(protocols.FOR_PIXELS)


@pytest.mark.parametrize(
    ("cost", "flagged"),
    [
        (lambda size: Cost(5 + size, 1, 20), []),
        (lambda size: Cost(size, 1, 20) if size < 100 else None, []),
        (lambda size: Cost(5 + size**2 / 50, 1, 20), ["Table: row (time)"]),
        (lambda size: Cost(size, 1, 20 + size), ["Table: row (memory)"]),
    ],
)
def test_what_grows_faster_than_its_job_is_flagged(cost, flagged, capsys):
    table = Table("Table", "ms", (1, 10, 100), str, {"row": cost}, job=float, has_flat_memory=True)
    assert table.print(["row"]) == flagged
    assert ("**" in capsys.readouterr().out) == bool(flagged)
