"""Pages of a large log, timed from an HTTP request's start until the last byte of its reply."""

import http.client
import json
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from load.node import Node
from offramp_cli import PROGRAM, OfframpError

RUNS = 20
# As fill_log.c has them.
START, STEP = datetime(2027, 1, 1, tzinfo=UTC), timedelta(milliseconds=25)


def queries(count: int) -> dict[str, str]:
    def at(share: float) -> str:
        return (START + STEP * round(count * share)).strftime("%Y-%m-%dT%H:%M:%SZ")

    return {
        "A cursor in the middle": f"after={count // 2}",
        "A common label": "label=person",
        "A label in 1 of 100": "label=bird",
        "A label in 1 of 100,000": "label=horse",
        "An absent label": "label=sheep",
        "A source with 1 of 50,000": "source=porch",
        "An absent source": "source=attic",
        "A common source and label that never meet": "source=cam0&label=car",
        "A common source and a rare label": "source=cam0&label=horse",
        "A source and label since a late time": f"source=cam1&label=bird&since={at(0.9)}",
        "A common label until the log's first second": f"label=person&until={at(40 / count)}",
        "A time after the log's end": f"since={at(1.1)}",
        "The last of a rare source, with objects": "source=porch&with_objects=true&last=100",
        "1,000 of a label in 1 of 100": "label=bird&limit=1000",
    }


def time_page(connection: http.client.HTTPConnection, query: str) -> tuple[float, int]:
    began = time.perf_counter()
    connection.request("GET", f"/v1/results?{query}")
    response = connection.getresponse()
    body = response.read()
    ms = (time.perf_counter() - began) * 1e3
    if response.status != http.HTTPStatus.OK:
        raise OfframpError(body.decode())
    return ms, len(json.loads(body)["results"])


def measure(model: Path, folder: Path, count: int) -> Iterator[str]:
    subprocess.run([PROGRAM.parents[1] / "bench/fill_log", folder, str(count)], check=True)
    with (
        Node("--model", model, "--state-dir", folder, "--results-size", 1_000_000) as node,
        closing(http.client.HTTPConnection(*node.address)) as connection,
    ):
        node.wait_until_idle()
        log = node.call("GET", "/v1/status")["results"]
        yield f"{log['last_id']:,} results take {log['bytes'] / 1e9:.2f} GB.\n"
        yield "| Query | Results | Median ms | Slowest ms |\n|---|---|---|---|"
        for name, query in queries(count).items():
            times, sizes = zip(*(time_page(connection, query) for _ in range(RUNS)), strict=True)
            yield f"| {name} | {sizes[0]} | {statistics.median(times):.1f} | {max(times):.1f} |"
