"""Cameras and video files, through a real RTSP server and a real broker."""

import io
import json
import signal
import time

import numpy as np
import pytest
import squares
from cameras.simulated import PASSWORD, MjpegCamera, RtspCamera
from client import Client, encoded, eventually, refusal
from offramp_cli import OfframpError
from PIL import Image
from videos import boxes_in, boxes_of, film, zoomed
from watching import needs_mediamtx, next_result, put, results, until

SCENES = [squares.scene(seed) for seed in range(25)]


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """A second long. Each frame differs, and they are reordered between key frames."""
    options = "-pix_fmt yuv420p -crf 12 -g 8 -sc_threshold 0 -bf 2 -b_strategy 0"
    return film(tmp_path_factory.mktemp("video") / "a yard.mp4", [zoomed(scene) for scene in SCENES], options)


@pytest.fixture(scope="module")
def still(tmp_path_factory, scene):
    options = "-pix_fmt yuv420p -crf 12 -g 10 -tune zerolatency"
    return film(tmp_path_factory.mktemp("video") / "still.mp4", [zoomed(scene)] * 50, options)


@pytest.fixture
def camera(scene):
    jpeg = encoded(zoomed(scene), "JPEG", quality=95)
    with MjpegCamera(lambda: jpeg) as started:
        yield started


@needs_mediamtx
def test_rtsp_results_reach_the_broker_and_resume_after_an_outage(model, still, scene, broker, tmp_path):
    heard = broker.subscribe()
    arguments = ["--model", model, "--threads", 1, "--name", "gate", "--mqtt", broker.url]
    with RtspCamera(tmp_path, still) as camera, Client(*arguments) as node:
        put(node, url=camera.url)
        topic, result = heard.next()
        assert (topic, result["source"], boxes_in(result)) == ("offramp/gate/yard", "yard", boxes_of(scene))

        camera.kill()
        # By now the waits between tries are at their longest.
        down = until(node, lambda stream: stream.get("retry_in_seconds", 0) > 1.5)
        assert (down["state"], down["error"], down["camera_fps"]) == ("retrying", "Connection refused", 0)
        camera.start()
        restarted = time.monotonic()
        while (result := heard.next()[1])["id"] <= down["last_result_id"]:
            continue
        assert time.monotonic() - restarted < 5
        assert boxes_in(result) == boxes_of(scene)
        up = until(node, lambda stream: "error" not in stream)
        assert (up["state"], up["codec"], up["reconnects"]) == ("playing", "h264", 1)

        put(node, url=camera.url, stall_seconds=1)
        until(node, lambda stream: stream["answered"])
        camera.processes[0].send_signal(signal.SIGSTOP)
        until(node, lambda stream: stream.get("error") == "no frame came for 1 s")
        camera.processes[0].send_signal(signal.SIGCONT)
        until(node, lambda stream: stream["reconnects"])

        put(node, "wrong", url=camera.url.replace(PASSWORD, PASSWORD + "x"))
        assert "password" in until(node, lambda stream: "error" in stream, "wrong")["error"]
    assert PASSWORD not in "".join(node.log)


@pytest.mark.parametrize("max_fps", [4, 1000])
def test_a_file_plays_at_its_own_rate_and_each_result_is_of_its_frame(node, clip, max_fps):
    started = time.monotonic()
    put(node, url=clip.as_uri(), max_fps=max_fps)
    ended = until(node, lambda stream: stream["state"] == "ended")
    seconds = time.monotonic() - started
    assert seconds >= 0.96
    assert ended["frames"] == ended["answered"] + ended["dropped"] == 25
    assert 2 <= ended["answered"] == len(results(node)) <= 2 + max_fps * seconds
    for result in results(node):
        assert boxes_in(result) == boxes_of(SCENES[int(result["frame_id"]) - 1])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("strips.ts", "-pix_fmt yuv420p -crf 8 -g 5 -tune zerolatency -intra-refresh 1"),
        ("bare.h264", "-crf 8 -g 5"),
    ],
)
def test_frames_are_whole_however_a_video_is_coded(node, tmp_path, name, options):
    put(node, url=film(tmp_path / name, [zoomed(scene) for scene in SCENES], options).as_uri())
    until(node, lambda stream: stream["state"] == "ended")
    assert len(results(node)) >= 2
    for result in results(node):
        assert boxes_in(result) == boxes_of(SCENES[int(result["frame_id"]) - 1])


def test_key_frames_alone_are_decoded_when_they_are_enough(node, still):
    put(node, url=still.as_uri(), max_fps=2)
    until(node, lambda stream: stream["state"] == "ended")
    # It takes two key frames to know how far apart they are. A busy machine may add a frame or two.
    numbers = [int(result["frame_id"]) for result in results(node) if int(result["frame_id"]) > 10]
    assert numbers
    assert all(number % 10 in (1, 2, 3) for number in numbers)


def test_skipping_deblocking_changes_scores_a_little(node, tmp_path, scene):
    coarse = film(
        tmp_path / "coarse.mp4", [scene.picture.rotate(2, Image.BILINEAR)], "-pix_fmt yuv420p -qp 36"
    )
    for name in ("exact", "fast"):
        put(node, name, url=coarse.as_uri(), skip_deblocking=name == "fast")
        until(node, lambda stream: stream["state"] == "ended", name)
    exact, fast = (
        [found["score"] for found in results(node, name)[0]["detections"]] for name in ("exact", "fast")
    )
    assert exact != fast == pytest.approx(exact, abs=0.05)


def test_a_video_of_two_reordered_frames_is_answered_and_loops(node, tmp_path, scene):
    video = film(tmp_path / "short.mp4", [zoomed(scene)] * 2, "-pix_fmt yuv420p -bf 2")
    put(node, url=video.as_uri(), loop=True, max_fps=50)
    assert until(node, lambda stream: stream["answered"] >= 3)["reconnects"] == 0
    assert boxes_in(next_result(node)) == boxes_of(scene)


def test_labels_and_a_region_narrow_the_results(node, camera, scene):
    put(node, url=camera.url, max_fps=25, labels=["Person", "couch"])
    assert boxes_in(next_result(node)).keys() == {"person", "couch"}

    # The region is as large as the model's input, so in this frame a square fits its boxes unzoomed.
    picture = Image.new("RGB", (256, 192))
    picture.paste(squares.scene(2).picture, (0, 0))
    picture.paste(scene.picture, (128, 96))
    camera.capture = lambda: encoded(picture, "JPEG", quality=95)
    node.set_budget("yard", path="exit1-128-fp32", audit_share=1)
    put(node, url=camera.url, max_fps=25, region={"x_min": 0.5, "y_min": 0.5, "x_max": 1, "y_max": 1})
    eventually(lambda: node.usage("yard")["audits"] > 0)
    node.set_budget("yard")
    result = next_result(node)
    moved = {label: tuple(np.add(box, (128, 96) * 2)) for label, box in boxes_of(scene, 1).items()}
    assert (boxes_in(result), len(result["detections"])) == (moved, 3)
    assert (result["width"], result["height"]) == (256, 192)


def test_the_last_frame_is_a_jpeg_with_its_boxes(node, camera, scene):
    def frame(query):
        response = node.request("GET", f"/v1/streams/yard/frame?{query}")
        assert response.headers["Content-Type"] == "image/jpeg"
        assert int(response.headers["Offramp-Result-Id"]) in [result["id"] for result in results(node)]
        return np.asarray(Image.open(io.BytesIO(response.content)), int)

    capture, camera.capture = camera.capture, lambda: None
    put(node, url=camera.url)
    assert "answered yet" in refusal(node.request("GET", "/v1/streams/yard/frame"), 404)
    camera.capture = capture
    until(node, lambda stream: stream["answered"])
    assert np.abs(frame("boxes=false") - np.asarray(zoomed(scene))).mean() < 3
    assert np.abs(frame("") - frame("boxes=false")).mean() > 3
    assert frame("size=64").shape == (48, 64, 3)


def test_a_stall_reconnects_and_a_new_size_is_followed(node, camera, scene):
    put(node, url=camera.url, max_fps=25, stall_seconds=0.5)
    assert until(node, lambda stream: stream["answered"])["width"] == 256
    camera.capture = lambda: encoded(zoomed(scene, 3), "JPEG", quality=95)
    until(node, lambda stream: stream["width"] == 384)
    assert boxes_in(next_result(node)) == boxes_of(scene, 3)

    capture, camera.capture = camera.capture, lambda: None
    assert "0.5 s" in until(node, lambda stream: stream["state"] == "retrying")["error"]
    assert node.metrics()["offramp_stream_up", "yard"] == 0
    camera.capture = capture
    until(
        node, lambda stream: stream["state"] == "playing" and stream["reconnects"] and "error" not in stream
    )

    camera.capture = lambda: b"\xff\xd8 these are no pixels \xff\xd9"
    until(node, lambda stream: stream.get("error", "").startswith("no frame can be decoded: the JPEG"))


def test_an_h264_video_may_change_its_size(node, tmp_path, scene):
    parts = [film(tmp_path / f"{zoom}.h264", [zoomed(scene, zoom)] * 12).read_bytes() for zoom in (1, 3)]
    (tmp_path / "both.h264").write_bytes(b"".join(parts))
    put(node, url=(tmp_path / "both.h264").as_uri(), max_fps=25, loop=True)
    eventually(lambda: {result["width"] for result in results(node)} == {128, 384})
    assert all(boxes_in(result) == boxes_of(scene, result["width"] // 128) for result in results(node))


def test_a_slow_model_gets_the_newest_frame_and_the_rest_are_counted(slow_node, camera):
    camera.fps = 200
    slow_node.set_budget("yard", path="exit2-128-fp32")
    put(slow_node, url=camera.url, max_fps=1000, every_frame=True)
    stream = until(slow_node, lambda stream: stream["answered"] >= 5)
    assert stream["frames"] - 2 <= stream["answered"] + stream["dropped"] <= stream["frames"]
    numbers = sorted(int(result["frame_id"]) for result in results(slow_node))
    assert min(np.diff(numbers)) > 1


def test_an_empty_battery_stops_decoding_and_says_so(node, camera):
    node.set_budget("yard", battery={"joules": 0.001, "until": "2999-01-01T00:00:00Z"})
    put(node, url=camera.url, max_fps=25)
    held = until(node, lambda stream: "battery is empty" in stream.get("error", ""))
    later = until(node, lambda stream: stream["dropped"] > held["dropped"] + 5)
    assert (later["answered"], later["decode_cpu_seconds"]) == (held["answered"], held["decode_cpu_seconds"])
    node.set_budget("yard")
    until(node, lambda stream: stream["answered"] > held["answered"])


def test_a_snapshot_and_a_recording_come_over_http(node, camera, scene, clip):
    camera.pages["/now.jpg"] = (200, {"Content-Type": "image/jpeg"}, camera.capture())
    camera.pages["/old.ts"] = (200, {}, film(clip.with_name("old.ts"), [zoomed(scene)] * 25).read_bytes())
    put(node, url=f"{camera.url}/now.jpg", loop=True, max_fps=20)
    started = time.monotonic()
    put(node, "old", url=f"{camera.url}/old.ts")
    assert boxes_in(next_result(node)) == boxes_of(scene)
    assert until(node, lambda stream: stream["state"] == "ended", "old")["frames"] == 25
    assert time.monotonic() - started >= 0.96


def test_neither_a_redirect_nor_a_playlist_opens_anything_else(node, camera, clip):
    playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"
    camera.pages = {
        "/moved": (
            302,
            {"Location": clip.as_uri().replace("file://", f"file://127.0.0.1:{camera.server_port}")},
            b"",
        ),
        clip.as_uri().removeprefix("file://"): (404, {}, b""),
        "/file.m3u8": (200, {}, playlist.format(f"file:{clip}").encode()),
        "/near.m3u8": (200, {}, playlist.format(f"{camera.url}/part.ts").encode()),
    }
    for name in ["moved", "file.m3u8", "near.m3u8"]:
        put(node, name, url=f"{camera.url}/{name}")
        assert until(node, lambda stream: stream["state"] == "retrying", name)["frames"] == 0
    assert "/part.ts" not in camera.requests


def test_secrets_are_never_shown_and_need_not_be_sent_again(model, camera):
    camera.password = f"{PASSWORD}@/#"
    url = camera.url.replace(PASSWORD, f"{PASSWORD}@%2F%23") + f"/video?token={PASSWORD}"
    host = f"127.0.0.1:{camera.server_port}"
    with Client("--model", model) as node:
        shown = put(node, url=f" {url.replace('http', 'HTTP')}\n")["url"]
        assert shown == f"http://viewer:***@{host}/video?token=***"
        put(node, url=shown, max_fps=10)
        until(node, lambda stream: stream["answered"])
        assert set(camera.requests) == {f"/video?token={PASSWORD}"}
        seen = [refusal(node.request("PUT", "/v1/streams/copy", json={"url": shown}), 400)]
        for number, other in enumerate(
            [
                f"http://{PASSWORD}@{host}/",
                f"http://{host}/user=admin_password={PASSWORD}_channel=1",
                f"http://{host}/?{PASSWORD}",
                f"http://admin:{PASSWORD}/x@{host}/",
                f"http://admin:{PASSWORD}",
                f"admin:{PASSWORD}@{host}",
            ]
        ):
            response = node.request("PUT", f"/v1/streams/{number}", json={"url": other})
            seen.append(response.text)
            if response.ok:
                until(node, lambda stream: "error" in stream, number)
        seen.append(node.request("PUT", "/v1/streams/typo", data=f'{{"url" "{PASSWORD}@h"}}').text)
        seen += [
            node.request("GET", path).text
            for path in ["/v1/streams", "/v1/status", "/metrics", "/v1/results"]
        ]
        seen.append(node.request("DELETE", "/v1/streams/yard").text)
    assert PASSWORD not in "".join(seen + node.log)


def test_bad_settings_are_refused_and_the_old_stream_stays(node, camera, tmp_path):
    before = put(node, url=camera.url)
    assert (before["max_fps"], before["labels"]) == (5, [])
    (tmp_path / "notes.mp4").write_text("notes")
    for settings, status, words in [
        ({"url": "concat:a|b"}, 400, "must begin with rtsp://"),
        ({"url": f"tcp://127.0.0.1:{camera.server_port}"}, 400, "must begin with rtsp://"),
        ({"url": f"rtsps://127.0.0.1:{camera.server_port}"}, 400, "trust_any_certificate"),
        ({"url": camera.url + "/a\r\nHost: b"}, 400, "control character"),
        ({"url": "rtsp:///path"}, 400, "must have the form"),
        ({"url": "file://clip.mp4"}, 400, "whole path"),
        ({"url": (tmp_path / "gone.mp4").as_uri()}, 422, "No such file"),
        ({"url": (tmp_path / "notes.mp4").as_uri()}, 422, "not a video"),
        ({"url": tmp_path.as_uri()}, 422, "regular file"),
        ({"url": None}, 400, "url is missing"),
        ({"max_fps": 0}, 422, "max_fps"),
        ({"labels": ["truck"]}, 422, "its labels are airplane, couch, person"),
        ({"region": {"x_min": 10, "y_min": 10, "x_max": 200, "y_max": 100}}, 400, "not in pixels"),
    ]:
        assert words in refusal(
            node.request("PUT", "/v1/streams/yard", json={"url": camera.url} | settings), status
        )
    assert until(node, lambda stream: stream["answered"])["url"] == before["url"]
    assert "no stream" in refusal(node.request("DELETE", "/v1/streams/other"), 404)


def test_only_an_admin_changes_streams(model, camera, tmp_path):
    (tmp_path / "key").write_text(admin := "an-admin-key-that-is-long-enough")
    with Client("--model", model, "--admin-key-file", tmp_path / "key") as node:

        def ask(key, method, path, **body):
            return node.request(method, path, headers={"Authorization": f"Bearer {key}"}, json=body or None)

        read, detect = (
            ask(admin, "POST", "/v1/keys", name=role, role=role).json()["key"] for role in ["read", "detect"]
        )
        puts = [
            ask(key, "PUT", "/v1/streams/yard", url=camera.url).status_code
            for key in ["", detect, read, admin]
        ]
        assert puts == [401, 403, 403, 200]
        assert ask(read, "DELETE", "/v1/streams/yard").status_code == 403
        assert ask(detect, "GET", "/v1/streams/yard/frame").status_code == 403
        eventually(lambda: ask(read, "GET", "/v1/streams/yard/frame").ok)


def test_streams_from_the_api_and_the_file_come_back_after_a_crash(model, camera, tmp_path):
    config = tmp_path / "offramp.yaml"
    config.write_text(f"streams:\n  filed:\n    url: {camera.url}\n    max_fps: 20\n    labels: [person]\n")
    arguments = ["--model", model, "--state-dir", tmp_path / "state", "--config", config]
    with Client(*arguments) as node:
        put(node, url=camera.url, max_fps=10)
        put(node, "gone", url=camera.url)
        node.call("DELETE", "/v1/streams/gone")
        node.stop(9)
    with Client(*arguments) as node:
        listed = node.call("GET", "/v1/streams")["streams"]
        assert [(stream["name"], stream["max_fps"]) for stream in listed] == [("filed", 20), ("yard", 10)]
        until(node, lambda stream: stream["answered"])
        assert boxes_in(next_result(node, "filed")).keys() == {"person"}

    config.write_text(json.dumps({"streams": {"filed": {"url": f"ftp://admin:{PASSWORD}@127.0.0.1"}}}))
    with pytest.raises(OfframpError, match="stream filed: url must begin with") as failure:
        Client(*arguments)
    assert PASSWORD not in str(failure.value)
