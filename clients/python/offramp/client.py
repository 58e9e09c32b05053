"""A node's HTTP API."""

import http.client
import json
import os
import pathlib
import selectors
import socket
import ssl
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self, Unpack
from urllib.parse import quote, urlencode, urlsplit

from offramp.images import ImageLike, encode
from offramp.messages import Budget, FrameOptions, Path, Result, ResultFilters

UPLOAD_PIECE_BYTES = 1 << 20


class OfframpError(Exception):
    """The node refused. `code` is such as "overloaded", and `retry_after` is in seconds."""

    def __init__(self, status: int, code: str, message: str, retry_after: float | None = None) -> None:
        super().__init__(status, code, message, retry_after)
        self.status, self.code, self.message, self.retry_after = status, code, message, retry_after

    def __str__(self) -> str:
        return f"{self.message} ({self.status} {self.code})"


def read_reply(response: http.client.HTTPResponse) -> Any:
    body = response.read()
    try:
        reply = json.loads(body)
        if response.status == http.HTTPStatus.OK:
            return reply
        code, message = reply["error"]["code"], reply["error"]["message"]
    except (ValueError, KeyError, TypeError):
        code, message = "unknown", f"the reply is not a node's: {body[:200]!r}"
    wait = response.getheader("Retry-After", "")
    raise OfframpError(response.status, code, message, float(wait) if wait.isdigit() else None)


def is_readable(peer: socket.socket) -> bool:
    # select() cannot take a descriptor past 1023, which a busy program has.
    with selectors.DefaultSelector() as selector:
        selector.register(peer, selectors.EVENT_READ)
        return bool(selector.select(0))


def budget_path(source: str | None) -> str:
    return "/v1/budget" if source is None else f"/v1/sources/{quote(source, safe='')}/budget"


class Client:
    """Threads may share one. It keeps its connections open, and never sends a request twice."""

    def __init__(
        self,
        url: str = "http://127.0.0.1:8640",
        *,
        key: str | None = None,
        ca_file: str | None = None,
        timeout: float = 60,
        jpeg_quality: int | None = None,
    ) -> None:
        self._url = urlsplit(url if "://" in url else f"http://{url}")
        if self._url.scheme not in ("http", "https") or not self._url.hostname:
            raise ValueError("the URL must be such as http://127.0.0.1:8640")
        if ca_file and self._url.scheme != "https":
            raise ValueError("ca_file needs a URL that begins with https://")
        self._tls = ssl.create_default_context(cafile=ca_file) if self._url.scheme == "https" else None
        self._headers = {"Authorization": f"Bearer {key.strip()}"} if key else {}
        self._timeout, self._jpeg_quality = timeout, jpeg_quality
        self._idle: list[http.client.HTTPConnection] = []
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()

    def detect(self, image: ImageLike, **options: Unpack[FrameOptions]) -> Result:
        return self._send_frame("/v1/detect", image, options)

    def classify(self, image: ImageLike, **options: Unpack[FrameOptions]) -> Result:
        return self._send_frame("/v1/classify", image, options)

    def budget(self, source: str | None = None) -> Budget:
        return self._call_budget("GET", source, None)

    def set_budget(self, source: str | None = None, **budget: Unpack[Budget]) -> Budget:
        return self._call_budget("PUT", source, budget)

    def update_budget(self, source: str | None = None, **changes: Unpack[Budget]) -> Budget:
        """Keeps the fields that are not given. None clears one."""
        return self._call_budget("PATCH", source, changes)

    def boost(self, source: str | None = None, seconds: float | None = None) -> None:
        self.request("POST", "/v1/boost", {"source": source, "seconds": seconds})

    def tradeoffs(self, model: str | None = None) -> list[Path]:
        return [
            Path.from_json(row)
            for row in self.request("GET", "/v1/tradeoffs", query={"model": model})["paths"]
        ]

    def status(self) -> dict[str, Any]:
        return dict(self.request("GET", "/v1/status"))

    def results(self, after: int | None = None, **filters: Unpack[ResultFilters]) -> Iterator[Result]:
        """From after a result's id to the end of the log. It warns of any that the log has dropped."""
        page = {"next": after, "more": True}
        while page["more"]:
            reply = self.request(
                "GET", "/v1/results", query={"after": page["next"], "limit": 1000, **filters}
            )
            if reply["missed"]:
                warnings.warn(f"{reply['missed']} results have left the node's log", stacklevel=2)
            yield from map(Result.from_json, reply["results"])
            page = reply

    def put_model(self, name: str, file: str | os.PathLike[str]) -> dict[str, Any]:
        with pathlib.Path(file).open("rb") as opened:
            pieces = iter(lambda: opened.read(UPLOAD_PIECE_BYTES), b"")
            size = os.fstat(opened.fileno()).st_size or None  # A pipe has none, and goes in chunks.
            return dict(self._send("PUT", f"/v1/models/{quote(name, safe='')}", None, pieces, size))

    def request(
        self, method: str, path: str, body: object = None, query: Mapping[str, object] | None = None
    ) -> Any:
        """Calls any route. A body that is not bytes is sent as JSON."""
        payload = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        return self._send(method, path, query, payload)

    def _send_frame(self, path: str, image: ImageLike, options: FrameOptions) -> Result:
        parts = encode(image, self._jpeg_quality)
        return Result.from_json(self._send("POST", path, options, parts, sum(map(len, parts))))

    def _send(
        self,
        method: str,
        path: str,
        query: Mapping[str, object] | None,
        body: bytes | Iterable[bytes | memoryview] | None,
        size: int | None = None,
    ) -> Any:
        given = {
            name: json.dumps(value) if isinstance(value, bool) else value
            for name, value in (query or {}).items()
            if value is not None
        }
        target = (
            self._url.path.rstrip("/") + path + (f"?{urlencode(given, quote_via=quote)}" if given else "")
        )
        headers = self._headers | ({} if size is None else {"Content-Length": str(size)})
        connection = self._take_connection()
        try:
            connection.request(method, target, body, headers)
            return read_reply(connection.getresponse())
        except BaseException:
            connection.close()
            raise
        finally:
            with self._lock:
                self._idle.append(connection)

    def _call_budget(self, method: str, source: str | None, body: Budget | None) -> Budget:
        budget: Budget = self.request(method, budget_path(source), body)
        return budget

    def _take_connection(self) -> http.client.HTTPConnection:
        with self._lock:
            connection = self._idle.pop() if self._idle else None
        if connection is None and self._tls:
            return http.client.HTTPSConnection(self._url.netloc, timeout=self._timeout, context=self._tls)
        if connection is None:
            return http.client.HTTPConnection(self._url.netloc, timeout=self._timeout)
        # An idle socket is readable only if the node has closed it. A closed connection opens itself again.
        if connection.sock and is_readable(connection.sock):
            connection.close()
        return connection
