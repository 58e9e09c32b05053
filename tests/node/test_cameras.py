"""What cameras really send, over HTTP and through a real RTSP server."""

import itertools
import json
import os
import socket
import ssl
import subprocess
import time
from contextlib import suppress

import pytest
import squares
from cameras.simulated import FFMPEG, MjpegCamera, MjpegHandler, RtspCamera
from client import Client, eventually
from frames import JPEG, WRITERS, impostors, with_app1
from PIL import Image
from programs import SAMPLE
from videos import HEVC, boxes_in, boxes_of, film, zoomed
from watching import needs_mediamtx, next_result, put, results, self_signed, until

SCENE = squares.scene(1)
FRAME = JPEG(zoomed(SCENE))
MULTIPART = "multipart/x-mixed-replace; boundary=frame"


class ScriptedHandler(MjpegHandler):
    def do_GET(self):
        self.begin(200, {"Content-Type": self.server.content_type})
        with suppress(OSError):
            for piece in self.server.capture():
                self.wfile.write(piece)
                if self.server.closing.wait(1 / self.server.fps):
                    return


def sending(pieces, content_type=MULTIPART, fps=100):
    """A camera whose reply has no length, and has what `pieces()` yields."""
    camera = MjpegCamera(pieces, fps)
    camera.RequestHandlerClass, camera.content_type = ScriptedHandler, content_type
    return camera


def part(body=FRAME, content_type="image/jpeg", surplus=0, boundary="--frame"):
    lines = [
        boundary,
        content_type and f"Content-Type: {content_type}",
        surplus is not None and f"Content-Length: {len(body) + surplus}",
    ]
    return "".join(f"{line}\r\n" for line in lines if line).encode() + b"\r\n" + body + b"\r\n"


@pytest.fixture(scope="module")
def shared_node(model):
    # No camera may be reached through a proxy, and nothing listens at this one.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        variables = {"http_proxy": f"http://127.0.0.1:{closed.getsockname()[1]}", "no_proxy": ""}
        with Client("--model", model, "--threads", 1, "--power-sensor", "none", variables=variables) as node:
            node.set_budget(max_latency_ms=60000)
            yield node


@pytest.fixture
def node(shared_node):
    yield shared_node
    for stream in shared_node.call("GET", "/v1/streams")["streams"]:
        shared_node.call("DELETE", f"/v1/streams/{stream['name']}")


PARTS = {
    "no length": part(surplus=None),
    "no length, and dashes in a frame": part(with_app1(FRAME, b"\r\n--x\r\n\r\n"), surplus=None),
    "no length, and no line end after a frame": part(surplus=None)[:-2],
    "no type": part(content_type=None),
    "no headers": part(content_type=None, surplus=None),
    "a misspelt type": part(content_type="image/jpg"),
    "a wrong type": part(content_type="text/plain"),
    "a length that is short": part(surplus=-2),
    "a length that is long": part(surplus=4),
    "another boundary": part(boundary="--video boundary--", surplus=None),
    "a boundary with no dashes": part(boundary="frame"),
    "the boundary last": part(boundary=None) + b"--frame\r\n",
    "bare line feeds": b"\n--frame\ncontent-length:%d\n\n\n%s" % (len(FRAME) + 1, FRAME),
    "no end marker": part(FRAME[:-2]),
    "events between frames": part() + part(b"motion=0", "text/plain"),
}


@pytest.mark.parametrize("quirk", PARTS)
def test_mjpeg_plays_however_its_parts_are_marked(node, quirk):
    with sending(lambda: itertools.repeat(PARTS[quirk])) as camera:
        put(node, url=camera.url, max_fps=100)
        assert boxes_in(next_result(node)) == boxes_of(SCENE)
        assert until(node, lambda stream: stream["frames"] > 5)["reconnects"] == 0


@pytest.mark.parametrize(
    ("piece", "content_type"),
    [(part(), "text/html"), (FRAME, "video/x-mjpeg"), (with_app1(FRAME, bytes(60000)), "video/x-mjpeg")],
    ids=["parts", "bare", "bare and large"],
)
def test_mjpeg_is_told_by_its_content(node, piece, content_type):
    with sending(lambda: itertools.repeat(piece), content_type) as camera:
        put(node, url=camera.url, max_fps=100)
        assert boxes_in(next_result(node)) == boxes_of(SCENE)


def test_a_frame_that_is_cut_off_gives_no_result(node):
    cut = JPEG(zoomed(squares.scene(2)))[:-500]
    with sending(lambda: itertools.cycle([part(), part(cut), part(cut)])) as camera:
        put(node, "cut", url=camera.url, max_fps=100)
        assert until(node, lambda stream: stream["answered"] >= 5, "cut")["reconnects"] == 0
    assert all(boxes_in(result) == boxes_of(SCENE) for result in results(node, "cut"))


def test_a_frame_past_a_limit_is_refused(node):
    huge = FRAME.replace(b"\x08\x00\xc0\x01\x00", b"\x08\x20\x00\x20\x00")
    for pieces, content_type, words in [
        ([part(surplus=1 << 30)], MULTIPART, "limit of 32 MiB"),
        ([FRAME, bytes(33 << 20)], "image/jpeg", "limit of 32 MiB"),
        ([huge], "image/jpeg", "8192x8192; the limit is 35 megapixels"),
    ]:
        with sending(lambda pieces=pieces: pieces, content_type) as camera:
            put(node, url=camera.url, stall_seconds=60)
            assert words in until(node, lambda stream: "error" in stream)["error"]


def test_a_snapshot_may_have_any_name_and_no_length(node):
    photo = SAMPLE.read_bytes()
    with MjpegCamera(lambda: None) as camera, sending(lambda: [photo], "image/jpeg") as unsized:
        camera.pages = {
            "/snapshot.jpg": (200, {"Content-Type": "image/jpeg"}, photo),
            "/untyped.jpg": (200, {}, photo),
        }
        for url in [*(camera.url + path for path in camera.pages), unsized.url]:
            put(node, url=url, loop=True, max_fps=50)
            stream = until(node, lambda stream: stream["answered"] >= 3 or "error" in stream)
            assert (stream.get("error"), stream["reconnects"], stream["width"]) == (None, 0, 512)


def test_a_stream_says_what_came_in_place_of_a_snapshot(node):
    with MjpegCamera(lambda: None) as camera:
        for data, words in impostors(zoomed(SCENE)):
            if words == "multipart":
                continue
            camera.pages["/now.jpg"] = (200, {"Content-Type": "image/jpeg"}, data)
            put(node, url=f"{camera.url}/now.jpg")
            error = until(node, lambda stream: "error" in stream)["error"]
            # A stream's JPEG may lack its end marker, so only decoding shows that it is cut off.
            assert words.replace("JPEG image is cut off", "JPEG image cannot be read") in error


def test_orientation_belongs_to_each_frame_of_a_recording(node, tmp_path):
    (tmp_path / "a.mjpeg").write_bytes((WRITERS["jpeg turned 6"](zoomed(SCENE)) + FRAME * 4) * 3)
    put(node, "turning", url=(tmp_path / "a.mjpeg").as_uri(), max_fps=100)
    assert until(node, lambda stream: stream["state"] == "ended", "turning")["answered"] >= 2
    assert all(boxes_in(result) == boxes_of(SCENE) for result in results(node, "turning"))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("live.flv", ""),
        ("live.mkv", "-live 1"),
        ("live.mp4", "-movflags frag_every_frame+empty_moov"),
        # Its clock of 33 bits wraps after a second.
        ("live.ts", "-output_ts_offset 95441.3"),
    ],
)
def test_a_live_video_over_http_plays_to_its_end(node, tmp_path, name, options):
    video = film(
        tmp_path / name, [zoomed(SCENE)] * 50, f"-pix_fmt yuv420p -crf 12 -g 10 {options}"
    ).read_bytes()
    with sending(
        lambda: (video[at : at + 300] for at in range(0, len(video), 300)), "text/plain", 200
    ) as camera:
        put(node, name, url=camera.url, max_fps=100)
        stream = until(node, lambda stream: stream["state"] == "retrying", name)
    assert stream["frames"] % 50 == 0 < stream["answered"]
    assert all(boxes_in(result) == boxes_of(SCENE) for result in results(node, name))


def test_a_recording_keeps_its_uneven_times_but_not_a_splice(node, tmp_path):
    options = "-vf setpts=(N/10+gte(N,2)*0.7+gte(N,4)*600)/TB -fps_mode vfr".replace(",", "\\,")
    video = film(tmp_path / "motion.mkv", [zoomed(SCENE)] * 6, f"{options} -bf 0")
    started = time.monotonic()
    put(node, url=video.as_uri())
    assert until(node, lambda stream: stream["state"] == "ended")["frames"] == 6
    assert time.monotonic() - started > 1.1


def test_a_live_mp4_is_opened_again_before_its_index_is_large(node, tmp_path):
    options = "-c:v mjpeg -movflags empty_moov+default_base_moof+skip_trailer+frag_custom"
    video = film(tmp_path / "live.mp4", [Image.new("RGB", (16, 16))] * 2000, options).read_bytes()
    start = video.index(b"moof") - 4
    clock = video.index(b"tfdt") + 8

    def fragments():
        yield video[:start]
        for number in range(1000):
            yield video[start:clock] + (number << 20).to_bytes(8) + video[clock + 8 :]

    with sending(fragments, "video/mp4", 1e6) as camera:
        put(node, url=camera.url)
        assert (
            "live MP4 is opened again"
            in until(node, lambda stream: "MP4" in stream.get("error", ""))["error"]
        )


def test_reconnecting_leaks_no_file_or_thread(node):
    def held():
        return [len(os.listdir(f"/proc/{node.process.pid}/{kind}")) for kind in ("fd", "task")]  # noqa: PTH208

    before = held()
    with MjpegCamera(lambda: None) as camera:
        camera.pages = {"/good": (200, {}, FRAME), "/page": (200, {}, b"<html>"), "/gone": (404, {}, b"")}
        for path in [*camera.pages] * 10:
            put(node, url=camera.url + path)
            until(node, lambda stream: stream["state"] in ("ended", "retrying"))
    node.call("DELETE", "/v1/streams/yard")
    eventually(lambda: all(now <= then for now, then in zip(held(), before, strict=True)))


def rtsp_camera(folder, video, **settings):
    camera = RtspCamera(folder, video)
    logging = {"logLevel": "info", "logDestinations": ["file"], "logFile": str(folder / "log")}
    camera.settings.write_text(json.dumps(json.loads(camera.settings.read_text()) | logging | settings))
    return camera


def free_port_pair():
    """RTP takes an even port, and RTCP the next."""
    while True:
        with socket.socket(type=socket.SOCK_DGRAM) as one, socket.socket(type=socket.SOCK_DGRAM) as other:
            one.bind(("127.0.0.1", 0))
            with suppress(OSError):
                other.bind(("127.0.0.1", one.getsockname()[1] ^ 1))
                return one.getsockname()[1] & ~1


@pytest.fixture(scope="module")
def still(tmp_path_factory):
    options = "-pix_fmt yuv420p -crf 12 -g 5 -tune zerolatency"
    return film(tmp_path_factory.mktemp("video") / "still.mp4", [zoomed(SCENE)] * 25, options)


@needs_mediamtx
def test_rtsps_plays(node, still, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    pem = str(self_signed(tmp_path / "camera.pem"))
    secure = {
        "rtspEncryption": "optional",
        "rtspsAddress": address,
        "rtspServerKey": pem,
        "rtspServerCert": pem,
    }
    with rtsp_camera(tmp_path, still, **secure) as camera:
        url = camera.url.replace("rtsp:", "rtsps:").replace(f"127.0.0.1:{camera.port}", address)
        put(node, url=url, trust_any_certificate=True, max_fps=25)
        assert boxes_in(next_result(node)) == boxes_of(SCENE)


@needs_mediamtx
@pytest.mark.parametrize(
    ("codec", "options"),
    [
        (
            "hevc",
            f"{HEVC} -g 5 -pix_fmt yuv420p",
        ),
        ("mjpeg", "-c:v mjpeg -q:v 2 -huffman default -force_duplicated_matrix 1 -pix_fmt yuvj420p"),
    ],
    ids=["hevc", "mjpeg"],
)
def test_rtsp_falls_back_on_udp_passes_over_sound_and_is_torn_down(node, still, tmp_path, codec, options):
    port = free_port_pair()
    udp = {
        "rtspTransports": ["udp"],
        "rtpAddress": f"127.0.0.1:{port}",
        "rtcpAddress": f"127.0.0.1:{port + 1}",
    }
    inputs = ["-re", "-f", "lavfi", "-i", "anullsrc=mono:8000", "-re", "-stream_loop", "-1", "-i", still]
    tracks = f"-map 0 -map 1 -c:a pcm_alaw {options} -threads 1 -t 60 -f rtsp".split()
    with rtsp_camera(tmp_path, None, **udp) as camera:
        camera.processes.append(subprocess.Popen([*FFMPEG, *inputs, *tracks, camera.url]))
        put(node, url=camera.url, max_fps=25)
        assert boxes_in(next_result(node)) == boxes_of(SCENE)
        assert node.call("GET", "/v1/streams/yard")["codec"] == codec
        node.call("DELETE", "/v1/streams/yard")
        eventually(lambda: "torn down" in (tmp_path / "log").read_text())


def test_https_checks_the_certificate(node, tmp_path):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(self_signed(tmp_path / "camera.pem"))
    camera = MjpegCamera(lambda: FRAME)
    camera.socket = context.wrap_socket(camera.socket, server_side=True)
    with camera:
        put(node, url=camera.url.replace("http", "https"))
        assert "certificate" in until(node, lambda stream: "error" in stream)["error"]
        assert camera.requests == []
        put(node, url=camera.url.replace("http", "https"), trust_any_certificate=True)
        until(node, lambda stream: stream["answered"])
