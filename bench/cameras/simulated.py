"""Cameras on loopback for the tests and the benchmark: FFmpeg's videos, mediamtx's RTSP, and MJPEG."""

import json
import shutil
import socket
import subprocess
import threading
import time
from base64 import b64encode
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Self

from offramp_cli import ROOT

FFMPEG = ["ffmpeg", "-nostdin", "-loglevel", "fatal", "-y"]
# scripts/install-mediamtx puts it there.
MEDIAMTX = shutil.which("mediamtx") or shutil.which(ROOT / "build/mediamtx/bin/mediamtx")
USER, PASSWORD = "viewer", "hunter2-secret"


class RtspCamera:
    """Plays a video over and over through mediamtx, to those who know the password.

    With no video, it waits for a publisher.
    """

    def __init__(self, folder: Path, video: Path | None) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"rtsp://{USER}:{PASSWORD}@127.0.0.1:{self.port}/camera"
        self.video, self.settings = video, folder / f"mediamtx-{self.port}.yml"
        self.processes: list[subprocess.Popen[bytes]] = []
        permissions = [{"action": "publish"}, {"action": "read"}]
        settings = {
            "logLevel": "error",
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": ["tcp"],
            **dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False),
            "authInternalUsers": [{"user": USER, "pass": PASSWORD, "permissions": permissions}],
            "paths": {"camera": {}},
        }
        self.settings.write_text(json.dumps(settings))

    def start(self) -> None:
        """Returns when the server listens. The video follows a moment later."""
        assert MEDIAMTX
        self.processes.append(subprocess.Popen([MEDIAMTX, self.settings], cwd=self.settings.parent))
        while not self.is_listening():
            time.sleep(0.02)
        if not self.video:
            return
        play = ["-re", "-stream_loop", "-1", "-i", str(self.video), "-c", "copy"]
        self.processes.append(
            subprocess.Popen([*FFMPEG, *play, "-f", "rtsp", "-rtsp_transport", "tcp", self.url])
        )

    def is_listening(self) -> bool:
        assert self.processes[0].poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def kill(self) -> None:
        for process in self.processes:
            process.kill()
            process.wait()
        self.processes.clear()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()


class MjpegHandler(BaseHTTPRequestHandler):
    server: "MjpegCamera"

    def do_GET(self) -> None:
        camera = self.server
        camera.requests.append(self.path)
        if (
            self.headers["Authorization"]
            != "Basic " + b64encode(f"{USER}:{camera.password}".encode()).decode()
        ):
            self.begin(HTTPStatus.UNAUTHORIZED, {"WWW-Authenticate": 'Basic realm="camera"'})
        elif self.path in camera.pages:
            status, headers, body = camera.pages[self.path]
            self.begin(status, {**headers, "Content-Length": str(len(body))})
            self.wfile.write(body)
        else:
            self.begin(HTTPStatus.OK, {"Content-Type": "multipart/x-mixed-replace; boundary=frame"})
            self.send_frames()

    def begin(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def send_frames(self) -> None:
        camera, due = self.server, time.monotonic()
        while not camera.closing.wait(due - time.monotonic()):
            due = max(due + 1 / camera.fps, time.monotonic())
            if jpeg := camera.capture():
                head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                try:
                    self.wfile.write(head.encode() + jpeg + b"\r\n")
                except OSError:
                    return

    def log_message(self, *_: object) -> None:
        """A camera is quiet."""


class MjpegCamera(ThreadingHTTPServer):
    """Sends what `capture` gives, or stalls while that is None. `pages` are paths with a fixed reply."""

    def __init__(self, capture: Callable[[], bytes | None], fps: float = 25) -> None:
        super().__init__(("127.0.0.1", 0), MjpegHandler)
        self.capture, self.fps, self.password = capture, fps, PASSWORD
        self.url = f"http://{USER}:{PASSWORD}@127.0.0.1:{self.server_port}"
        self.pages: dict[str, tuple[int, dict[str, str], bytes]] = {}
        self.requests: list[str] = []
        self.closing = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.02]).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()
