"""Which paths a stream gets under one budget, with reuse and without."""

import time
from collections import Counter
from pathlib import Path
from statistics import fmean

from cameras.capacity import results_between
from load.node import Node
from printing import print_headings, print_row

# An allowance starts nearly full, and must drain first.
SETTLING_SECONDS = 8


def measure(model: Path, video: Path, cores: float, seconds: float) -> None:
    print_headings("Frames/s", "Usual path", "Accuracy", "Cores")
    for every_frame in (True, False):
        with Node("--model", model, "--threads", 1) as node:
            node.wait_until_idle()
            node.call("PUT", "/v1/budget", {"max_cpu_cores": cores})
            settings = {"url": video.resolve().as_uri(), "loop": True, "every_frame": every_frame}
            node.call("PUT", "/v1/streams/camera", settings)
            time.sleep(SETTLING_SECONDS)
            first_id, before = node.call("GET", "/v1/streams/camera")["last_result_id"], node.cpu_seconds()
            time.sleep(seconds)
            last_id, after = node.call("GET", "/v1/streams/camera")["last_result_id"], node.cpu_seconds()
            results = results_between(node, first_id, last_id)
        cells = [
            "`every_frame`" if every_frame else "Reuse",
            f"{len(results) / seconds:.1f}",
            Counter(result["path"] for result in results).most_common(1)[0][0],
            f"{fmean(result.get('profiled_accuracy', 0) for result in results):.3f}",
            f"{(after - before) / seconds:.3f}",
        ]
        print_row(*cells)
