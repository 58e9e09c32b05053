import io
import re
from urllib.parse import quote

import pytest
import squares
from browser import PHONE, Browser
from client import BEST, CHEAP, WORST, Client, eventually, refusal
from frames import WRITERS
from onnx import save
from PIL import Image
from selenium.webdriver import Keys

MARKUP = "<img src=x onerror=alert(1)>'\"&amp;</script>"
DROP = """
const dataTransfer = new DataTransfer();
dataTransfer.items.add(new File([new Uint8Array(arguments[0])], "photo"));
document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
"""


@pytest.fixture(scope="module")
def chromium():
    with Browser() as browser:
        yield browser


@pytest.fixture
def page(chromium):
    yield chromium
    chromium.get("about:blank")
    assert chromium.faults() == []


def wait_for_mark(page, path):
    def centre(selector):
        return [
            (box["x"] + box["width"] / 2, box["y"] + box["height"] / 2) for box in page.rectangles(selector)
        ]

    page.wait_for("#current strong", path)
    eventually(lambda: centre("#mark .ring")[0] == pytest.approx(centre(f"[data-id={path}]")[0], abs=1))


def tab_to(page, element_id):
    for _ in range(20):
        page.press(Keys.TAB)
        if page.switch_to.active_element.get_attribute("id") == element_id:
            return
    pytest.fail(f"Tab never reaches {element_id}")


def test_the_page_needs_nothing_from_elsewhere(node, page):
    policy = node.request("GET", "/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert set(re.findall(r" ([^ ;]+)(?=;|$)", policy)) == {"'none'", "'self'", "blob:", "'script'"}
    refusal(node.request("GET", "/web/..%2Fassets.c"), 404)
    page.visit(node)
    page.wait_for("#link", "Live")
    loaded = page.execute_script("return performance.getEntriesByType('resource').map(it => it.toJSON())")
    assert loaded
    assert all(it["name"].startswith(node.url) and it["responseStatus"] == 200 for it in loaded)


def test_a_dropped_photo_gets_its_boxes_and_a_bad_file_its_reason(node, page, photo, scene):
    page.visit(node)
    page.wait_for("#link", "Live")
    page.execute_script(DROP, list(photo))
    page.wait_for("#photo-cost", BEST)
    (picture,) = page.rectangles("#stage img")
    zoom = picture["width"] / scene.picture.width
    assert picture["height"] == pytest.approx(scene.picture.height * zoom, abs=1)
    assert eventually(lambda: page.each("#stage img", "it.naturalWidth")[0]) == scene.picture.width
    drawn = dict(zip([text.split()[0] for text in page.each(".box")], page.rectangles(".box"), strict=True))
    assert len(drawn) == 3
    for square in scene.squares:
        box, origin = drawn[square.label], [picture["x"], picture["y"]] * 2
        edges = [box["left"], box["top"], box["right"], box["bottom"]]
        assert [(a - b) / zoom for a, b in zip(edges, origin, strict=True)] == pytest.approx(
            square.box, abs=1
        )

    page.execute_script(DROP, list(b"no image"))
    page.wait_for("#photo-error", refusal(node.post(b"no image"), 400))
    assert not page.each(".box")


def test_a_turned_photo_is_shown_upright_under_its_boxes(node, page, scene):
    def colour_in(box):
        return shown.getpixel((box["x"] + box["width"] / 2, box["y"] + box["height"] * 0.75))

    page.visit(node)
    page.wait_for("#link", "Live")
    for name in [
        "jpeg turned by a phone",
        "png turned 6",
        "png turned at its end",
        *(f"webp turned {n}" for n in range(2, 9)),
    ]:
        page.execute_script(DROP, list(b"no image"))
        eventually(lambda: not page.each(".box"))
        page.execute_script(DROP, list(WRITERS[name](scene.picture)))
        eventually(lambda: len(page.each(".box")) == 3 and page.each("#stage img", "it.complete")[0])
        shown = Image.open(io.BytesIO(page.get_screenshot_as_png())).convert("RGB")
        for text, box in zip(page.each(".box"), page.rectangles(".box"), strict=True):
            assert colour_in(box)[squares.LABELS.index(text.split()[0])] > 190, name


def test_by_keyboard_the_budget_moves_the_mark_and_the_boxes(node, page, photo):
    page.visit(node)
    wait_for_mark(page, BEST)
    tab_to(page, "target_accuracy")
    page.press(Keys.HOME)
    eventually(lambda: node.call("GET", "/v1/budget") == {"target_accuracy": 0.3})
    page.wait_for("#current", "set by target_accuracy")
    assert node.status()["usage"]["answered"] == 0
    page.press(Keys.END)
    wait_for_mark(page, BEST)
    assert node.call("GET", "/v1/budget") == {}

    page.execute_script(DROP, list(photo))
    eventually(lambda: len(page.each(".box")) == 3)
    page.press(Keys.LEFT * 21)
    wait_for_mark(page, CHEAP)
    eventually(lambda: len(page.each(".box")) == 2)
    assert node.call("GET", "/v1/budget") == {"target_accuracy": 0.7}

    node.set_budget(path=WORST)
    wait_for_mark(page, WORST)
    assert page.each("output[for=target_accuracy]") == ["the best"]


def test_a_refused_budget_says_why_and_its_slider_goes_back(node, page):
    node.set_budget(min_accuracy=0.9)
    page.visit(node)
    page.wait_for("#link", "Live")
    page.one("#max_gmacs_per_frame").send_keys(Keys.HOME)
    page.wait_for("#budget-error", "max_gmacs_per_frame")
    page.wait_for("output[for=max_gmacs_per_frame]", "no limit")


def test_the_charts_follow_frames_and_drops(slow_node, page, photo):
    def figure(chart):
        return float(re.match(r"[\d.]*", page.each(f"#{chart} strong")[0])[0] or 0)

    page.visit(slow_node)
    page.wait_for("#link", "Live")
    assert (figure("latency"), figure("drops")) == (0, 0)
    eventually(lambda: slow_node.status()["results"]["followers"])
    cost = slow_node.detect(photo)["cost"]
    assert eventually(lambda: figure("latency")) == pytest.approx(cost["ms"] + cost["queue_ms"], rel=0.01)
    refusal(slow_node.post(photo, path=BEST, deadline_ms=0.01), 504)
    eventually(lambda: figure("drops") and figure("power"))
    assert len(page.each(".chart circle")) >= 3
    slow_node.stop()
    page.wait_for("#link", "Not answering")


def test_markup_in_names_stays_text_and_fits_a_phone(model, page, photo, scene, tmp_path):
    scene.picture.save(tmp_path / "still.jpg", quality=95)
    with Client("--model", model, "--name", MARKUP) as node:
        node.detect(photo, source="W" * 128)
        page.visit(node, PHONE)
        page.wait_for("#link", "Live")
        camera = f"/v1/streams/{quote(MARKUP, safe='')}"
        node.call("PUT", camera, {"url": (tmp_path / "still.jpg").as_uri(), "loop": True})
        for place in ["#node", "figcaption strong", "#sightings strong"]:
            page.wait_for(place, MARKUP)
        page.wait_for("#sightings strong", "W" * 128)
        page.execute_script("document.querySelector('figure').scrollIntoView()")
        eventually(lambda: page.each("figure img", "it.naturalWidth") == [scene.picture.width])
        eventually(lambda: len(page.each("figure .box")) == 3)
        assert not page.each("img[src=x]")
        assert page.each("html", "it.scrollWidth") == [PHONE[0]]
        assert all(box["height"] >= 44 for box in page.rectangles("main button"))
        node.call("DELETE", camera)
        eventually(lambda: not page.each("figure"))


def test_a_key_is_asked_for_and_does_only_what_its_role_allows(model, page, tmp_path):
    (tmp_path / "key").write_text(admin := "an-admin-key-for-this-test-only")
    with Client("--model", model, "--admin-key-file", tmp_path / "key") as node:
        headers = {"Authorization": f"Bearer {admin}"}
        reader = node.request(
            "POST", "/v1/keys", json={"name": "wall", "role": "read"}, headers=headers
        ).json()
        page.visit(node)
        page.wait_for("dialog[open]", "Use a key")
        page.press("wrong", Keys.ENTER)
        eventually(lambda: page.each("#key-error") != [""])
        page.press(Keys.BACKSPACE * 5, f" {reader['key']} ", Keys.ENTER)
        wait_for_mark(page, BEST)
        page.one("#target_accuracy").send_keys(Keys.HOME)
        page.wait_for("#budget-error", "admin")

        page.one("#key-open").click()
        page.press(admin, Keys.ENTER)
        eventually(lambda: not page.each("dialog[open]"))
        page.refresh()
        page.wait_for("#link", "Live")
        page.one("#sample").send_keys(Keys.ENTER)
        page.wait_for("#photo-cost", BEST)
        assert admin not in page.page_source + page.current_url


def test_a_model_with_no_profile_is_plotted_by_size(page, tmp_path):
    save(squares.detector(), tmp_path / "plain.onnx")
    with Client("--model", tmp_path / "plain.onnx") as node:
        page.visit(node)
        page.wait_for("#exits", "Not profiled")
        wait_for_mark(page, node.call("GET", "/v1/tradeoffs")["planned_path"])
        assert page.each("#target_accuracy", "it.disabled") == [True]
