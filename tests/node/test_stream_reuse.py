"""Reuse on a node's streams, and tiles for its frames."""

import pytest
import squares
from ballasted import save
from cameras.simulated import MjpegCamera
from client import BEST, CHEAP, encoded, eventually, refusal
from feeds import page
from PIL import Image
from rpc import patient
from videos import all_boxes_in, boxes_in, boxes_of, zoomed


class Yard:
    """A camera whose picture a test can change."""

    def __init__(self, node, picture):
        self.node = node
        self.show(picture)

    def show(self, picture):
        self.jpeg = encoded(picture, "JPEG", quality=95)

    def watch(self, **settings):
        return self.node.call("PUT", "/v1/streams/yard", {"url": self.url, "max_fps": 25, **settings})

    def next_results(self, count):
        """Those that are stored after this call."""
        after = self.node.status()["results"]["last_id"]
        return eventually(lambda: len(found := page(self.node, after=after)["results"]) >= count and found)

    def until(self, condition):
        return eventually(lambda: next(filter(condition, self.next_results(1)), None))


@pytest.fixture
def yard(node, scene):
    made = Yard(node, zoomed(scene))
    with MjpegCamera(lambda: made.jpeg) as camera:
        made.url = camera.url
        yield made


def looked_at(result):
    return result["reuse"]["looked_at"]


def test_a_stream_reuses_unless_told_not_to_and_a_photo_never_does(node, yard, scene, photo):
    settings = yard.watch(refresh_frames=4)
    assert (settings["every_frame"], settings["refresh_frames"]) == (False, 4)
    results = yard.next_results(9)
    assert "fnnnf" in "".join(looked_at(result)[0] for result in results)
    for result in results:
        assert boxes_in(result) == boxes_of(scene)
        assert (result["cost"]["gmacs"] == 0) == all("reused" in found for found in result["detections"])
    assert all("reuse" not in node.detect(photo, source="yard") for _ in range(2))

    assert yard.watch(every_frame=True)["every_frame"]
    assert all("reuse" not in result and result["cost"]["gmacs"] for result in yard.next_results(5)[1:])
    answer = node.request("PUT", "/v1/streams/yard", json={"url": yard.url, "refresh_frames": 0})
    assert "refresh_frames" in refusal(answer, 422)


def test_regions_lie_in_the_streams_own_region_and_keep_to_its_labels(yard):
    def field(*placed):
        picture = Image.new("RGB", (640, 400))
        for colour, left, top in placed:
            picture.paste(colour, (left, top, left + squares.SIDE, top + squares.SIDE))
        return picture

    yard.node.set_budget(min_object_px=16, max_latency_ms=600000)
    yard.show(field())
    area = {"x_min": 0.25, "y_min": 0.2, "x_max": 1, "y_max": 1}
    yard.watch(region=area, labels=["person"], min_score=0.1, refresh_frames=10000)
    assert yard.until(lambda result: looked_at(result) == "nothing")["detections"] == []
    for left in range(320, 400, 8):
        yard.show(field(("blue", left, 160), ("red", 480, 320), ("blue", 16, left - 300)))
        result = yard.until(lambda result: any(abs(box[1] - left) < 5 for box in all_boxes_in(result)))  # noqa: B023
        assert len(result["detections"]) == 1
    revised = [result for result in page(yard.node, limit=1000)["results"] if looked_at(result) == "regions"]
    assert revised
    assert all(region["x_min"] >= 160 for result in revised for region in result["reuse"]["regions"])


def test_boxes_are_not_kept_across_a_change_of_path_size_or_model(node, yard, scene, tmp_path):
    yard.watch(refresh_frames=10000)
    yard.until(lambda result: looked_at(result) == "nothing")
    node.set_budget(path=CHEAP)
    assert sorted(boxes_in(yard.until(lambda result: result["reason"] == "path"))) == ["airplane", "couch"]
    node.set_budget()
    assert boxes_in(yard.until(lambda result: result["reason"] == "best")) == boxes_of(scene)

    after = yard.until(lambda result: looked_at(result) == "nothing")["id"]
    node.call("PUT", "/v1/models/default", save(tmp_path, 1).read_bytes())
    yard.next_results(3)
    assert "frame" in map(looked_at, page(node, after=after, limit=1000)["results"])

    yard.show(zoomed(scene, 3))
    assert boxes_in(yard.until(lambda result: result["width"] == 384)) == boxes_of(scene, 3)


def test_savings_buy_a_better_path_under_the_same_budget(slow_node, scene):
    yard = Yard(slow_node, scene.picture)
    with MjpegCamera(lambda: yard.jpeg) as camera:
        yard.url = camera.url
        yard.watch(every_frame=True)
        yard.next_results(10)
        best = min(result["cost"]["joules"] for result in yard.next_results(5))
        slow_node.set_budget("yard", max_watts=best * 5)
        yard.until(lambda result: (result["path"], result["reason"]) == (CHEAP, "max_watts"))
        yard.watch(refresh_frames=10000)
        yard.until(lambda result: result["path"] == BEST and "reuse" in result)
        assert {result["path"] for result in yard.next_results(20)} == {BEST}


def test_min_object_px_tiles_a_large_photo_and_its_ceilings_count_every_tile(node, scene):
    patient(node)
    large = Image.new("RGB", (640, 480))
    large.paste(scene.picture, (256, 192))
    photo = encoded(large)
    assert node.detect(photo)["detections"] == []
    tiled = node.detect(photo, min_object_px=16, min_score=0.1)
    assert (tiled["path"], tiled["tiles"] > 20) == (BEST, True)
    for label, (left, top, *_) in boxes_of(scene, 1).items():
        assert boxes_in(tiled)[label][:2] == pytest.approx((left + 256, top + 192), abs=4)
    assert len(tiled["detections"]) == 3

    gmacs = tiled["cost"]["gmacs"]
    assert node.choice(photo, min_object_px=16, max_gmacs_per_frame=gmacs * 1.01)[0] == BEST
    assert node.choice(photo, min_object_px=16, max_gmacs_per_frame=gmacs * 0.99)[0] == CHEAP
    assert "even in tiles" in refusal(node.post(photo, min_object_px=4), 422)
    assert "tiles" not in node.detect(photo, min_object_px=80)

    node.set_budget("gate", min_object_px=16)
    assert node.detect(photo, source="gate")["tiles"] == tiled["tiles"]
    assert all(check["met"] for check in node.usage("gate")["budgets"])
