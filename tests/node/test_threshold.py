"""With a threshold of 0, every interface gives a bounded number of a real model's boxes."""

import pytest
from client import Client
from PIL import Image
from programs import ROOT, SAMPLE, replies
from rpc import api, channel_to, patient, stub_on
from test_kserve import Triton
from videos import film
from watching import put, results, until

TINY, PHOTO = ROOT / "models/tiny.onnx", SAMPLE.read_bytes()
USUAL_LIMIT, DEEPSTACK_LIMIT, MOST = 300, 20, 8192


@pytest.fixture(scope="module")
def node():
    with Client("--model", TINY, "--threads", 1) as client:
        yield patient(client)


@pytest.mark.parametrize("query", [{}, {"min_object_px": 24}], ids=["whole", "tiled"])
def test_over_http(node, query):
    reply = node.detect(PHOTO, min_score=0, **query)
    assert (len(reply["detections"]), "tiles" in reply) == (USUAL_LIMIT, bool(query))
    assert (
        USUAL_LIMIT
        < len(node.detect(PHOTO, min_score=0, max_detections=2**31 - 1, **query)["detections"])
        <= MOST
    )


def test_over_the_other_protocols(node):
    with channel_to(node) as channel:
        assert (
            len(stub_on(channel).Detect(api.DetectRequest(image=PHOTO, min_score=0)).detections)
            == USUAL_LIMIT
        )
    for transport in ("http", "grpc"):
        triton = Triton(node, transport)
        with triton.client:
            assert len(triton.infer(PHOTO, parameters={"min_score": 0}).as_numpy("scores")) == USUAL_LIMIT
    form = {"files": {"image": PHOTO}, "data": {"min_confidence": 0}}
    assert node.request("POST", "/v1/vision/detection", **form).json()["count"] == DEEPSTACK_LIMIT


def test_boxes_that_are_reused_do_not_pile_up(node, tmp_path):
    pictures = [Image.open(SAMPLE) for _ in range(12)]
    for number, picture in enumerate(pictures):
        picture.paste("white", (400 + 4 * number, 300, 430 + 4 * number, 340))
    video = film(tmp_path / "moving.mp4", pictures)
    put(node, url=video.as_uri(), min_score=0, max_fps=25)
    until(node, lambda stream: stream["state"] == "ended")
    lines = replies("detect", video, "--model", TINY, "--min-score", 0)
    assert any(found.get("reused") for line in lines for found in line["detections"])
    for answers in (lines, results(node)):
        assert max(len(one["detections"]) for one in answers) == USUAL_LIMIT
